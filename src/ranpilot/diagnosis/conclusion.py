"""All drives' diagnoses together with the one plan for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ranpilot.arrays import median
from ranpilot.diagnosis.diagnosed import Diagnosed, Result
from ranpilot.diagnosis.findings import Change, Diagnosis, Problem, known
from ranpilot.diagnosis.rules.changes import MOVE_LOAD_TO, collect
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.change_rows import SETTINGS, ChangeRows
from ranpilot.errors import InputError
from ranpilot.twin.records import AuditFinding, Plan, PredictedChange, ProblemOutlook
from ranpilot.twin.route import Driven, Route, pool
from ranpilot.twin.support import obstacle, unlisted_cells

if TYPE_CHECKING:
    from ranpilot.twin.model import Twin
    from ranpilot.twin.moves import Move
    from ranpilot.twin.planner import Planner
    from ranpilot.twin.predict import BeforeAndAfter

HANDOVER_CAUSES = ("late_handover", "ping_pong", "better_neighbor")
CAUSES_OUTSIDE_THE_TWIN = (
    "missing_neighbor",
    "early_interfreq_handover",
    "pdcch",
    "server",
    "dead_connection",
    "outage",
    "uplink_interference",
    "high_bler",
    "low_rank",
)
"""No antenna fixes these, so the twin does not use their throughput."""
SAMPLES_A_PROBLEM = 30
NEW_SITE = "add a site, as no change within the limits closes this hole"


@dataclass(frozen=True)
class Conclusion:
    """The diagnoses and the plan."""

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
    """Return the name by which a plan and the tables refer to a problem."""
    return f"{diagnosis.drive} #{problem.rank}"


def as_change(item: PredictedChange) -> Change:
    """Return a planned change without its prediction."""
    return Change(
        cell=item.cell, parameter=item.parameter, present=item.present, proposed=item.proposed, step=item.step
    )


def site_check(found: AuditFinding, cell: str) -> Change:
    """Return the change that asks for an audit finding to be checked at one of its cells."""
    return Change(cell=cell, parameter="site_check", present=None, proposed=found.remedy)


def _or_the_repair(change: Change, audit: Sequence[AuditFinding]) -> Change:
    """Return a rule's change, or else the repair if the change would relieve or load a sector with crossed feeders.

    The repair gives those sectors other users and other neighbours, so advice on their load would no longer hold.
    """
    if change.parameter not in ("load_balancing", "capacity"):
        return change
    crossed = [(found, cell) for found in audit if found.finding == "crossed_feeders" for cell in found.cells]
    for found, cell in crossed:
        if change.cell == cell or change.proposed == MOVE_LOAD_TO + cell:
            return site_check(found, cell)
    return change


def _driven(item: Diagnosed, *, is_earlier: bool = False) -> Driven:
    diagnosis = item.diagnosis
    is_usable = np.isfinite(item.judged_mbps) & (diagnosis.traffic == "full_buffer")
    for problem in diagnosis.problems:
        is_usable[item.rows(problem)] &= problem.primary_cause not in CAUSES_OUTSIDE_THE_TWIN
    mbps, target = (np.where(is_usable, values, np.nan) for values in (item.judged_mbps, item.target_mbps))
    return Driven(diagnosis.drive, item.test, mbps, target, diagnosis.cap_mbps, is_earlier)


def route_of(results: Sequence[Diagnosed]) -> Route | None:
    """Return the drives that have a cell table as one route, with the earlier drives that they repeat."""
    drives = [_driven(item) for item in results if item.test.listed_cells]
    earlier = {item.earlier.diagnosis.drive: item.earlier for item in results if item.earlier}
    past = [_driven(item, is_earlier=True) for item in earlier.values() if item.test.listed_cells]
    return pool([*drives, *past]) if drives else None


def _problems_of_today(results: Sequence[Diagnosed], route: Route) -> Iterator[tuple[Diagnosed, Problem]]:
    for result in results:
        for problem in result.diagnosis.problems * (result.diagnosis.drive in route.today.drives):
            if problem.primary_cause not in CAUSES_OUTSIDE_THE_TWIN and problem.kind != "uplink":
                yield result, problem


def planner_of(results: Sequence[Diagnosed], twin: "Twin", settings: DiagnosisSettings) -> "Planner":
    """Return a planner that aims at these drives' problems."""
    from ranpilot.twin.planner import Planner
    from ranpilot.twin.problems import ListedProblem

    problems = [
        ListedProblem(
            problem_name(result.diagnosis, problem),
            result.places((rows := result.rows(problem))[:: 1 + len(rows) // SAMPLES_A_PROBLEM]),
            known(median(result.judged_mbps[rows]), 2) if problem.threshold_mbps else None,
            problem.threshold_mbps,
            problem.rsrp_dbm,
            problem.sinr_db,
        )
        for result, problem in _problems_of_today(results, twin.route)
    ]
    return Planner(twin, settings, problems)


def _moves(route: Route, settings: DiagnosisSettings, listed: ChangeRows) -> "list[Move]":
    from ranpilot.twin.equipment import Equipment
    from ranpilot.twin.own_list import moves_of

    return moves_of(Equipment(route, settings), listed.rows)


def handing_over_badly(results: Sequence[Diagnosed]) -> list[str]:
    """Return the cells that have handover problems, with the longest problems first."""
    problems = sorted((p for result in results for p in result.diagnosis.problems), key=lambda p: -p.samples)
    cells = (found.cell for p in problems for found in p.causes if found.cause in HANDOVER_CAUSES and found.cell)
    return list(dict.fromkeys(cells))


def _with_the_plan(result: Result, plan: Plan, outlooks: Mapping[str, ProblemOutlook], lacking: str | None) -> Result:
    """Return a result in which each problem also lists the planned changes that help it, or else what it needs."""
    problems = []
    for problem in result.diagnosis.problems:
        name, first = problem_name(result.diagnosis, problem), problem.causes[0]
        changes = [
            *(_or_the_repair(change, plan.audit) for change in first.changes),
            *(as_change(item).replace(why=item.reasons[name]) for item in plan.changes if name in item.reasons),
        ]
        if name in outlooks and outlooks[name].needs_a_site:
            changes.append(Change(cell=None, parameter="coverage", present=None, proposed=NEW_SITE))
        changes = changes or [
            collect(lacking or "a repeat drive, to see which problems remain for the next round of changes")
        ]
        causes = [first.replace(changes=changes), *problem.causes[1:]]
        problems.append(problem.replace(causes=causes, outlook=outlooks[name].why if name in outlooks else None))
    return replace(result, diagnosis=result.diagnosis.replace(problems=problems))


def cannot_predict(needs: str) -> Plan:
    """Return the plan that says what a prediction needs."""
    summary = f"No change to a tilt, azimuth, power or A3 offset can be predicted: that needs {needs}."
    return Plan(verdict="cannot predict", summary=summary)


def conclude(
    results: Sequence[Result],
    settings: DiagnosisSettings,
    own_list: ChangeRows | None = None,
    *,
    one_network: bool = True,
) -> Conclusion:
    """Return the results with the prediction for the engineer's own list, or else with the planner's plan."""
    read, is_whatif = [result for result in results if isinstance(result, Diagnosed)], own_list is not None
    route = route_of(read) if one_network else None
    needs = "a cell table" if one_network else "drives through one network, which scenarios are not"
    if route is None and (is_whatif or settings.without or settings.crowds):
        asked = "whatif" if is_whatif else "planning for an outage or a crowd"
        raise InputError(f"{asked} needs {needs}; give one with --cells")
    lacking, listed = obstacle(route) if route else needs, own_list or ChangeRows([], [])
    moves = _moves(route, settings, listed) if route and is_whatif else []
    plan, picture = cannot_predict(lacking or ""), None
    if route and not lacking:
        from ranpilot.twin.model import Twin  # SciPy takes a third of a second to import.

        planner = planner_of(read, Twin(route, settings.crowds), settings)
        plan, picture = planner.predict(moves) if is_whatif else planner.plan(handing_over_badly(read))
    others = [*(row.describe() for row in listed.rows if row.parameter not in SETTINGS), *listed.unread]
    plan = plan.replace(audit=[*plan.audit, *(unlisted_cells(route) if route else ())], not_predicted=others)
    # An engineer's list is only a question, so its changes are not added to what each problem says to do.
    if one_network and not is_whatif:
        outlooks = {item.problem: item for item in plan.problems}
        results = [_with_the_plan(item, plan, outlooks, lacking) for item in results]
    return Conclusion(list(results), settings, plan, picture, is_whatif)
