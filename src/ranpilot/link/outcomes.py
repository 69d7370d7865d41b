"""The records that a simulation returns."""

from ranpilot.link.metrics import Metrics
from ranpilot.records import Record


class Action(Record):
    """The link's action: a power allocation policy and a power budget, which hold for a whole run.

    Attributes:
        policy: The name of one of the contract's policies.
        power_budget: One of the contract's budgets, as mean linear power per subcarrier.

    Example:
        >>> ranpilot.Action(policy="fixed", power_budget=0.8)
    """

    policy: str
    power_budget: float
    """Mean linear power per subcarrier."""

    def __str__(self) -> str:
        return f"{self.policy} at {self.power_budget:g}"


class CsiSummary(Record):
    """Statistics of observed CSI alone, which a supervisor may see after the run. Gains are linear."""

    oldest_symbol_index: int
    newest_symbol_index: int
    newest_nominal_time_s: float
    mean_gain: float
    p10_gain: float
    p50_gain: float
    p90_gain: float
    mean_gain_change: float
    """Mean absolute change in a tone's gain from one snapshot to the next."""


class CsiQuality(Record):
    """How close the newest observation is to the true channel. Only the evaluator sees this."""

    gain_correlation: float
    nmse: float


class ActionResult(Record):
    action: Action
    metrics: Metrics


class Calibration(Record):
    """A logistic curve from a state's mean mutual information, in bits a tone, to the decoder's BLER."""

    midpoint_bits: float
    slope: float


class Decoded(Record):
    action: Action
    errors: int
    codewords: int


class OutcomeTable(Record):
    """The metrics of one channel draw under every action. No supervisor ever sees this."""

    outcomes: list[ActionResult]
    observed_csi: CsiSummary
    csi_quality: CsiQuality
    calibration: Calibration | None = None

    def metrics(self, action: Action) -> Metrics:
        wanted = (action.policy, action.power_budget)
        return next(item.metrics for item in self.outcomes if (item.action.policy, item.action.power_budget) == wanted)
