"""The interface between the runtime and a model."""

from abc import ABC, abstractmethod

from ranpilot.agent.messages import ModelIdentity, Reply, Request
from ranpilot.errors import InputError


class NoModelListError(InputError):
    """A server answers, but does not list its models."""


class Provider(ABC):
    """To add one, subclass this and list it in `registry.py`."""

    concurrency = 1
    """Requests that the model serves at once without making one wait for another."""

    @abstractmethod
    def check(self) -> ModelIdentity:
        """Raise InputError unless the model can be used."""

    def warm(self) -> None:  # noqa: B027
        """Load weights, outside any deadline."""

    @abstractmethod
    def complete(self, request: Request, timeout_s: float) -> Reply:
        """Make one request, never retried. Raise CallError on failure, and stop working at the timeout."""

    def abandon(self) -> None:  # noqa: B027
        """Called when a request has outlived its deadline."""

    def redact(self, text: str) -> str:
        """Text with the provider's secret removed."""
        return text
