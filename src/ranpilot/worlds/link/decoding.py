"""The decoder's check of the actions that were chosen, in a campaign on `estimated_bler`."""

from collections.abc import Sequence

from ranpilot.campaign.analysis.intervals import Interval, binomial_interval
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.errors import VerificationError
from ranpilot.link.outcomes import Action, Decoded
from ranpilot.records import Record
from ranpilot.worlds.link.contract import LinkContract

CODEWORDS_AN_ARM, LEAST_CODEWORDS_A_RUN = 4096, 64


def codewords_a_run(contract: LinkContract) -> int:
    """Return how many codewords are decoded for each run."""
    return max(CODEWORDS_AN_ARM // (contract.episodes * contract.schedule.decisions), LEAST_CODEWORDS_A_RUN)


def chosen_actions(contract: LinkContract, rows: Sequence[RunRow]) -> list[list[Action]]:
    """Return, for each slot, the actions that any arm took there, in the order of the contract's grid."""
    taken, grid = {(row.episode, row.decision, row.action) for row in rows}, contract.actions.grid()
    slots = sorted({(episode, decision) for episode, decision, _ in taken})
    return [[action for action in grid if (*slot, action) in taken] for slot in slots]


class DecodedRuns(Record):
    slots: list[list[Decoded]]
    """The decoder's errors for each action, in the order of `chosen_actions`."""

    def of_arm(self, rows: Sequence[RunRow]) -> Interval:
        """Return the measured BLER of one arm's runs."""
        own = [item for row, found in zip(rows, self.slots, strict=True) for item in found if item.action == row.action]
        return binomial_interval(sum(item.errors for item in own), sum(item.codewords for item in own))

    def check(self, contract: LinkContract, rows: Sequence[RunRow], place: str) -> None:
        """Raise VerificationError unless these are results for the actions that were chosen."""
        if [[item.action for item in slot] for slot in self.slots] != chosen_actions(contract, rows):
            raise VerificationError(place, "slots: are not the actions that were chosen")
        count = codewords_a_run(contract)
        if not all(0 <= item.errors <= item.codewords == count for slot in self.slots for item in slot):
            raise VerificationError(place, f"slots: each must count the errors in {count} codewords")
