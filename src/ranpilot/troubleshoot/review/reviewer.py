"""The agent over many scenarios, with a checkpoint after every reply. No failure of the model stops the run."""

import threading
from collections.abc import Generator, Iterable, Mapping, Sequence

from ranpilot.agent.checkpoint import Checkpoint
from ranpilot.agent.client import ModelClient
from ranpilot.agent.connection import Connection, connect
from ranpilot.agent.errors import OutageError, UnreachableError
from ranpilot.agent.registry import PROVIDERS
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.troubleshoot.ranker.prior import Scored
from ranpilot.troubleshoot.review.agent import SYSTEM, AgentLimits, Case, Review, review
from ranpilot.troubleshoot.scenarios import Scenario

DEFAULT_MODEL = ModelSettings(
    provider="openai_compatible", base_url="http://localhost:8001/v1", model="Qwen3.5-35B-A3B"
)
CALLS_PER_REVIEW = 2
GIVE_UP_AFTER = 5
"""After this many scenarios in a row with no reply before the deadline, the model is not asked again."""


def cases_for(scenarios: Iterable[Scenario], scored: Mapping[str, Scored]) -> list[Case]:
    """Return a case for each scenario that the ranker could answer."""
    return [Case(item.id, item.question, prior) for item in scenarios if (prior := scored[item.id].prior)]


def is_default_model(settings: ModelSettings) -> bool:
    """Return whether this is the model that is tried when none is named, here or on a container's host."""
    default_urls = (DEFAULT_MODEL.base_url, "http://host.docker.internal:8001/v1")
    return settings.model == DEFAULT_MODEL.model and settings.base_url in default_urls


def with_limits(settings: ModelSettings, limits: AgentLimits) -> ModelSettings:
    """Return the model's settings with the concurrency that the agent's limits ask for."""
    applies = limits.concurrency and "concurrency" in PROVIDERS[settings.provider].options
    return settings.replace(concurrency=limits.concurrency) if applies else settings


class Reviewer:
    """Asks a model about each case.

    Args:
        client: The model.
        limits: The limits for each case.
        is_optional: Whether it is no failure if nothing listens at the model's address, as with the default model.
    """

    def __init__(self, client: ModelClient, limits: AgentLimits, is_optional: bool = False) -> None:
        self._client, self.limits, self._is_optional = client, limits, is_optional
        self._silent, self._counting = 0, threading.Lock()
        self.connection: Connection | None = None
        self.failure: str | None = None
        """Why some or all of the cases were not reviewed."""

    def run(self, cases: Sequence[Case], cache: Cache) -> Generator[tuple[str, Review]]:
        """Yield each scenario's id and review as it finishes. After a failure, the rest have no review."""
        if not (connection := self.connection or self.connect(cases)):
            return
        # A checkpoint is valid for this model and form. The number of calls at once changes no answer.
        scope = digest([connection.settings.base_url, connection.identity.plain(), connection.form.plain()])

        def work(case: Case) -> tuple[str, Review | None]:
            return case.scenario_id, self._review(case, Checkpoint(cache, f"{scope}/{case.scenario_id}"))

        with self._client.gate.side_by_side(work, cases) as done:
            yield from ((scenario_id, found) for scenario_id, found in done if found)

    def connect(self, cases: Sequence[Case]) -> Connection | None:
        """Run the trial. Return None if there is nothing to review or the model cannot be used."""
        if not cases:
            return None
        client, samples = self._client, [case.opening(self.limits) for case in (cases[0], cases[-1])]
        try:
            client.provider.check()
            self.connection = connect(client, self.limits.task(), len(cases), CALLS_PER_REVIEW, samples)
        except (InputError, OutageError) as error:
            if self._is_optional and isinstance(error, UnreachableError):
                client.notify(f"No model will review the answers, so the ranker's stand: {error}.")
            else:
                self.failure = str(error)
        return self.connection

    def _review(self, case: Case, checkpoint: Checkpoint) -> Review | None:
        limits = self.limits.model_dump(exclude={"concurrency"})
        key = digest([checkpoint.scope, SYSTEM, limits, case.question, case.prior.plain()])
        if saved := checkpoint.cache.get(key):
            return Review.model_validate(saved)
        if self.failure:
            return None
        try:
            found = review(self._client, case, self.limits, checkpoint)
        except OutageError as outage:
            self.failure = str(outage)
            return None
        # A review that ended in a timeout or a server error is not saved, so that the next run asks again.
        if found.attempts[-1].reply:
            checkpoint.cache.put(key, found.plain())
        with self._counting:
            self._silent = self._silent + 1 if found.attempts[0].status == "timed_out" else 0
            # One stall makes every call in flight late, so those count as one.
            if self._silent >= GIVE_UP_AFTER + self._client.gate.ceiling - 1:
                self.failure = f"the model missed its deadline in {self._silent} scenarios in a row"
        return found
