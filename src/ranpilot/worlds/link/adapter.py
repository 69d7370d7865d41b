"""The link's adapter: how campaigns show, store and score it."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.resources import files as resources
from typing import Any

import numpy as np

from ranpilot.agent.messages import ToolSpec
from ranpilot.campaign.adapter import Arms, Example, NewSupervisor, WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import AGENT, Comparator
from ranpilot.campaign.dialogue import DecisionDialogue
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision, Position, Run
from ranpilot.campaign.evidence.folder import EVENTS
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.evidence.replay import CROSS_MACHINE_TOLERANCE
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.prompt import placeholders
from ranpilot.campaign.supervisors import new_supervisor
from ranpilot.campaign.world import ToolAction
from ranpilot.errors import InputError
from ranpilot.link.engine import Engine
from ranpilot.link.outcomes import Action, OutcomeTable
from ranpilot.link.settings import machine_memory_bytes
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest, readable_json
from ranpilot.storage.location import Location
from ranpilot.worlds.link import files
from ranpilot.worlds.link.advice import advise, checked_advice
from ranpilot.worlds.link.brief import Brief
from ranpilot.worlds.link.contract import IDEAL_READER, LITERAL_READER, LinkContract
from ranpilot.worlds.link.landscape import Landscape, metric_values
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.policies import policies_of
from ranpilot.worlds.link.prompt import describe_policies, prompt_values
from ranpilot.worlds.link.records import LinkDecision, LinkRow, LinkRun
from ranpilot.worlds.link.references import best_constant, choices, decision_costs
from ranpilot.worlds.link.slot_cache import SlotCache
from ranpilot.worlds.link.slots import Slot, plan_slots
from ranpilot.worlds.link.summary import LinkSummary, summarise_link
from ranpilot.worlds.link.supervisors import check_comparators, recipe, training_contracts, verifiable_supervisors
from ranpilot.worlds.link.world import SHIFT, TOOL_NAME, FallbackAction, LinkState, LinkWorld


class LinkAdapter(WorldAdapter[LinkContract]):
    """To run a campaign, call `simulate_with` first, and put `missing_slots` into `cache` before `prepare`."""

    decision_type, run_type = LinkDecision, LinkRun
    placeholders = ("timestamp", "handbook", "guide")
    per_campaign_fields = ("measured_bler", "measured_bler_interval")
    cache: SlotCache
    files: files.LinkFiles

    def __init__(self, contract: LinkContract) -> None:
        super().__init__(contract)
        self._brief, self._advising = Brief.of(contract), threading.Lock()
        self._prepared: dict[str, NewSupervisor] = {}
        self._advisor: NewSupervisor | None = None

    @cached_property
    def slots(self) -> list[list[Slot]]:
        return plan_slots(self.contract)

    @cached_property
    def landscape(self) -> Landscape:
        return self.files.landscape()

    @cached_property
    def _policies(self) -> dict[str, str]:
        return describe_policies(policies_of(self.contract.actions))

    def check(self, source: str) -> None:
        check_comparators(self.contract, source)
        policies_of(self.contract.actions)

    def require_memory(self, source: str) -> None:
        self.contract.link.require_fit(machine_memory_bytes(), f"{source}: link.")

    def default_prompt(self) -> bytes:
        name = "prompt-notices.md" if self.contract.contexts.notices else "prompt.md"
        name = "prompt-guided.md" if self.contract.guide and self.contract.asks_for_shift else name
        return (resources("ranpilot.worlds.link") / "builtin" / name).read_bytes()

    def check_prompt(self, prompt: str, source: str) -> None:
        used, notices = placeholders(prompt), self.contract.contexts.notices
        if (
            notices
            and "handbook" not in used
            and not all(name in prompt for name in (notices.sites[0], *notices.procedures))
        ):
            raise InputError(f"{source}: the notices cannot be read without the handbook; add {{{{handbook}}}}")
        if self.contract.outage_charge and "objective" not in used and "outage" not in prompt.lower():
            raise InputError(f"{source}: the model would not know that outages are charged; add {{{{objective}}}}")
        if "guide" in used and not self.contract.guide:
            raise InputError(f"{source}: uses {{{{guide}}}}, but the contract has no `guide`; remove it, or add one")

    def simulate_with(self, engine: Engine, cache: Cache) -> None:
        """Choose the engine that simulates the slots, and the cache that holds them."""
        self.cache = SlotCache(cache, self.contract, engine)
        self._engine = self.cache.engine_of(slot for episode in self.slots for slot in episode)

    def missing_slots(self) -> list[Slot]:
        """Return the slots that must still be simulated, those for training included."""
        training = [slots for contract in training_contracts(self.contract) for slots in plan_slots(contract)]
        return self.cache.missing(slot for slots in self.files.episodes_to_store() + training for slot in slots)

    def _table(self, slot: Slot) -> OutcomeTable:
        is_own = slot.episode < len(self.slots) and self.slots[slot.episode][slot.decision] == slot
        return self.files.table(slot) if is_own else self.cache.get(slot)

    def world(self) -> LinkWorld:
        return LinkWorld(self.contract, self.slots, lambda slot: self.files.table(slot))

    def brief(self) -> Brief:
        return self._brief

    def built_in_supervisor(self, comparator: Comparator) -> NewSupervisor:
        if comparator.name not in self._prepared:
            self._prepared[comparator.name] = recipe(comparator).prepare(self.contract, self._table)
        return self._prepared[comparator.name]

    def prepare(self) -> None:
        self.files.store_outcomes(self.cache.get)
        for item in self.contract.comparators:
            if item.name == self.contract.advisor:
                custom = partial(new_supervisor, item.supervisor, self._brief, item.params)
                self._advisor = custom if item.is_custom else self.built_in_supervisor(item)

    def present(self, observation: Observation, position: Position, recorded: Any = None) -> Observation:
        last_run = Position(position.arm, position.episode, position.decision - 1).run_id if position.decision else None
        timestamp = recorded.timestamp if recorded else datetime.now(UTC).isoformat(timespec="milliseconds")
        observation = observation.replace(timestamp=timestamp, available_after_run=last_run)
        if position.arm != AGENT or not (advisor := self.contract.advisor):
            return observation
        if recorded:
            return observation.replace(advice=checked_advice(recorded.advice, advisor, self._brief))
        with self._advising:  # A user's supervisor may not be thread-safe.
            return observation.replace(
                advice=self._advisor and advise(observation, advisor, self._advisor, self._brief)
            )

    def prompt_values(self, observation: Observation, tools: Sequence[ToolSpec]) -> dict[str, str]:
        return prompt_values(self._brief, self._policies, tools[0], observation)

    def fallback(self) -> ToolAction:
        return self.tool_action(self.contract.fallback)

    def stored_action(self, action: ToolAction) -> Action:
        return Action.model_validate({name: value for name, value in action.arguments.items() if name != SHIFT})

    def stated(self, action: ToolAction | None) -> dict[str, Any]:
        return {SHIFT: action.arguments.get(SHIFT) if action and self.contract.asks_for_shift else None}

    def tool_action(self, stored: Action) -> ToolAction:
        return ToolAction(tool=TOOL_NAME, arguments=dict(stored))

    def world_action(self, action: Action, fell_back: bool) -> Action:
        return FallbackAction(**dict(action)) if fell_back else action

    @cached_property
    def _verifiable(self) -> dict[str, Any]:
        return verifiable_supervisors(self.contract)

    def check_decision(self, decision: Decision, place: str) -> None:
        if supervisor := self._verifiable.get(decision.arm):
            require_same(place, "requested_action", decision.requested_action, supervisor.decide(decision.observation))

    def run_event(self, decision: Decision, metrics: Any, state: LinkState, ends_episode: bool) -> LinkRun:
        position, run = decision.position, state.past[-1]
        return LinkRun(
            **vars(position),
            run_id=position.run_id,
            action=run.action,
            metrics=run.metrics,
            observed_csi=run.observed_csi,
            record_sha256=digest(self.files.run_record(position, run.action, run.metrics)),
        )

    def upgrade_run(self, run: Run) -> Run:
        return run.replace(record_sha256=digest(self.files.run_record(run.position, run.action, run.metrics)))

    def row(self, decision: Decision, run: Run) -> LinkRow:
        return LinkRow.of(
            decision,
            run,
            metric_values(run.action, run.metrics, self.contract.outage_charge),
            expected_shift_db=getattr(decision, SHIFT),
            is_asked_for_shift=self.contract.asks_for_shift,
            slot=self.slots[run.episode][run.decision],
            relative_power_error=run.metrics.max_relative_power_error,
            negative_power=run.metrics.max_negative_power,
        )

    def header_files(self) -> dict[str, bytes]:
        return {files.POLICIES: readable_json(self._policies), files.ENGINE: readable_json(self._engine.plain())}

    def file_names(self, stored_as: Format) -> tuple[list[str], list[str]]:
        return files.file_names(self.contract, stored_as)

    def settle_header(self, folder: Location) -> None:
        files.settle_engine(folder, self._engine, self.contract.episodes)
        for name, content in self.header_files().items():
            if not (folder / name).exists():
                (folder / name).write(content)

    def attach(self, folder: Location, stored_as: Format = CURRENT) -> None:
        self.files = files.LinkFiles(folder, self.contract, self.slots, stored_as)
        self._policies = self.files.policies

    def write_files(self, rows: Sequence[RunRow]) -> None:
        self.files.write_run_records(rows)

    def check_files(self, rows: Sequence[RunRow]) -> None:
        self.files.check_run_records(rows)
        if decoded := self.files.decoded():
            decoded.check(self.contract, rows, files.DECODED)
        if arms := {item.name for item in self.contract.comparators if item.supervisor == "best_constant"}:
            best = best_constant(self.contract.objective, self.landscape)
            for row in rows:
                if row.arm in arms:
                    require_same(f"{EVENTS} ({row.run_id})", "action", row.action, best)

    def summarise(self, arms: Arms, comparators: Arms | None = None) -> LinkSummary:
        decoded = None if comparators else self.files.decoded()
        return summarise_link(self.contract, arms, self.landscape, comparators, decoded)

    def run_costs(self, rows: Sequence[RunRow]) -> list[float]:
        costs = decision_costs(self.contract.objective, self.landscape)
        return list(np.take_along_axis(costs, choices(self.landscape, rows), axis=2).ravel().tolist())

    def further_tables(self) -> dict[str, Iterable[dict[str, Any]]]:
        outcomes = (
            {
                "episode": slot.episode,
                "decision": slot.decision,
                **dict(slot.public),
                **dict(slot.hidden),
                **dict(item.action),
                **dict(item.metrics),
            }
            for episode in self.slots
            for slot in episode
            for item in self.files.table(slot).outcomes
        )
        return {"outcomes": outcomes}

    def examples(self, evidence: Evidence) -> Iterator[Example]:
        """Answer each of the model's requests as a reference did, or else with the best action in hindsight."""
        if reference := self.contract.arm_of(LITERAL_READER) or self.contract.arm_of(IDEAL_READER):
            actions = [row.action for row in evidence.rows if row.arm == reference]
        else:
            best = decision_costs(self.contract.objective, self.landscape).argmin(axis=2)
            actions = [self.landscape.actions[index] for index in best.ravel()]
        tools, decisions = (
            self.world().tools(LinkState(0)),
            (item for item in evidence.decisions() if item.arm == AGENT),
        )
        for decision, action in zip(decisions, actions, strict=True):
            dialogue = DecisionDialogue(self, evidence.header.prompt, decision.position, decision.observation, tools)
            shift = self.slots[decision.episode][decision.decision].announced_shift_db
            arguments = ({SHIFT: shift} if self.contract.asks_for_shift else {}) | dict(action)
            yield Example(dialogue.first_request(), [(ToolAction(tool=TOOL_NAME, arguments=arguments), None)])

    def unpaired(self, other: WorldAdapter[Any]) -> str | None:
        assert isinstance(other, LinkAdapter)
        if not other.files.engine.draws_like(self.files.engine):
            return f"{other.files.engine} draws other channels than {self.files.engine}"
        tolerance = CROSS_MACHINE_TOLERANCE
        if not np.allclose(other.landscape.values, self.landscape.values, tolerance, tolerance, equal_nan=True):
            return "the same actions had other outcomes, so the link or a custom policy differs"
        return None
