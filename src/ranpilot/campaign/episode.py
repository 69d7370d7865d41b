"""The episode loop, and the two kinds of decider that it drives."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from ranpilot.agent.attempts import FAILURE_STATUS, MAX_DETAIL_CHARACTERS, Attempt, Budget, Cost
from ranpilot.agent.client import ModelClient
from ranpilot.campaign.brief import Brief
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.campaign.evidence.ledger import Ledger, Track
from ranpilot.campaign.observation import Observation
from ranpilot.campaign.prompt import read_action
from ranpilot.campaign.slots import Position
from ranpilot.campaign.supervisors.base import Supervisor
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, CsiSummary
from ranpilot.storage.digests import digest


@dataclass(frozen=True)
class Choice:
    action: Action | None
    attempt: Attempt


Decide: TypeAlias = Callable[[Observation], Choice]
RunAction: TypeAlias = Callable[[Position, Action], tuple[Metrics, CsiSummary]]


def model_decider(client: ModelClient, ledger: Ledger) -> Decide:
    def decide(observation: Observation) -> Choice:
        request = ledger.question(observation).in_form(ledger.header.provider.form)
        budget = Budget(ledger.deadline_s, ledger.contract.limits.model_calls)
        outcome = client.ask(
            f"decide {Position(AGENT, observation.episode, observation.decision).run_id}",
            request,
            budget,
            lambda reply: read_action(reply, ledger.brief),
            fallback=f"the fallback, {ledger.contract.fallback}",
        )
        return Choice(outcome.value, outcome.attempt)

    return decide


def comparator_decider(supervisor: Supervisor, brief: Brief, already_seen: Sequence[Observation] = ()) -> Decide:
    """A supervisor that raises or leaves the grid falls back like a model. `already_seen` restores its memory."""

    def decide(observation: Observation) -> Choice:
        started = time.monotonic()
        action, failure_class, detail = None, None, None
        try:
            wanted = supervisor.decide(observation.model_copy(deep=True))
        except Exception as error:
            failure_class, detail = "provider_error", f"{type(error).__name__}: {error}"
        else:
            if isinstance(wanted, Action) and brief.allows(wanted):
                action = wanted
            else:
                failure_class, detail = "invalid_value", f"{wanted!r} is not an Action on the contract's grid"
        attempt = Attempt(
            status=FAILURE_STATUS[failure_class] if failure_class else "accepted",
            failure_class=failure_class,
            detail=detail and detail[:MAX_DETAIL_CHARACTERS],
            cost=Cost(latency_s=round(time.monotonic() - started, 6)),
        )
        return Choice(action, attempt)

    for observation in already_seen:
        decide(observation)
    return decide


def rfc3339_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def play_episode(
    track: Track,
    decide: Decide,
    run: RunAction,
    record: Callable[[Decision | Run], None],
    clock: Callable[[], str] = rfc3339_now,
    advise: Callable[[Observation], Observation] = lambda observation: observation,
) -> None:
    """Play the rest of one arm's episode. `record` saves an event and applies it to the track."""
    ledger = track.ledger
    while position := track.position:
        if track.pending is None:
            observation = advise(track.observation(position, clock()))
            choice = decide(observation)
            request, reply = choice.attempt.request, choice.attempt.reply
            record(
                Decision(
                    **vars(position),
                    observation=observation,
                    request_sha256=ledger.format.request_digest(request) if request else None,
                    attempt=choice.attempt,
                    reply_sha256=ledger.format.digest(reply) if reply else None,
                    requested_action=choice.action,
                    fell_back=choice.action is None,
                    effective_action=choice.action or ledger.contract.fallback,
                )
            )
            continue
        action = track.pending.effective_action
        metrics, observed_csi = run(position, action)
        record(
            Run(
                **vars(position),
                run_id=position.run_id,
                action=action,
                metrics=metrics,
                observed_csi=observed_csi,
                record_sha256=digest(ledger.run_record(position, action, metrics)),
            )
        )
