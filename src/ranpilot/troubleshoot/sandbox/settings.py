"""The sandbox's address, and the timeouts and retries of requests to it."""

from pydantic import Field, field_validator

from ranpilot.records import Record
from ranpilot.retrying import backoff_s
from ranpilot.urls import check_key_variable, check_url

MAX_WAIT_S = 30.0


class SandboxSettings(Record):
    url: str = "https://localhost:8081/no"
    """The sandbox's address, with its path prefix if it has one."""
    token_env: str | None = None
    """The name of a RANPILOT_SANDBOX_* variable that holds the X-API-Token."""
    ca_file: str | None = None
    """Certificates to trust. Without it, loopback accepts a self-signed one and other hosts use the system's."""
    concurrency: int = Field(default=4, ge=1, le=64)
    attempts: int = Field(default=4, ge=1, le=10)
    backoff_s: float = Field(default=0.5, ge=0, le=MAX_WAIT_S)
    """The first wait between attempts; it doubles each time."""
    timeout_s: float = Field(default=30.0, gt=0, le=600)

    @property
    def waits_s(self) -> list[float]:
        """Return the wait before each retry of one request."""
        return [backoff_s(failures, self.backoff_s, MAX_WAIT_S) for failures in range(1, self.attempts)]

    @field_validator("url")
    @classmethod
    def _url_is_plain(cls, url: str) -> str:
        return check_url(url)

    @field_validator("token_env")
    @classmethod
    def _variable_is_ours(cls, name: str | None) -> str | None:
        return name and check_key_variable(name, ("RANPILOT_SANDBOX_",))
