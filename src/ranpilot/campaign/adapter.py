"""What connects one kind of world to campaigns. `ranpilot.worlds` has an adapter for each kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from ranpilot.agent.messages import Request, ToolSpec
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.analysis.summary import Summary, summarise
from ranpilot.campaign.contract import Comparator, Contract
from ranpilot.campaign.evidence.events import Decision, Position, Run
from ranpilot.campaign.evidence.folder import other_campaign
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.world import Tool, ToolAction, World, find_tool
from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace

if TYPE_CHECKING:
    from ranpilot.campaign.evidence.verify import Evidence

C = TypeVar("C", bound=Contract)
FIRST_TRAINING_SEED = 700_001
Arms: TypeAlias = Mapping[str, Sequence[RunRow]]
"""Each arm's runs, in the order of episodes and decisions."""


class Supervisor(Protocol):
    """Code that plays an arm. Its `decide` may take a second argument, a `Toolkit`."""

    def decide(self, observation: Any) -> Any: ...


NewSupervisor: TypeAlias = Callable[[], Supervisor]
"""Returns a supervisor with no memory. It is called at the start of each episode."""


@dataclass(frozen=True)
class Example:
    """A request with the calls that answer it well, for fine-tuning."""

    request: Request
    calls: list[tuple[ToolAction, str | None]]
    """Each call with its result, which is None for the last."""


class WorldAdapter(ABC, Generic[C]):
    """One contract's world, with all that a campaign needs beyond `World`: how it is shown, stored and scored."""

    decision_type: ClassVar[type[Decision]]
    run_type: ClassVar[type[Run]]
    placeholders: ClassVar[tuple[str, ...]] = ()
    """The placeholders that its prompts may use beside those of every world."""
    per_campaign_fields: ClassVar[tuple[str, ...]] = ()
    """The fields of an arm's summary that cannot be worked out from its runs alone."""

    def __init__(self, contract: C) -> None:
        self.contract = contract

    @abstractmethod
    def check(self, source: str) -> None:
        """Raise InputError, naming `source`, unless the contract can run. This may import a user's code."""

    def require_memory(self, source: str) -> None:
        """Raise InputError, naming `source`, if this machine has too little memory to run the world."""

    def use_cache(self, workspace: Workspace) -> None:
        """Keep whatever the world makes on demand in this workspace's cache."""

    @abstractmethod
    def default_prompt(self) -> bytes:
        """Return the prompt that is used if the user gives none."""

    def check_prompt(self, prompt: str, source: str) -> None:
        """Raise InputError, naming `source`, if a prompt lacks something that the model needs for this contract."""

    def check_training_seeds(self, seeds: Sequence[int]) -> None:
        """Raise InputError if an agent must not be trained on one of these seeds."""
        if not seeds or set(self.contract.schedule.episode_seeds).intersection(seeds):
            raise InputError("seeds: give at least one training seed, and none of the contract's episode_seeds")

    @abstractmethod
    def world(self) -> World[Any, Any, Any] | None:
        """Return the world, or None where evidence is being verified and the world is not to be run."""

    @abstractmethod
    def brief(self) -> Any:
        """Return the part of the contract that a user's supervisor or agent is given. It holds no seed."""

    @abstractmethod
    def built_in_supervisor(self, comparator: Comparator) -> NewSupervisor:
        """Prepare one of the world's own comparators, which may mean training it."""

    def prepare(self) -> None:
        """Store whatever must be in the folder before the first decision."""

    def present(self, observation: Any, position: Position, recorded: Any = None) -> Any:
        """Return the world's observation as this arm gets it. `recorded` is the stored one, when that is checked."""
        return observation

    def stored_observation(self, observation: Any) -> Any:
        """Return an observation in the form that a decision stores."""
        return observation

    @abstractmethod
    def prompt_values(self, observation: Any, tools: Sequence[ToolSpec]) -> dict[str, str]:
        """Return the text of each placeholder, for a stored observation and the tools on offer."""

    @abstractmethod
    def fallback(self) -> ToolAction:
        """Return the action that is taken when an arm fails."""

    def stored_action(self, action: ToolAction) -> Any:
        """Return an action in the form that events store."""
        return action

    def stated(self, action: ToolAction | None) -> dict[str, Any]:
        """Return the decision's fields for what an arm stated beside its action. The action is None after a failure."""
        return {}

    def tool_action(self, stored: Any) -> ToolAction:
        """Return a stored action as a call to its tool."""
        assert isinstance(stored, ToolAction)
        return stored

    def world_action(self, action: Any, fell_back: bool) -> Any:
        """Return what `World.step` receives for a parsed action."""
        return action

    def check_decision(self, decision: Decision, place: str) -> None:
        """Raise VerificationError if a built-in comparator's choice does not follow from the contract."""

    @abstractmethod
    def run_event(self, decision: Decision, metrics: Any, state: Any, ends_episode: bool) -> Run:
        """Return the event for the step that followed a decision. `state` is the state after it."""

    def upgrade_run(self, run: Run) -> Run:
        """Return a run of an earlier format with the digests of the current one."""
        return run

    def row(self, decision: Decision, run: Run) -> RunRow:
        """Return what the analysis keeps of a decision and its run."""
        return RunRow.of(decision, run, run.metrics)

    @abstractmethod
    def header_files(self) -> dict[str, bytes]:
        """Return the world's own files that are fixed before the first run, by name."""

    @abstractmethod
    def file_names(self, stored_as: Format) -> tuple[list[str], list[str]]:
        """Return the names of the world's header files, and those of its other files."""

    def settle_header(self, folder: Location) -> None:
        """Write the world's header files, or make sure that those of an interrupted run are for the same world."""
        for name, content in self.header_files().items():
            if not (folder / name).exists():
                (folder / name).write(content)
            elif (folder / name).read() != content:
                raise other_campaign(folder, name)

    @abstractmethod
    def attach(self, folder: Location, stored_as: Format = CURRENT) -> None:
        """Read the world's header files, and use this folder from now on."""

    def write_files(self, rows: Sequence[RunRow]) -> None:
        """Write the world's own files of a campaign that is finishing."""

    def check_files(self, rows: Sequence[RunRow]) -> None:
        """Raise VerificationError if the world's own files disagree with the runs."""

    def summarise(self, arms: Arms, comparators: Arms | None = None) -> Summary:
        """Rank arms. `comparators` is given when the arms are the models of several campaigns."""
        return summarise(self.contract, arms)

    def run_costs(self, rows: Sequence[RunRow]) -> list[float]:
        """Return the cost of each of one arm's runs, by which a model is compared with its controls.

        Lower is better.
        """
        objective = self.contract.objective
        return [objective.sign * row.metrics[objective.metric] for row in rows]

    def further_tables(self) -> dict[str, Iterable[dict[str, Any]]]:
        """Return the rows of the world's own tables for analysis, by the table's name."""
        return {}

    def examples(self, evidence: "Evidence") -> Iterable[Example]:
        """Return examples for fine-tuning, if the world knows the right actions."""
        return ()

    def unpaired(self, other: "WorldAdapter[Any]") -> str | None:
        """Return why another campaign on the same contract did not meet the same world, or None if it did."""
        return None

    def parse_action(self, decision: Decision, tools: Sequence[Tool]) -> Any:
        """Return a decision's effective action as `World.step` takes it. Raise CallError if it is not legal."""
        action = self.tool_action(decision.effective_action)
        parsed = find_tool(tools, action.tool, is_action=True).parse(action.arguments)
        return self.world_action(parsed, decision.fell_back)


AdapterFor: TypeAlias = Callable[[Any], WorldAdapter[Any]]
"""Returns the adapter for a contract's JSON data. It raises ValidationError, and imports no user's code."""
