"""Comparators by name. To add one, write a `Recipe` and list it in `SUPERVISORS`."""

from pydantic import ValidationError

from ranpilot.campaign.contract import Comparator
from ranpilot.campaign.evidence.folder import CONTRACT
from ranpilot.campaign.supervisors import check_supervisor
from ranpilot.errors import InputError, VerificationError, suggest
from ranpilot.records import explain
from ranpilot.worlds.link.brief import Brief
from ranpilot.worlds.link.contract import IDEAL_READER, LITERAL_READER, LinkContract
from ranpilot.worlds.link.supervisors.adaptive import OuterLoop
from ranpilot.worlds.link.supervisors.base import Recipe
from ranpilot.worlds.link.supervisors.learned import Learned
from ranpilot.worlds.link.supervisors.readers import IdealReader, Keywords, LiteralReader, Regex
from ranpilot.worlds.link.supervisors.simple import BestConstant, Static, ThresholdRule

SUPERVISORS: dict[str, type[Recipe]] = {
    "static": Static,
    "rule": ThresholdRule,
    "best_constant": BestConstant,
    "outer_loop": OuterLoop,
    "lightgbm": Learned,
    "keywords": Keywords,
    "regex": Regex,
    IDEAL_READER: IdealReader,
    LITERAL_READER: LiteralReader,
}


def recipe(comparator: Comparator) -> Recipe:
    """Return a built-in comparator with its parameters."""
    return SUPERVISORS[comparator.supervisor].model_validate(comparator.params)


def check_comparators(contract: LinkContract, source: str) -> None:
    """Raise InputError unless each comparator exists and its parameters fit the contract."""
    for index, comparator in enumerate(contract.comparators):
        place = f"{source}: comparators.{index}"
        if comparator.is_custom:
            check_supervisor(comparator.supervisor, Brief.of(contract), comparator.params, f"{place}.supervisor")
        elif comparator.supervisor not in SUPERVISORS:
            fix = suggest(comparator.supervisor, SUPERVISORS)
            raise InputError(f"{place}.supervisor: unknown supervisor {comparator.supervisor!r}; {fix}")
        else:
            try:
                recipe(comparator).check(contract)
            except ValueError as error:
                problem = explain(error) if isinstance(error, ValidationError) else error
                raise InputError(f"{place}.params.{problem}") from None


def training_contracts(contract: LinkContract) -> list[LinkContract]:
    """Return the contracts whose slots the comparators are trained on."""
    wanted = (recipe(comparator).training(contract) for comparator in contract.comparators if not comparator.is_custom)
    return [training for training in wanted if training]


def verifiable_supervisors(contract: LinkContract) -> dict[str, Recipe]:
    """Return the comparators whose every action `verify` works out again, by name."""
    try:
        return {item.name: recipe(item) for item in contract.comparators if item.supervisor in ("static", "rule")}
    except ValidationError as error:
        raise VerificationError(CONTRACT, f"comparators: {explain(error)}") from None
