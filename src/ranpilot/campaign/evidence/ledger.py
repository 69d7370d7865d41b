"""The one fold over events. The running campaign, resume and verify all advance through it."""

from ranpilot.agent.attempts import FAILURE_STATUS
from ranpilot.agent.errors import CallError
from ranpilot.agent.judge import judged
from ranpilot.agent.messages import Request
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.brief import Brief
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision, Event, Finished, Run, Started
from ranpilot.campaign.evidence.formats import CURRENT, FORMAT_1, Format
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.observation import ADVISED_SHIFTS_DB, Advice, Observation, PastRun, observe
from ranpilot.campaign.outcome_tables import METRICS, metric_value
from ranpilot.campaign.prompt import build_request, read_action
from ranpilot.campaign.slots import Position, Slot, plan_slots
from ranpilot.campaign.supervisors import recipe
from ranpilot.campaign.supervisors.simple import Rule, Static
from ranpilot.errors import VerificationError
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action
from ranpilot.storage.digests import digest

DEADLINE_GRACE_S = 1.0


class Ledger:
    """A campaign's tracks. They are played side by side, and stored in one order: by episode, then by arm."""

    def __init__(self, header: Header, stored_as: Format = CURRENT) -> None:
        contract = self.contract = header.contract
        self.header, self.format = header, stored_as
        self.slots, self.brief = plan_slots(contract), Brief.of(contract)
        self.tracks = {
            (episode, arm): Track(self, episode, arm) for episode in range(contract.episodes) for arm in contract.arms
        }
        plain = (item for item in contract.comparators if item.supervisor in ("static", "rule"))
        self.recipes = {item.name: recipe(item) for item in plain}
        self.started: Started | None = None
        self.finished: Finished | None = None
        self._in_order = iter(self.tracks.values())
        self._due: Track | None = next(self._in_order)

    @property
    def rows(self) -> list[RunRow]:
        return [row for track in self.tracks.values() for row in track.rows]

    @property
    def deadline_s(self) -> float:
        return self.contract.limits.decision_timeout_s + self.header.provider.form.reasoning_timeout_s

    def question(self, observation: Observation) -> Request:
        """The model's request, before it is put in its server's form."""
        return build_request(self.header.prompt, self.header.policies, self.brief, self.contract.limits, observation)

    def run_record(self, position: Position, action: Action, metrics: Metrics) -> dict[str, object]:
        slot = self.slots[position.episode][position.decision]
        return self.format.run_record(position.run_id, slot, self.contract.link, action, metrics)

    def apply(self, event: Event, place: str) -> None:
        """Take the next event of a whole chain, and refuse one that is out of its place."""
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
    """One arm's episode. `apply` refuses an event that the contract does not lead to."""

    def __init__(self, ledger: Ledger, episode: int, arm: str) -> None:
        self.ledger, self.episode, self.arm = ledger, episode, arm
        self.rows: list[RunRow] = []
        self.pending: Decision | None = None
        """A decision whose run has not been recorded."""
        self.seen: list[Observation] = []
        """Its observations so far, until it ends."""
        self._past: list[PastRun] = []

    @property
    def position(self) -> Position | None:
        """The next run to be made, or None after the last."""
        is_over = len(self.rows) == self.ledger.contract.schedule.decisions
        return None if is_over else Position(self.arm, self.episode, len(self.rows))

    @property
    def slot(self) -> Slot:
        """Of the next run."""
        return self.ledger.slots[self.episode][len(self.rows)]

    def observation(self, position: Position, timestamp: str) -> Observation:
        return observe(self.ledger.contract, position, self.slot.public, self._past, timestamp, self.slot.notices)

    def apply(self, event: Event, place: str) -> None:
        if (position := self.position) is None:
            raise VerificationError(place, "an event follows the episode's end")
        require_same(place, "kind", event.kind, "run" if self.pending else "decision")
        if isinstance(event, Decision | Run):
            require_same(place, "", vars(event.position), vars(position))
        if isinstance(event, Decision):
            self._decide(event, f"{place} ({position.run_id})")
        elif isinstance(event, Run) and self.pending:
            self._run(event, self.pending, f"{place} ({position.run_id})")

    def _decide(self, event: Decision, place: str) -> None:
        ledger, attempt, requested = self.ledger, event.attempt, event.requested_action
        rebuilt = self.observation(event.position, event.observation.timestamp)
        if event.arm == AGENT and ledger.contract.advisor:
            rebuilt = rebuilt.replace(advice=self._checked_advice(event.observation.advice, place))
        require_same(place, "observation", event.observation, rebuilt)
        status = FAILURE_STATUS.get(attempt.failure_class) if attempt.failure_class else "accepted"
        require_same(place, "attempt.status", attempt.status, status)
        require_same(place, "fell_back", event.fell_back, attempt.status != "accepted")
        require_same(place, "reply_sha256", event.reply_sha256, attempt.reply and ledger.format.digest(attempt.reply))
        supervisor = ledger.recipes.get(event.arm)
        if event.arm == AGENT:
            self._check_request(event, place)
            self._check_reply(event, place)
        elif event.request_sha256 or attempt.request:
            raise VerificationError(place, "request_sha256: a comparator makes no request")
        elif isinstance(supervisor, Static | Rule):
            require_same(place, "requested_action", requested, supervisor.decide(event.observation))
        if (requested is None) != event.fell_back or (requested and not ledger.brief.allows(requested)):
            raise VerificationError(place, "requested_action: an accepted decision, and no other, has one on the grid")
        require_same(place, "effective_action", event.effective_action, requested or ledger.contract.fallback)
        self.pending = event
        self.seen.append(event.observation)

    def _checked_advice(self, advice: Advice | None, place: str) -> Advice:
        """An advisor may be trained or a user's own, so only the form of its advice can be checked."""
        is_whole = advice and set(advice.if_gain_changes_by_db) == set(ADVISED_SHIFTS_DB)
        if (
            not advice
            or not is_whole
            or not all(map(self.ledger.brief.allows, [advice.proposal, *advice.if_gain_changes_by_db.values()]))
        ):
            raise VerificationError(place, "observation.advice: must hold an action on the grid for each shift")
        return advice.replace(advisor=self.ledger.contract.advisor)

    def _check_request(self, event: Decision, place: str) -> None:
        provider, stored_as = self.ledger.header.provider, self.ledger.format
        question = self.ledger.question(event.observation)
        if stored_as is FORMAT_1 or question.turn < provider.carried_over:
            request, request_sha256 = None, FORMAT_1.request_digest(question)
        else:
            request = question.in_form(provider.form)
            request_sha256 = stored_as.request_digest(request)
        require_same(place, "attempt.request", event.attempt.request, request)
        require_same(place, "request_sha256", event.request_sha256, request_sha256)

    def _check_reply(self, event: Decision, place: str) -> None:
        ledger, attempt, limits = self.ledger, event.attempt, self.ledger.contract.limits
        if not 0 <= attempt.cost.model_calls <= limits.model_calls:
            raise VerificationError(place, f"attempt.cost.model_calls: the contract allows {limits.model_calls}")
        if attempt.reply is None:
            if attempt.status not in ("timed_out", "server_error"):
                raise VerificationError(place, f"attempt.reply: is missing from a decision that is {attempt.status}")
            return
        if attempt.cost.latency_s > ledger.deadline_s + DEADLINE_GRACE_S and not event.fell_back:
            raise VerificationError(place, "attempt.cost.latency_s: an action was accepted after the deadline")
        action, failure_class = None, None
        try:
            action = judged(attempt.reply, limits.output_tokens, lambda reply: read_action(reply, ledger.brief))
        except CallError as error:
            failure_class = error.failure_class
        require_same(place, "attempt.failure_class", attempt.failure_class, failure_class)
        require_same(place, "requested_action", event.requested_action, action)

    def _run(self, event: Run, decision: Decision, place: str) -> None:
        slot, attempt, cost = self.slot, decision.attempt, decision.attempt.cost
        require_same(place, "run_id", event.run_id, event.position.run_id)
        require_same(place, "action", event.action, decision.effective_action)
        record = self.ledger.run_record(event.position, event.action, event.metrics)
        require_same(place, "record_sha256", event.record_sha256, digest(record))
        self.rows.append(
            RunRow(
                arm=self.arm,
                slot=slot,
                policy=event.action.policy,
                values=tuple(metric_value(metric, event.action, event.metrics) for metric in METRICS),
                relative_power_error=event.metrics.max_relative_power_error,
                negative_power=event.metrics.max_negative_power,
                status=attempt.status,
                failure_class=attempt.failure_class,
                failure_detail=attempt.detail,
                latency_s=cost.latency_s,
                model_calls=cost.model_calls,
                tool_calls=cost.tool_calls,
                retries=len(attempt.retries),
                prompt_tokens=cost.prompt_tokens,
                completion_tokens=cost.completion_tokens,
                reasoning_tokens=attempt.reply.reasoning_tokens if attempt.reply else None,
            )
        )
        self._past.append(
            PastRun(event.run_id, slot.public, event.action, decision.fell_back, event.metrics, event.observed_csi)
        )
        self.pending = None
        if self.position is None:
            self._past, self.seen = [], []
