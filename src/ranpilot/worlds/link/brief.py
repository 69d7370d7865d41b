"""The part of a contract that supervisors may know."""

from ranpilot.link.outcomes import Action
from ranpilot.records import Record
from ranpilot.worlds.link.contract import LinkContract, LinkObjective
from ranpilot.worlds.link.slots import PublicContext, public_contexts


class Brief(Record):
    """The objective and the allowed actions, without the seeds or the hidden conditions."""

    objective: LinkObjective
    policies: list[str]
    power_budgets: list[float]
    fallback: Action
    decisions: int
    rate_bps_hz: float
    contexts: list[PublicContext]
    """Every public context that a run can have."""
    handbook: str = ""
    """The text that is needed to read the notices, if the contract has any."""
    guide: str = ""
    """The contract's rule for choosing a budget, in words, if it has one."""

    @classmethod
    def of(cls, contract: LinkContract) -> "Brief":
        return cls(
            objective=contract.objective,
            policies=list(contract.actions.policies),
            power_budgets=list(contract.actions.power_budgets),
            fallback=contract.fallback,
            decisions=contract.schedule.decisions,
            rate_bps_hz=contract.link.rate_bps_hz,
            contexts=public_contexts(contract),
            handbook=notices.handbook() if (notices := contract.contexts.notices) else "",
            guide=contract.guide.describe(contract.actions.power_budgets) if contract.guide else "",
        )

    def allows(self, action: Action) -> bool:
        return action.policy in self.policies and action.power_budget in self.power_budgets
