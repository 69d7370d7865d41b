"""The agent over many scenarios, with a checkpoint after every reply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import SecretStr

from ranpilot.agent.checkpoint import Checkpointed
from ranpilot.agent.provider import NoModelListError
from ranpilot.agent.registry import create_provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.troubleshoot.prior import Prior, Scored
from ranpilot.troubleshoot.reranker import SYSTEM, AgentLimits, Review, review
from ranpilot.troubleshoot.scenarios import Scenario

DEFAULT_MODEL = ModelSettings(
    provider="openai_compatible", base_url="http://localhost:8001/v1", model="Qwen3.5-35B-A3B"
)
GIVE_UP_AFTER = 5
"""Scenarios in a row for which the server gave no reply at all."""


@dataclass(frozen=True)
class Case:
    scenario_id: str
    question: str
    prior: Prior


def cases_for(scenarios: Iterable[Scenario], scored: Mapping[str, Scored]) -> list[Case]:
    return [Case(item.id, item.question, prior) for item in scenarios if (prior := scored[item.id].prior)]


@dataclass(frozen=True)
class Reviewer:
    settings: ModelSettings
    key: SecretStr | None = field(repr=False)
    limits: AgentLimits
    concurrency: int
    scope: str
    """What a checkpoint is valid for: one output folder, one model and its settings."""

    @classmethod
    def connect(
        cls,
        settings: ModelSettings,
        key: SecretStr | None,
        limits: AgentLimits,
        folder: str,
        notify: Callable[[str], None],
    ) -> "Reviewer | None":
        """None, after one notice, where the model cannot be used. A server that lists no models is tried anyway."""
        key = key or settings.key()
        provider = create_provider(settings, key)
        try:
            identity = provider.check()
        except InputError as error:
            if isinstance(error, NoModelListError) and settings.check_model:
                return cls.connect(settings.replace(check_model=False), key, limits, folder, notify)
            notify(f"No model will review the answers, so the ranker's stand: {error}.")
            return None
        scope = digest([folder, settings.plain(), identity.plain()])
        return cls(settings, key, limits, limits.concurrency or provider.concurrency, scope)

    def _key(self, case: Case) -> str:
        return digest([self.scope, SYSTEM, self.limits.plain(), case.scenario_id, case.question, case.prior.plain()])

    def finished(self, cases: Iterable[Case], cache: Cache) -> dict[str, Review]:
        saved = ((case.scenario_id, cache.get(self._key(case))) for case in cases)
        return {scenario_id: Review.model_validate(entry) for scenario_id, entry in saved if entry}

    def remember(self, cases: Iterable[Case], reviews: Mapping[str, Review], cache: Cache) -> None:
        """A review that ended in a timeout or a server error is not finished: a rerun asks again."""
        for case in cases:
            if (found := reviews.get(case.scenario_id)) and found.attempts[-1].reply:
                cache.put(self._key(case), found.plain())

    def run(self, cases: Sequence[Case], cache: Cache | None) -> dict[str, Review]:
        """Reviews by scenario id. Those after the model stopped answering are left out."""
        try:
            provider = create_provider(self.settings, self.key)
            provider.check()
        except InputError:
            return {}
        provider.warm()
        reviews, silent = {}, 0
        for case in cases:
            saved = Checkpointed(provider, cache, f"{self.scope}/{case.scenario_id}") if cache else None
            found = review(saved or provider, case.question, case.prior, self.limits)
            reviews[case.scenario_id] = found.replace(seconds=found.seconds + saved.reused_seconds) if saved else found
            silent = 0 if any(attempt.reply for attempt in found.attempts) else silent + 1
            if silent == GIVE_UP_AFTER:
                break
        return reviews
