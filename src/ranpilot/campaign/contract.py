"""The contract: everything about a campaign that the model, its provider and its prompt cannot change."""

import math
import re
from collections.abc import Hashable, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from ranpilot.agent.form import ReasoningLimits
from ranpilot.campaign.notices.wordings import NoticeSettings
from ranpilot.errors import suggest
from ranpilot.link.outcomes import Action
from ranpilot.link.policies import POLICIES
from ranpilot.link.settings import LinkSettings, PowerBudget, Seed
from ranpilot.plugins import IMPORT_PATH
from ranpilot.records import Record

AGENT = "agent"
FORMAT_VERSION = 3
MAX_EPISODES = 10_000
MAX_RUNS = 1_000_000
MAX_RUNS_WITH_NOTICES = 64
IDEAL_READER = "ideal_reader"
KNOW_WHAT_IS_HIDDEN = ("best_constant", IDEAL_READER)
Metric = Literal[
    "power_budget",
    "predicted_bler",
    "expected_goodput_bps_hz",
    "p5_goodput_bps_hz",
    "mean_capacity_bps_hz",
    "estimated_bler",
]


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ValueError("names a folder or a run, so use up to 64 letters, digits, spaces, dots and dashes")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _require_distinct(values: Iterable[Hashable], field: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{field}: {value} appears twice; remove one")
        seen.add(value)


class Measure(Record):
    metric: Annotated[Metric, _ANY_CASE]
    aggregation: Annotated[Literal["mean", "max", "min"], _ANY_CASE] = "mean"
    """Over all of an arm's runs."""

    def aggregate(self, values: list[float]) -> float:
        """Rounded to 12 places, so that equal decimal sums tie whatever their order."""
        if self.aggregation == "mean":
            return round(math.fsum(values) / len(values), 12)
        return round(max(values) if self.aggregation == "max" else min(values), 12)

    def __str__(self) -> str:
        return f"{self.aggregation} {self.metric}"


class Goal(Measure):
    direction: Annotated[Literal["minimize", "maximize"], _ANY_CASE]

    @property
    def sign(self) -> int:
        """The factor that turns the measure into a cost."""
        return 1 if self.direction == "minimize" else -1


class Constraint(Measure):
    operator: Literal["<=", ">="]
    threshold: float = Field(ge=0)

    @model_validator(mode="after")
    def _bler_is_a_fraction(self) -> Self:
        if self.metric.endswith("_bler") and self.threshold > 1:
            raise ValueError(f"threshold: a BLER is a fraction, such as 0.25 for 25% (found {self.threshold:g})")
        return self

    def is_near(self, value: float) -> bool:
        """Within half the threshold of it. At either end of the frontier, a constant action has no matched regret."""
        return abs(value - self.threshold) <= abs(self.threshold) / 2

    def excess(self, value: Any) -> Any:
        """How far a value, or an array of them, lies on the wrong side of the threshold."""
        return value - self.threshold if self.operator == "<=" else self.threshold - value


class Objective(Goal):
    constraint: Constraint
    tie_break: Goal

    def describe(self) -> str:
        constraint, tie_break = self.constraint, self.tie_break
        return (
            f"{self.direction.capitalize()} {self} over all runs, subject to {constraint} {constraint.operator} "
            f"{constraint.threshold:g}. Ties go to the {'lower' if tie_break.sign > 0 else 'higher'} {tie_break}."
        )


class Actions(Record):
    policies: list[Name] = Field(min_length=1, max_length=32)
    power_budgets: list[PowerBudget] = Field(min_length=1, max_length=32)
    custom_policies: dict[Name, Annotated[str, Field(pattern=IMPORT_PATH)]] = Field(default_factory=dict)
    """A user's own policies: a name from `policies`, and its `module:function`."""

    @model_validator(mode="after")
    def _policies_exist(self) -> Self:
        _require_distinct(self.policies, "policies")
        _require_distinct(self.power_budgets, "power_budgets")
        for name in self.custom_policies:
            if name in POLICIES or name not in self.policies:
                raise ValueError(f"custom_policies.{name}: needs a name of its own that is also listed in policies")
        known = [*POLICIES, *self.custom_policies]
        for name in self.policies:
            if name not in known:
                raise ValueError(f"policies: unknown policy {name!r}; {suggest(name, known)}")
        return self

    def grid(self) -> list[Action]:
        return [Action(policy=policy, power_budget=budget) for policy in self.policies for budget in self.power_budgets]

    def require(self, action: Action, place: str) -> None:
        if action.policy not in self.policies:
            fix = suggest(action.policy, self.policies)
            raise ValueError(f"{place}policy: {action.policy!r} is not in actions.policies; {fix}")
        if action.power_budget not in self.power_budgets:
            raise ValueError(
                f"{place}power_budget: {action.power_budget:g} is off the grid; use one of {self.power_budgets}"
            )


class Limits(ReasoningLimits):
    decision_timeout_s: float = Field(default=30.0, gt=0, le=3600)
    model_calls: Literal[1] = 1
    tool_calls: Literal[1] = 1
    output_tokens: int = Field(default=160, ge=1, le=65536)
    temperature: float = Field(default=0.0, ge=0, le=2)


class SeedRange(Record):
    first: Seed
    count: int = Field(ge=1, le=MAX_EPISODES)


class Schedule(Record):
    episode_seeds: list[Seed] = Field(min_length=1, max_length=MAX_EPISODES)
    """One an episode; `{first: N, count: M}` stands for M consecutive seeds."""
    decisions: int = Field(ge=1, le=1000)
    """Runs in an episode, with a decision before each."""

    @field_validator("episode_seeds", mode="before")
    @classmethod
    def _expand_range(cls, seeds: object) -> object:
        if isinstance(seeds, dict):
            span = SeedRange.model_validate(seeds)
            return list(range(span.first, span.first + span.count))
        return seeds

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        _require_distinct(self.episode_seeds, "episode_seeds")
        return self


class ObservationSettings(Record):
    history_window: int = Field(default=1, ge=0, le=64)
    """How many of the episode's earlier runs every supervisor sees."""


class PublicContexts(Record):
    """Values drawn for each run and shown to the supervisor. An empty list keeps the link's own setting."""

    noise_variance: list[Annotated[float, Field(ge=1e-9, le=1e6)]] = Field(default_factory=list, max_length=64)
    speed_kmh: list[Annotated[float, Field(ge=0, le=1000)]] = Field(default_factory=list, max_length=64)


class HiddenContexts(Record):
    """A path gain that follows an AR(1) process over an episode's runs and is never shown."""

    path_gain_std_db: float = Field(default=0.0, ge=0, le=20)
    path_gain_correlation: float = Field(default=0.0, ge=-1, le=1)


class Contexts(Record):
    public: PublicContexts = PublicContexts()
    hidden: HiddenContexts = HiddenContexts()
    notices: NoticeSettings | None = None
    """Shifts of the path gain that only text announces."""


class Comparator(Record):
    name: Name
    supervisor: str
    """A built-in supervisor, or a user's `module:factory`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def is_custom(self) -> bool:
        return bool(re.fullmatch(IMPORT_PATH, self.supervisor))


class Contract(Record):
    format_version: Annotated[Literal[1, 2, 3], AfterValidator(lambda version: FORMAT_VERSION)] = 3
    """Later versions only add keys that have defaults, so an older contract is read as one of the newest version."""
    name: Name
    link: LinkSettings = LinkSettings()
    contexts: Contexts = Contexts()
    objective: Objective
    actions: Actions
    observation: ObservationSettings = ObservationSettings()
    limits: Limits = Limits()
    fallback: Action
    schedule: Schedule
    comparators: list[Comparator] = Field(default_factory=list, max_length=32)
    advisor: Name | None = None
    """A comparator whose proposals go into the model's observation."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        self.actions.require(self.fallback, "fallback.")
        _require_distinct(self.arms, "comparators")
        advisors = [item.name for item in self.comparators if item.supervisor not in KNOW_WHAT_IS_HIDDEN]
        if self.advisor and self.advisor not in advisors:
            raise ValueError(
                f"advisor: must be a comparator that knows nothing hidden; {suggest(self.advisor, advisors)}"
            )
        if self.contexts.notices and self.schedule.decisions > MAX_RUNS_WITH_NOTICES:
            raise ValueError(f"schedule.decisions: at most {MAX_RUNS_WITH_NOTICES} with notices, which pile up")
        if self.uses_decoder:
            self.link.require_a_code("link.")
        if self.run_count > MAX_RUNS:
            raise ValueError(f"schedule: {self.run_count} runs exceed the limit of {MAX_RUNS}; use fewer")
        return self

    @property
    def arms(self) -> list[str]:
        return [AGENT, *(comparator.name for comparator in self.comparators)]

    @property
    def uses_decoder(self) -> bool:
        objective = self.objective
        return "estimated_bler" in (objective.metric, objective.constraint.metric, objective.tie_break.metric)

    def arm_of(self, supervisor: str) -> str | None:
        """The first comparator that runs this supervisor."""
        return next((item.name for item in self.comparators if item.supervisor == supervisor), None)

    @property
    def episodes(self) -> int:
        return len(self.schedule.episode_seeds)

    @property
    def run_count(self) -> int:
        return len(self.arms) * self.episodes * self.schedule.decisions
