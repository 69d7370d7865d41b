"""The episode loop, which serves every world and every arm."""

from collections.abc import Callable

from ranpilot.campaign.deciders import Decide
from ranpilot.campaign.dialogue import Choice
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.campaign.evidence.ledger import Track


def play_episode(
    track: Track, decide: Decide, save: Callable[[Decision | Run], None], step: Callable[[Track], Run] = Track.step
) -> None:
    """Play the rest of one arm's episode.

    Args:
        track: The episode so far.
        decide: Makes each decision.
        save: Stores each event. A decision is stored before it is used.
        step: Takes the world's step. A flow wraps it in a task.
    """
    while track.position:
        if track.pending is None:
            observation = track.observe()
            choice = decide(track, observation)
            decision = _decision(track, observation, choice)
            track.add_decision(decision, observation, choice)
            save(decision)
        run = step(track)
        track.add_run(run)
        save(run)


def _decision(track: Track, observation: object, choice: Choice) -> Decision:
    ledger, adapter = track.ledger, track.ledger.adapter
    *earlier, last = choice.attempts
    if last.reply and not ledger.contract.limits.is_conversation:
        last = last.replace(reply=last.reply.replace(original=None))
    return adapter.decision_type(
        **vars(track.next_position),
        observation=adapter.stored_observation(observation),
        query_tools=[tool.name for tool in track.tools() if not tool.is_action],
        queries=choice.queries,
        earlier_attempts=earlier,
        attempt=last,
        request_sha256=ledger.format.request_digest(last.request) if last.request else None,
        reply_sha256=ledger.format.digest(last.reply) if last.reply else None,
        requested_action=choice.action and adapter.stored_action(choice.action),
        **adapter.stated(choice.action),
        fell_back=choice.action is None,
        effective_action=adapter.stored_action(choice.action or adapter.fallback()),
    )
