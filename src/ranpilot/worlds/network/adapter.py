"""What connects the world `network` to campaigns."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib.resources import files
from typing import Any, Literal

from ranpilot.agent.messages import ToolSpec
from ranpilot.campaign.adapter import Arms, Example, NewSupervisor, WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow, rows_by_arm
from ranpilot.campaign.analysis.summary import summarise
from ranpilot.campaign.contract import AGENT, Comparator
from ranpilot.campaign.dialogue import DONE, DecisionDialogue, next_observation
from ranpilot.campaign.evidence.differences import differences, require_same
from ranpilot.campaign.evidence.events import Position
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import InputError, VerificationError
from ranpilot.records import Record
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.network.comparators import COMPARATORS, REFERENCES
from ranpilot.worlds.network.contract import TRAINING_SEEDS, Budgets, NetworkContract, Prices
from ranpilot.worlds.network.store import TicketStore, told_to
from ranpilot.worlds.network.summary import TicketSummary, played_tickets, with_ticket_scores
from ranpilot.worlds.network.ticket import Ticket
from ranpilot.worlds.network.world import METRICS, NetworkWorld
from ranpilot.worlds.tool_world import STATIC, ToolWorldAdapter

TICKETS_FILE = "tickets.json"
TOLERANCE = 1e-3
"""How much a gain may differ on another processor, since a city's levels are in single precision."""


class StoredTickets(Record):
    """The content of `tickets.json`: each episode's ticket, with its truth."""

    format_version: Literal[1] = 1
    tickets: list[Ticket]


class NetworkBrief(Record):
    """What a supervisor or an agent is told when it is made."""

    budgets: Budgets
    prices: Prices
    decisions: int


class NetworkAdapter(ToolWorldAdapter[NetworkContract]):
    """Verifying evidence runs neither a city nor the twin: it uses the tickets that the evidence holds."""

    placeholders = ("prices",)
    supervisor_names = (STATIC, *COMPARATORS)
    _is_playable = False

    @cached_property
    def store(self) -> TicketStore:
        return TicketStore(self.contract)

    def check_training_seeds(self, seeds: Sequence[int]) -> None:
        super().check_training_seeds(seeds)
        if not all(seed in TRAINING_SEEDS for seed in seeds):
            raise InputError(f"seeds: only {TRAINING_SEEDS[0]} to {TRAINING_SEEDS[-1]} have the training wordings")

    @cached_property
    def tickets(self) -> list[Ticket]:
        """Each episode's ticket. `attach` replaces them with the stored ones."""
        return [self.store.prepared(seed).ticket for seed in self.contract.schedule.episode_seeds]

    @cached_property
    def supervisors(self) -> dict[str, str]:
        """The built-in supervisor of each arm that has one."""
        return {item.name: item.supervisor for item in self.contract.comparators if item.supervisor in COMPARATORS}

    def check(self, source: str) -> None:
        super().check(source)
        self._is_playable = True

    def use_cache(self, workspace: Workspace) -> None:
        self.store.cache = workspace.cache("tickets")

    @classmethod
    def for_replay(cls, contract: NetworkContract) -> "NetworkAdapter":
        """Return an adapter that draws each ticket again, with no cache, and imports none of a user's code."""
        fresh = cls(contract)
        fresh._is_playable = True
        return fresh

    def default_prompt(self) -> bytes:
        return (files("ranpilot.worlds.network") / "builtin/prompt.md").read_bytes()

    def world(self) -> NetworkWorld | None:
        return self.store.world if self._is_playable else None

    def brief(self) -> NetworkBrief:
        terms = self.contract.tickets
        return NetworkBrief(budgets=terms.budgets, prices=terms.prices, decisions=self.contract.schedule.decisions)

    def built_in_supervisor(self, comparator: Comparator) -> NewSupervisor:
        arm: Any = COMPARATORS.get(comparator.supervisor)
        return arm or super().built_in_supervisor(comparator)

    def present(self, observation: Any, position: Position, recorded: Any = None) -> Any:
        ticket = self.store.prepared(self.contract.schedule.episode_seeds[position.episode]).ticket
        return observation | told_to(self.supervisors.get(position.arm, ""), ticket)

    def prompt_values(self, observation: Any, tools: Sequence[ToolSpec]) -> dict[str, str]:
        limits, prices = self.contract.limits, self.contract.tickets.prices
        if limits.memory and observation.get("result"):  # The conversation holds the messages already.
            observation = {name: value for name, value in observation.items() if name != "messages"}
        queries = min(limits.model_calls, limits.tool_calls) - 1
        return super().prompt_values(observation, tools) | {
            "objective": "Your score is the gain in subscribers' typical throughput, in percent, minus what you spend. "
            f"You may make at most {queries} other calls before each action.",
            "prices": f"Each change that stands at the end costs {prices.change:g}, and each visit {prices.visit:g}.",
        }

    def answer_to_an_action(self, observation: Any) -> str:
        """Return what a model is told after an action that leads to this observation."""
        return f"{DONE} {next_observation(self.prompt_values(self.stored_observation(observation), [])['observation'])}"

    def header_files(self) -> dict[str, bytes]:
        return {TICKETS_FILE: readable_json(StoredTickets(tickets=self.tickets).plain())}

    def file_names(self, stored_as: Format) -> tuple[list[str], list[str]]:
        return [TICKETS_FILE], []

    def attach(self, folder: Location, stored_as: Format = CURRENT) -> None:
        self.tickets = stored_as.read(StoredTickets, (folder / TICKETS_FILE).read(), TICKETS_FILE).tickets
        require_same(TICKETS_FILE, "seeds", [item.seed for item in self.tickets], self.contract.schedule.episode_seeds)

    def check_files(self, rows: Sequence[RunRow]) -> None:
        for row in rows:
            if row.metrics.keys() != set(METRICS):
                raise VerificationError(f"events.jsonl ({row.run_id})", f"metrics: should be {', '.join(METRICS)}")
        if oracle := self.contract.arm_of("oracle"):
            gains = [item.score["net_gain_pct"] for item in played_tickets(rows_by_arm(rows)[oracle], self.tickets)]
            require_same(TICKETS_FILE, "oracle_gain_pct", [t.oracle_gain_pct for t in self.tickets], gains, TOLERANCE)

    def summarise(self, arms: Arms, comparators: Arms | None = None) -> TicketSummary:
        references = [] if comparators else [arm for arm, name in self.supervisors.items() if name in REFERENCES]
        return with_ticket_scores(summarise(self.contract, arms, references), arms, self.tickets)

    def run_costs(self, rows: Sequence[RunRow]) -> list[float]:
        """Each run costs as much as its whole ticket gains less than the oracle."""
        played = played_tickets(rows, self.tickets)
        return [item.ticket.oracle_gain_pct - item.score["net_gain_pct"] for item in played for _ in item.rows]

    def further_tables(self) -> dict[str, Iterable[dict[str, Any]]]:
        columns = {"seed", "kind", "city", "truth", "oracle_gain_pct"}
        return {"tickets": [{"episode": n} | t.model_dump(include=columns) for n, t in enumerate(self.tickets)]}

    def examples(self, evidence: Evidence) -> Iterator[Example]:
        """Yield `informed`'s calls on training tickets, as a model would make them under the campaign's prompt."""
        store, prompt = self.store, evidence.header.prompt
        for seed in TRAINING_SEEDS[: self.contract.training_tickets]:
            if not store.load(seed, ["informed"]):
                store.add(seed, ["informed"], store.play(seed, ["informed"]))
            state, calls = store.world.reset(seed), []
            for call, result in store.calls(seed, "informed"):
                if not isinstance(result, str):
                    result = None if call.tool == "close" else self.answer_to_an_action(result)
                calls.append((call, result))
            first = self.stored_observation(store.world.observe(state))
            dialogue = DecisionDialogue(self, prompt, Position(AGENT, 0, 0), first, store.world.tools(state))
            yield Example(dialogue.first_request(), calls)

    def unpaired(self, other: WorldAdapter[Any]) -> str | None:
        assert isinstance(other, NetworkAdapter)
        ours, theirs = (StoredTickets(tickets=item.tickets) for item in (self, other))
        return next((f"their tickets differ ({found})" for found in differences(theirs, ours, TOLERANCE)), None)
