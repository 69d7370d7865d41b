"""All drives' diagnoses together with the one plan for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.diagnosis.diagnosed import Diagnosed, Result
from ranpilot.diagnosis.findings import Change, Diagnosis, Problem
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.errors import InputError
from ranpilot.twin.change_file import Wish, resolve
from ranpilot.twin.records import Plan, PredictedChange
from ranpilot.twin.route import Driven, Route, pool
from ranpilot.twin.support import obstacle, unlisted_cells

if TYPE_CHECKING:
    from ranpilot.twin.predict import BeforeAndAfter

HANDOVER_CAUSES = ("late_handover", "ping_pong", "better_neighbor")
CAUSES_OUTSIDE_THE_TWIN = (
    "missing_neighbor",
    "early_interfreq_handover",
    "pdcch",
    "server",
    "congestion",
    "dead_connection",
    "outage",
    "uplink_interference",
    "high_bler",
    "low_rank",
)
"""No antenna mends these, so the planner must not see their samples."""
MAX_MOBILE_CELLS, SAMPLES_A_SPOT = 8, 30


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    settings: DiagnosisSettings
    plan: Plan
    picture: "BeforeAndAfter | None" = None
    is_whatif: bool = False

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [result.diagnosis for result in self.results]

    @property
    def read(self) -> list[Diagnosed]:
        return [result for result in self.results if isinstance(result, Diagnosed)]


def problem_name(diagnosis: Diagnosis, problem: Problem) -> str:
    return f"{diagnosis.drive} #{problem.rank}"


def as_change(item: PredictedChange) -> Change:
    return Change(
        cell=item.cell, parameter=item.parameter, present=item.present, proposed=item.proposed, step=item.step
    )


def _driven(item: Diagnosed) -> Driven:
    is_usable = np.ones(len(item.test.drive), dtype=bool)
    for problem in item.diagnosis.problems:
        is_usable[item.rows(problem)] &= problem.primary_cause not in CAUSES_OUTSIDE_THE_TWIN
    is_full_buffer = np.isfinite(item.judged_mbps) & (item.diagnosis.traffic == "full_buffer")
    return Driven(item.diagnosis.drive, item.test, is_usable, is_full_buffer)


def _route(results: Sequence[Diagnosed]) -> Route | None:
    drives = [_driven(item) for item in results if item.test.listed_cells]
    return pool(drives) if drives else None


def _spots(results: Sequence[Diagnosed]) -> dict[str, Floats]:
    spots = {}
    for result in results:
        for problem in result.diagnosis.problems:
            if problem.primary_cause in CAUSES_OUTSIDE_THE_TWIN:
                continue
            rows = result.rows(problem)
            spots[problem_name(result.diagnosis, problem)] = result.places(rows[:: 1 + len(rows) // SAMPLES_A_SPOT])
    return spots


def _handing_over_badly(results: Sequence[Diagnosed]) -> list[str]:
    """The cells with the longest problems of that kind."""
    problems = sorted((p for result in results for p in result.diagnosis.problems), key=lambda p: -p.samples)
    cells = (found.cell for p in problems for found in p.causes if found.cause in HANDOVER_CAUSES and found.cell)
    return list(dict.fromkeys(cells))[:MAX_MOBILE_CELLS]


def _with_planned_changes(result: Result, plan: Plan) -> Result:
    """Each problem's changes gain those of the plan that mend it."""
    mending = [(set(item.mends), as_change(item)) for item in plan.changes]
    problems = []
    for problem in result.diagnosis.problems:
        planned = [change for mends, change in mending if problem_name(result.diagnosis, problem) in mends]
        if planned:
            first = problem.causes[0].replace(changes=[*problem.changes, *planned])
            problem = problem.replace(causes=[first, *problem.causes[1:]])
        problems.append(problem)
    return replace(result, diagnosis=result.diagnosis.replace(problems=problems))


def _cannot_predict(needs: str, route: Route | None = None) -> Plan:
    summary = f"No change to a tilt, azimuth, power or A3 offset can be predicted: that needs {needs}."
    return Plan(verdict="cannot predict", summary=summary, audit=list(unlisted_cells(route)) if route else [])


def conclude(
    results: Sequence[Result],
    settings: DiagnosisSettings,
    wishes: list[Wish] | None = None,
    *,
    one_network: bool = True,
) -> Outcome:
    """With `wishes`, the plan is the engineer's own list, and otherwise the planner's."""
    read = [result for result in results if isinstance(result, Diagnosed)]
    route = _route(read) if one_network else None
    needs = "a cell table" if one_network else "drives through one network, which scenarios are not"
    if route is None:
        if wishes is not None:
            raise InputError(f"whatif needs {needs}; give one with --cells")
        return Outcome(list(results), settings, _cannot_predict(needs))
    moves, outside = resolve(wishes or [], route, settings)
    if lacking := obstacle(route):
        return Outcome(list(results), settings, _cannot_predict(lacking, route), is_whatif=wishes is not None)

    from ranpilot.twin.network import Network  # SciPy takes a third of a second to import

    network, spots = Network(route, settings), _spots(read)
    plan, picture = network.plan(spots, _handing_over_badly(read)) if wishes is None else network.predict(moves, spots)
    plan = plan.replace(audit=[*plan.audit, *unlisted_cells(route)], not_predicted=outside)
    return Outcome([_with_planned_changes(item, plan) for item in results], settings, plan, picture, wishes is not None)
