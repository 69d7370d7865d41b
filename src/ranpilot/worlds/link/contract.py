"""The contract of a campaign on the link."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ranpilot.campaign.contract import Contract, Name, require_distinct
from ranpilot.campaign.objective import Constraint, Goal, Objective
from ranpilot.errors import suggest
from ranpilot.link.outcomes import Action
from ranpilot.link.policies import POLICIES
from ranpilot.link.settings import LinkSettings, PowerBudget
from ranpilot.plugins import IMPORT_PATH
from ranpilot.records import Record
from ranpilot.worlds.link.guide import PowerGuide
from ranpilot.worlds.link.notices.wordings import NoticeSettings

MAX_RUNS_WITH_NOTICES = 64
IDEAL_READER, LITERAL_READER = REFERENCES = "ideal_reader", "literal_reader"
"""These comparators are told each announced shift, so they are not ranked."""
KNOW_WHAT_IS_HIDDEN = ("best_constant", *REFERENCES)
OUTAGE_BLER = 0.7
"""A run whose predicted BLER is over this is an outage. Its `charged_power` is the contract's largest budget."""
Metric = Literal[
    "power_budget",
    "predicted_bler",
    "expected_goodput_bps_hz",
    "p5_goodput_bps_hz",
    "mean_capacity_bps_hz",
    "estimated_bler",
    "charged_power",
]
METRICS: tuple[str, ...] = get_args(Metric)


class LinkObjective(Objective):
    """An objective on the link's metrics. It always has a constraint and a tie-break."""

    constraint: Constraint
    tie_break: Goal

    @model_validator(mode="after")
    def _metrics_exist(self) -> Self:
        for place, measure in zip(("", "constraint.", "tie_break."), self.measures, strict=True):
            if measure.metric not in METRICS:
                raise ValueError(
                    f"{place}metric: unknown metric {measure.metric!r}; {suggest(measure.metric, METRICS)}"
                )
            if measure.aggregation == "total":
                raise ValueError(f"{place}aggregation: the link takes mean, max or min")
        if self.constraint.threshold < 0:
            raise ValueError("constraint.threshold: none of the link's metrics is negative")
        return self

    def describe(self) -> str:
        outages = (
            f" A run's charged_power is its power_budget, unless its predicted_bler is over {OUTAGE_BLER:g}. That is "
            "an outage, and is charged the largest budget, so giving up on a run never saves anything."
        )
        return super().describe() + outages * any(measure.metric == "charged_power" for measure in self.measures)


class Actions(Record):
    """The policies and the power budgets that a supervisor may combine."""

    policies: list[Name] = Field(min_length=1, max_length=32)
    power_budgets: list[PowerBudget] = Field(min_length=1, max_length=32)
    custom_policies: dict[Name, Annotated[str, Field(pattern=IMPORT_PATH)]] = Field(default_factory=dict)
    """The `module:function` of each of the user's own policies, by its name in `policies`."""

    @model_validator(mode="after")
    def _policies_exist(self) -> Self:
        require_distinct(self.policies, "policies")
        require_distinct(self.power_budgets, "power_budgets")
        for name in self.custom_policies:
            if name in POLICIES or name not in self.policies:
                raise ValueError(f"custom_policies.{name}: needs a name of its own that is also listed in policies")
        known = [*POLICIES, *self.custom_policies]
        for name in self.policies:
            if name not in known:
                raise ValueError(f"policies: unknown policy {name!r}; {suggest(name, known)}")
        return self

    def grid(self) -> list[Action]:
        """Return every allowed action."""
        return [Action(policy=policy, power_budget=budget) for policy in self.policies for budget in self.power_budgets]

    def require(self, action: Action, place: str) -> None:
        """Raise ValueError, with `place` before the field's name, unless the action is allowed."""
        if action.policy not in self.policies:
            fix = suggest(action.policy, self.policies)
            raise ValueError(f"{place}policy: {action.policy!r} is not in actions.policies; {fix}")
        if action.power_budget not in self.power_budgets:
            raise ValueError(
                f"{place}power_budget: {action.power_budget:g} is off the grid; use one of {self.power_budgets}"
            )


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
    """What varies from run to run."""

    public: PublicContexts = PublicContexts()
    hidden: HiddenContexts = HiddenContexts()
    notices: NoticeSettings | None = None
    """The settings for shifts of the path gain that are announced only in text."""


class LinkContract(Contract):
    """The terms of a campaign on the link."""

    world: Literal["link"] = "link"
    link: LinkSettings = LinkSettings()
    contexts: Contexts = Contexts()
    objective: LinkObjective
    actions: Actions
    observation: ObservationSettings = ObservationSettings()
    fallback: Action
    guide: PowerGuide | None = None
    """A rule for choosing the budget, which fills the prompt's `{{guide}}`."""
    advisor: Name | None = None
    """The name of a comparator whose proposals go into the model's observation."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        self.actions.require(self.fallback, "fallback.")
        advisors = [item.name for item in self.comparators if item.supervisor not in KNOW_WHAT_IS_HIDDEN]
        if self.advisor and self.advisor not in advisors:
            raise ValueError(
                f"advisor: must be a comparator that knows nothing hidden; {suggest(self.advisor, advisors)}"
            )
        if self.contexts.notices and self.schedule.decisions > MAX_RUNS_WITH_NOTICES:
            raise ValueError(f"schedule.decisions: at most {MAX_RUNS_WITH_NOTICES} with notices, which pile up")
        if self.uses_decoder:
            self.link.require_a_code("link.")
        return self

    @property
    def uses_decoder(self) -> bool:
        """Whether the objective needs the BLER that is calibrated against the 5G decoder."""
        return any(measure.metric == "estimated_bler" for measure in self.objective.measures)

    @property
    def outage_charge(self) -> float | None:
        """The `charged_power` of an outage, or None if the objective does not use that metric."""
        is_used = any(measure.metric == "charged_power" for measure in self.objective.measures)
        return max(self.actions.power_budgets) if is_used else None

    @property
    def asks_for_shift(self) -> bool:
        """Whether the model must state the shift that it expects."""
        return bool(self.contexts.notices and self.contexts.notices.ask_for_shift)

    def for_training(self, seeds: list[int]) -> "LinkContract":
        """Return the same world on other seeds, with the notices in their training wordings and no comparators."""
        notices = self.contexts.notices
        contexts = self.contexts.replace(
            notices=notices and notices.replace(wordings=notices.training_wordings, ask_for_shift=False)
        )
        schedule = self.schedule.replace(episode_seeds=seeds)
        return self.replace(schedule=schedule, contexts=contexts, comparators=[], advisor=None)
