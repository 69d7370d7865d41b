"""The events of a campaign. A world may narrow the types of the observation, the action and the metrics."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, JsonValue

from ranpilot.agent.attempts import Attempt
from ranpilot.records import Record


@dataclass(frozen=True)
class Position:
    """One decision of one arm's episode."""

    arm: str
    episode: int
    decision: int

    @property
    def run_id(self) -> str:
        """A name that is built from indices, so that it gives no seed away."""
        return f"{self.arm}-e{self.episode}-d{self.decision}"


class Started(Record):
    """The first event, which ties the header's files to the chain."""

    kind: Literal["campaign_started"] = "campaign_started"
    format_version: int
    files: dict[str, str]
    """The SHA-256 of each of the header's files."""


class Step(Record):
    """An event at one position."""

    arm: str
    episode: int
    decision: int

    @property
    def position(self) -> Position:
        return Position(self.arm, self.episode, self.decision)


class Query(Record):
    """One call to a tool that only reads."""

    tool: str
    arguments: dict[str, JsonValue]
    answer: str
    """The JSON text that the agent was given."""


class Decision(Step):
    """What an arm saw, what it asked, and what it chose."""

    kind: Literal["decision"] = "decision"
    observation: Any
    query_tools: list[str] = Field(default_factory=list)
    """The names of the available tools that only read."""
    queries: list[Query] = Field(default_factory=list)
    earlier_attempts: list[Attempt] = Field(default_factory=list)
    """The model calls before the last one. For a user's own agent, these are all of its model calls."""
    attempt: Attempt
    """The last model call, or for code the verdict on its choice."""
    request_sha256: str | None
    """The digest of the last request, or null where code decided."""
    reply_sha256: str | None
    requested_action: Any
    """Null if no valid action was asked for."""
    fell_back: bool
    effective_action: Any

    @property
    def attempts(self) -> list[Attempt]:
        return [*self.earlier_attempts, self.attempt]


class Run(Step):
    """The world's step under the action that was decided."""

    kind: Literal["run"] = "run"
    run_id: str
    action: Any
    metrics: Any
    ends_episode: bool = False
    """Whether the world ended the episode here."""


class Finished(Record):
    """The last event, which ties the summary to the chain."""

    kind: Literal["campaign_finished"] = "campaign_finished"
    summary_sha256: str


Event = Started | Decision | Run | Finished
