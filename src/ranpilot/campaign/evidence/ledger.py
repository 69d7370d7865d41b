"""The state of every arm's episodes. A running campaign, a continued one, `verify` and `replay` all advance it."""

from collections.abc import Sequence
from typing import Any

from ranpilot.agent.attempts import FAILURE_STATUS
from ranpilot.agent.errors import CallError
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.dialogue import Choice, DecisionDialogue
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision, Event, Finished, Position, Run, Started
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.evidence.recorded import RecordedCalls, check_code_decision, check_queries, recorded_tools
from ranpilot.campaign.world import Tool, World, is_over
from ranpilot.errors import InputError, VerificationError


class Ledger:
    """All tracks of a campaign. They are played side by side, and stored by episode and then by arm.

    Args:
        header: The campaign's fixed terms.
        adapter: Its world. If that gives a `World`, each observation and each step is held against it.
        stored_as: The format of the events.
        tolerance: If given, recorded queries are run again too, and numbers may differ by this much.
    """

    def __init__(
        self, header: Header, adapter: WorldAdapter[Any], stored_as: Format = CURRENT, tolerance: float | None = None
    ) -> None:
        contract = self.contract = header.contract
        self.header, self.adapter, self.format, self.tolerance = header, adapter, stored_as, tolerance
        self.world = adapter.world()
        self.tracks = {
            (episode, arm): Track(self, episode, arm) for episode in range(contract.episodes) for arm in contract.arms
        }
        self.started: Started | None = None
        self.finished: Finished | None = None
        self._in_order = iter(self.tracks.values())
        self._due: Track | None = next(self._in_order)

    @property
    def rows(self) -> list[RunRow]:
        return [row for track in self.tracks.values() for row in track.rows]

    @property
    def deadline_s(self) -> float:
        """The time for one decision, with the allowance of a model that reasons."""
        return self.contract.limits.decision_timeout_s + self.header.provider.form.reasoning_timeout_s

    def apply(self, event: Event, place: str) -> None:
        """Check and add the next event of a whole chain. `place` names it in an error."""
        if self.finished:
            raise VerificationError(place, "an event follows the campaign's end")
        if self.started and self._due:
            self._due.apply(event, place)
            if self._due.position is None:
                self._due = next(self._in_order, None)
            return
        require_same(place, "kind", event.kind, "campaign_finished" if self.started else "campaign_started")
        if isinstance(event, Started):
            require_same(place, "format_version", event.format_version, self.format.version)
            self.started = event
        elif isinstance(event, Finished):
            self.finished = event


class Track:
    """One arm's episode, with the world's state in it."""

    def __init__(self, ledger: Ledger, episode: int, arm: str) -> None:
        self.ledger, self.episode, self.arm = ledger, episode, arm
        self.rows: list[RunRow] = []
        self.pending: Decision | None = None
        """A decision whose run has not been recorded yet."""
        self.seen: list[tuple[Any, Decision]] = []
        """Each observation so far with its decision, until the episode ends."""
        self.last_step: Run | None = None
        """In a replay, what the world did at the last run."""
        self._is_over = False
        self._state: list[Any] = []
        self._tools: Sequence[Tool] | None = None
        self._previous: Choice | None = None

    @property
    def position(self) -> Position | None:
        """The position of the next run, or None after the last."""
        return None if self._is_over else self.next_position

    @property
    def next_position(self) -> Position:
        return Position(self.arm, self.episode, len(self.rows))

    def _world_and_state(self) -> tuple[World[Any, Any, Any], Any]:
        world = self.ledger.world
        assert world is not None
        self._state = self._state or [world.reset(self.ledger.contract.schedule.episode_seeds[self.episode])]
        return world, self._state[0]

    def observe(self, recorded: Any = None) -> Any:
        """Return the observation for the next decision."""
        world, state = self._world_and_state()
        return self.ledger.adapter.present(world.observe(state), self.next_position, recorded)

    def tools(self) -> Sequence[Tool]:
        """Return the tools for the next decision."""
        if self._tools is None:
            world, state = self._world_and_state()
            self._tools = list(world.tools(state))
        return self._tools

    def dialogue(self, observation: Any, tools: Sequence[Tool]) -> DecisionDialogue:
        """Return the model's dialogue for the next decision, on a stored observation."""
        ledger = self.ledger
        return DecisionDialogue(
            ledger.adapter, ledger.header.prompt, self.next_position, observation, tools, self._previous
        )

    def step(self) -> Run:
        """Apply the pending decision to the world, and return the event for that."""
        (world, state), adapter, decision = self._world_and_state(), self.ledger.adapter, self.pending
        assert decision is not None
        try:
            action = adapter.parse_action(decision, self.tools())
        except CallError as error:
            problem = f"{decision.effective_action} is not legal at {decision.position.run_id} ({error})"
            raise InputError(f"{problem}; the fallback must be legal in every state") from None
        self._state[0], metrics = world.step(state, action)
        return adapter.run_event(decision, metrics, self._state[0], is_over(world, self._state[0]))

    def add_decision(self, decision: Decision, observation: Any, choice: Choice | None) -> None:
        """Add a decision that was just made, or that has been checked."""
        self.pending, self._previous = decision, choice if self.ledger.contract.limits.memory else None
        self.seen.append((observation, decision))

    def add_run(self, run: Run) -> None:
        """Add the run of the pending decision."""
        assert self.pending is not None
        self.rows.append(self.ledger.adapter.row(self.pending, run))
        self.pending = self._tools = None
        if run.ends_episode or len(self.rows) == self.ledger.contract.schedule.decisions:
            self._is_over, self._state, self._previous, self.seen = True, [], None, []

    def apply(self, event: Event, place: str) -> None:
        """Check and add a recorded event. Raise VerificationError if the contract does not lead to it."""
        if (position := self.position) is None:
            raise VerificationError(place, "an event follows the episode's end")
        require_same(place, "kind", event.kind, "run" if self.pending else "decision")
        if isinstance(event, Decision | Run):
            require_same(place, "", vars(event.position), vars(position))
        if isinstance(event, Decision):
            self._apply_decision(event, f"{place} ({position.run_id})")
        elif isinstance(event, Run) and self.pending:
            self._apply_run(event, self.pending, f"{place} ({position.run_id})")

    def _apply_decision(self, event: Decision, place: str) -> None:
        ledger, adapter, attempt = self.ledger, self.ledger.adapter, event.attempt
        observation, tools = event.observation, None
        if ledger.world is not None:
            try:
                observation, tools = self.observe(event.observation), self.tools()
            except ValueError as error:
                raise VerificationError(place, f"observation: {error}") from None
            expected = adapter.stored_observation(observation)
            require_same(place, "observation", event.observation, expected, ledger.tolerance or 0)
        for item in event.attempts:
            status = FAILURE_STATUS.get(item.failure_class) if item.failure_class else "accepted"
            require_same(place, "attempt.status", item.status, status)
        require_same(place, "fell_back", event.fell_back, attempt.status != "accepted")
        require_same(place, "reply_sha256", event.reply_sha256, attempt.reply and ledger.format.digest(attempt.reply))
        choice = None
        if event.arm == AGENT and not ledger.header.provider.settings.agent:
            calls = RecordedCalls(event, place, ledger.header, ledger.format, is_world_known=tools is not None)
            offered = recorded_tools(event, place, ledger.header.prompt, tools)
            choice = self.dialogue(event.observation, offered).play(calls.ask, ledger.deadline_s)
            calls.require_all_used(choice)
            require_same(
                place,
                "requested_action",
                event.requested_action,
                choice.action and adapter.stored_action(choice.action),
            )
            for name, value in adapter.stated(choice.action).items():
                require_same(place, name, getattr(event, name), value)
        else:
            check_code_decision(event, place, ledger.contract.limits)
            adapter.check_decision(event, place)
        if (event.requested_action is None) != event.fell_back:
            raise VerificationError(place, "requested_action: an accepted decision must have one, and no other may")
        fallback = adapter.stored_action(adapter.fallback())
        require_same(place, "effective_action", event.effective_action, event.requested_action or fallback)
        if tools is not None:
            try:
                adapter.parse_action(event, tools)
            except CallError as error:
                raise VerificationError(place, f"requested_action: is not legal ({error})") from None
            if ledger.tolerance is not None:
                check_queries(event, place, tools, ledger.tolerance)
        self.add_decision(event, observation, choice)

    def _apply_run(self, event: Run, decision: Decision, place: str) -> None:
        require_same(place, "run_id", event.run_id, event.position.run_id)
        require_same(place, "action", event.action, decision.effective_action)
        if self.ledger.world is not None:
            expected = self.step()
            self.last_step = None if self.ledger.tolerance is None else expected
            require_same(place, "", event, expected, self.ledger.tolerance or 0)
        self.add_run(event)
