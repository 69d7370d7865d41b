"""One list of changes across drives: what the audit found, the plan, and then what the rules propose."""

from dataclasses import dataclass, field

from ranpilot.diagnosis.conclusion import Conclusion, as_change, problem_name, site_check
from ranpilot.diagnosis.findings import Change
from ranpilot.twin.records import PredictedChange


@dataclass
class ListedChange:
    """A change, with the problems that it is for."""

    change: Change
    causes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The problems, each as `drive #rank`."""
    conflicts: list[Change] = field(default_factory=list)
    """Other values that were proposed for the same parameter."""
    predicted: PredictedChange | None = None


def _key(change: Change) -> object:
    return change.cell, change.parameter, change.proposed if isinstance(change.proposed, str) else None


def change_list(conclusion: Conclusion) -> list[ListedChange]:
    """Return the list, with each parameter of a cell once.

    Where rules differ, the problem with the greater loss decides.
    """
    listed: dict[object, ListedChange] = {}
    for found in conclusion.plan.audit:
        for cell in found.cells:
            check = site_check(found, cell)
            listed[_key(check)] = ListedChange(check, [found.finding])
    listed |= {_key(as_change(item)): ListedChange(as_change(item), predicted=item) for item in conclusion.plan.changes}
    problems = [(diagnosis, problem) for diagnosis in conclusion.diagnoses for problem in diagnosis.problems]
    for diagnosis, problem in sorted(problems, key=lambda pair: -pair[1].lost_megabits):
        name, changes = problem_name(diagnosis, problem), [change.replace(why=None) for change in problem.changes]
        if conclusion.is_whatif:
            changes = [as_change(item) for item in conclusion.plan.changes if name in item.reasons]
        for change in changes:
            item = listed.setdefault(_key(change), ListedChange(change))
            item.causes += [problem.primary_cause] * (problem.primary_cause not in item.causes)
            item.problems.append(name)
            item.conflicts += [change] * (change not in [item.change, *item.conflicts])
    return sorted(listed.values(), key=lambda item: item.change.cell is None)
