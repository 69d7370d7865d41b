"""A campaign from checked inputs to finished evidence, with simulation and scheduling left to the caller."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ranpilot.agent.client import ModelClient
from ranpilot.agent.connection import connect
from ranpilot.agent.errors import UnreachableError
from ranpilot.agent.messages import Request
from ranpilot.campaign.advice import advised
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.brief import Brief
from ranpilot.campaign.contract import AGENT, Contract
from ranpilot.campaign.episode import Decide, RunAction, comparator_decider, model_decider, play_episode, rfc3339_now
from ranpilot.campaign.evidence.folder import PROVIDER
from ranpilot.campaign.evidence.header import Header, ProviderRecord, stored_provider
from ranpilot.campaign.evidence.migration import other_campaign
from ranpilot.campaign.evidence.writer import EvidenceWriter, check_output
from ranpilot.campaign.observation import Observation, observe
from ranpilot.campaign.outcome_tables import SlotCache, policies_of
from ranpilot.campaign.prompt import build_request, describe_policies, model_task
from ranpilot.campaign.slots import Position, Slot, plan_slots
from ranpilot.campaign.supervisors import prepare, training_contracts
from ranpilot.campaign.supervisors.base import Reset
from ranpilot.link.engine import Engine
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, CsiSummary, OutcomeTable
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer

Wrap = Callable[[str, Decide, RunAction], tuple[Decide, RunAction]]
"""Lets an orchestrator turn one arm's decisions and runs into its own tasks."""


def unwrapped(arm: str, decide: Decide, run: RunAction) -> tuple[Decide, RunAction]:
    return decide, run


@dataclass(frozen=True)
class Setup:
    """Inputs that have passed every check that needs neither a simulation nor a call to the model."""

    contract: Contract
    prompt: str
    folder: Location
    client: ModelClient
    earlier: ProviderRecord | None
    """The model as an interrupted run in this folder found it."""

    @classmethod
    def check(
        cls, contract: Contract, prompt: str, folder: Location, client: ModelClient, was_reachable: bool = False
    ) -> "Setup":
        """A server that cannot be reached is bad input, unless it has worked before. Then it is waited for."""
        check_output(folder, contract)
        earlier = stored_provider(folder)
        if earlier and not earlier.has_settings(client.provider.settings):
            raise other_campaign(folder, PROVIDER)
        try:
            client.provider.check()
        except UnreachableError:
            if not (earlier or was_reachable):
                raise
        return cls(contract, prompt, folder, client, earlier)

    def try_model(self) -> ProviderRecord:
        """Make the trial calls, which count as no decision."""
        contract, form = self.contract, self.earlier.form if self.earlier else None
        task = model_task(Brief.of(contract), contract.limits)
        found = connect(self.client, task, contract.episodes, contract.schedule.decisions, self._samples(), form)
        return ProviderRecord(**dict(found))

    def _samples(self) -> Iterator[Request]:
        """Yield the opening requests of the first and the last episode."""
        contract, slots = self.contract, plan_slots(self.contract)
        policies = describe_policies(policies_of(contract.actions))
        for slot in (slots[0][0], slots[-1][0]):
            seen = observe(contract, Position(AGENT, slot.episode, 0), slot.public, [], rfc3339_now(), slot.notices)
            yield build_request(self.prompt, policies, Brief.of(contract), contract.limits, seen)


@dataclass(frozen=True)
class CampaignResult:
    folder: str
    manifest_sha256: str
    summary: Summary
    model: ProviderRecord


class Campaign:
    """Simulate `missing_slots` into `cache`, call `prepare`, play every arm's episodes, then `evidence.finish`.

    The model's episodes may be played on several threads at once, while one thread plays the comparators'.
    """

    def __init__(self, client: ModelClient, evidence: EvidenceWriter, cache: SlotCache) -> None:
        self.client, self.evidence, self.cache = client, evidence, cache
        self.header, self.contract, self.ledger = evidence.header, evidence.contract, evidence.ledger
        self._resets: dict[str, Reset] = {}
        self._supervising = threading.Lock()

    def missing_slots(self) -> list[Slot]:
        episodes = self.evidence.slots_to_store()
        episodes += [slots for training in training_contracts(self.contract) for slots in plan_slots(training)]
        return self.cache.missing(slot for slots in episodes for slot in slots)

    def _table(self, slot: Slot) -> OutcomeTable:
        own = self.ledger.slots
        is_own = slot.episode < len(own) and own[slot.episode][slot.decision] == slot
        return self.evidence.table(slot) if is_own else self.cache.get(slot)

    def prepare(self) -> None:
        self.evidence.store_outcomes(self.cache.get)
        self._resets = {item.name: prepare(item, self.contract, self._table) for item in self.contract.comparators}
        self.client.provider.warm()

    def episodes_left(self, arm: str) -> list[int]:
        return [episode for episode in range(self.contract.episodes) if self.ledger.tracks[episode, arm].position]

    def _reveal(self, position: Position, action: Action) -> tuple[Metrics, CsiSummary]:
        table = self.evidence.table(self.ledger.slots[position.episode][position.decision])
        return table.metrics(action), table.observed_csi

    def _advised(self, arm: str, observation: Observation) -> Observation:
        if arm != AGENT or not (advisor := self.contract.advisor):
            return observation
        with self._supervising:
            return advised(observation, advisor, self._resets[advisor], self.ledger.brief)

    def play(self, episode: int, arm: str, wrap: Wrap = unwrapped) -> int:
        """Play what is left of one arm's episode, and return how many runs that was."""
        track = self.ledger.tracks[episode, arm]
        left = self.contract.schedule.decisions - len(track.rows)
        if left:
            if arm == AGENT:
                decide = model_decider(self.client, self.ledger)
            else:
                decide = comparator_decider(self._resets[arm](), self.ledger.brief, track.seen)
            record = self.evidence.journal.record
            play_episode(track, *wrap(arm, decide, self._reveal), record, advise=partial(self._advised, arm))
        return left


@contextmanager
def open_campaign(setup: Setup, model: ProviderRecord, engine: Engine, cache: Cache) -> Iterator[Campaign]:
    """Take the folder, and pick up where an interrupted campaign in it stopped."""
    contract, slots = setup.contract, SlotCache(cache, setup.contract, engine)
    engine = slots.engine_of(slot for episode in plan_slots(contract) for slot in episode)
    header = Header(contract, setup.prompt, describe_policies(policies_of(contract.actions)), model, engine)
    with sole_writer(setup.folder) as still_mine:
        evidence = EvidenceWriter(setup.folder, header, still_mine)
        yield Campaign(setup.client, evidence, slots)
