"""The base class of the link's built-in supervisors."""

from abc import abstractmethod

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.records import Record
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.landscape import TableSource


class Recipe(Record):
    """A built-in supervisor's parameters, as a contract gives them."""

    def check(self, contract: LinkContract) -> None:
        """Raise ValueError, as `field: problem`, where the parameters do not fit the contract."""

    def training(self, contract: LinkContract) -> LinkContract | None:
        """Return the same contract on other seeds, if `prepare` needs those simulated."""
        return None

    @abstractmethod
    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        """Train or build the supervisor. It must not keep `tables`, which hold what is hidden from it."""
