"""The five tools, over the same diagnosis and twin that `ranpilot diagnose` uses."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from ranpilot.diagnosis.conclusion import handing_over_badly, planner_of, problem_name, route_of
from ranpilot.diagnosis.diagnosed import Diagnosed, Result
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.change_rows import ChangeRow
from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.toolbox.answers import Prediction, Problems, Rows, anonymous, count_pages, short
from ranpilot.toolbox.arguments import CellsQuery, CountersQuery, PlanQuery, ProblemsQuery, Situation, WhatifQuery
from ranpilot.toolbox.handovers import missed_handovers
from ranpilot.toolbox.inventory import Inventory, Listing
from ranpilot.twin.model import Twin
from ranpilot.twin.own_list import moves_of
from ranpilot.twin.planner import Planner
from ranpilot.twin.records import Crowd, Plan
from ranpilot.twin.route import Route
from ranpilot.twin.support import obstacle, unlisted_cells

STRETCHES_A_PAGE, FINDINGS_A_PAGE, QUESTIONS = 4, 5, 3
MAX_MESSAGE_CHARACTERS = 600


class Toolbox:
    """Answers questions about one network. It only reads, and it opens no file.

    Args:
        results: The network's diagnosed drives, of which there may be none.
        settings: The limits on changes. A query's own locks are added to them.
        inventory: The cells and their counters. By default they are those that came with the drives.
    """

    def __init__(
        self, results: Sequence[Result], settings: DiagnosisSettings, inventory: Inventory | None = None
    ) -> None:
        self._results, self._settings = results, settings
        self._read = [item for item in results if isinstance(item, Diagnosed)]
        self._inventory = inventory or Inventory(
            [Listing(item.test.cells, item.test.listed_cells, item.test.traffic) for item in self._read]
        )
        self._twin = lru_cache(maxsize=2)(self._fit_twin)

    def answer(self, tool: str, query: Record) -> Record:
        """Call one of `QUERIES`. Raise ValueError with a message that tells a model how to correct its call."""
        try:
            found: Record = getattr(self, tool)(query)
        except (InputError, ValueError) as error:
            raise ValueError(short(str(error), MAX_MESSAGE_CHARACTERS)) from None
        return found

    def cells(self, query: CellsQuery) -> Rows:
        """Return a page of the cell table."""
        return self._inventory.cells(query)

    def counters(self, query: CountersQuery) -> Rows:
        """Return a page of the counters."""
        return self._inventory.counters(query)

    @cached_property
    def _route(self) -> Route | None:
        if not self._results:
            raise ValueError("there is no drive test yet; call `drive` first")
        return route_of(self._read)

    @cached_property
    def _lacking(self) -> str | None:
        """What a prediction needs and the drives do not have."""
        return obstacle(self._route) if self._route else "a cell table"

    def _fit_twin(self, crowds: tuple[Crowd, ...]) -> Twin:
        if self._lacking or not self._route:
            raise ValueError(f"nothing can be predicted from these drives, since that needs {self._lacking}")
        return Twin(self._route, crowds)

    def _summary(self, count: int) -> str:
        errors = [item.diagnosis.error for item in self._results if item.diagnosis.error]
        questions = dict.fromkeys(text for item in self._read for text in item.diagnosis.questions)
        parts = [f"Drives read: {len(self._read)}. Poor stretches: {count}."]
        parts += [f"Drives that could not be read: {len(errors)}."] * bool(errors)
        parts += [f"The wiring was not checked, since that needs {self._lacking}."] * bool(self._lacking)
        return " ".join([*parts, *(f"Ask the user: {short(anonymous(text))}" for text in list(questions)[:QUESTIONS])])

    def problems(self, query: ProblemsQuery) -> Problems:
        """Return a page of the wiring faults, the missed handovers and the poor stretches."""
        findings = [] if self._lacking else self._twin(()).audit.findings
        findings = [*findings, *(unlisted_cells(self._route) if self._route else ())]
        faults = [{"finding": item.finding, "cells": " ".join(item.cells), "why": item.why} for item in findings]
        wanted = set(self._inventory.named(query.cell, "cell")["cell"]) if query.cell else None
        problems = [(item.diagnosis, problem) for item in self._read for problem in item.diagnosis.problems]
        stretches = [
            {
                "name": anonymous(problem_name(diagnosis, problem)),
                "longitude": problem.longitude and round(problem.longitude, 5),
                "latitude": problem.latitude and round(problem.latitude, 5),
                "seconds": round(problem.end_s - problem.start_s),
                "throughput_mbps": problem.throughput_mbps and round(problem.throughput_mbps, 1),
                "rsrp_dbm": problem.rsrp_dbm,
                "sinr_db": problem.sinr_db,
                "cause": problem.primary_cause,
                "cell": problem.causes[0].cell or problem.serving_cell,
                "why": problem.causes[0].why,
            }
            for diagnosis, problem in sorted(problems, key=lambda pair: -pair[1].lost_megabits)
            if wanted is None or wanted & {problem.serving_cell, problem.causes[0].cell}
        ]
        tables: list[tuple[Sequence[Mapping[str, object]], int]] = [
            (faults, FINDINGS_A_PAGE),
            (missed_handovers([item.test for item in self._read]), FINDINGS_A_PAGE),
            (stretches, STRETCHES_A_PAGE),
        ]
        pages = count_pages(query.page, *((len(rows), size) for rows, size in tables))
        wiring, missed, poor = (
            Rows.of(rows[(query.page - 1) * size :][:size], query.page, pages) for rows, size in tables
        )
        summary = self._summary(len(stretches))
        return Problems(summary=summary, wiring_faults=wiring, missed_handovers=missed, stretches=poor)

    def _planner(self, situation: Situation, **limits: object) -> Planner:
        crowds = [situation.crowd] if situation.crowd else []
        settings = self._settings.replace(without=situation.without, crowds=crowds, **limits)
        return planner_of(self._read, self._twin(tuple(crowds)), settings)

    def _predict(self, situation: Situation, rows: Sequence[ChangeRow]) -> Plan:
        planner = self._planner(situation)
        return planner.predict(moves_of(planner.equipment, rows))[0]

    def whatif(self, query: WhatifQuery) -> Prediction:
        """Return the predicted effect of some changes, or with none that of an outage or a crowd alone."""
        if not (query.changes or query.without or query.crowd):
            raise ValueError('give `changes`, such as [{"cell": NAME, "parameter": "tilt_deg", "value": 6}]')
        rows = [
            ChangeRow(f"changes.{number}", item.cell, item.parameter, repr(item.value))
            for number, item in enumerate(query.changes)
        ]
        return _prediction(self._predict(query, rows))

    def plan(self, query: PlanQuery) -> Prediction:
        """Return the planner's changes with their predicted effect."""
        planner = self._planner(
            query,
            locked=[*self._settings.locked, *query.locked],
            power_capped=[*self._settings.power_capped, *query.power_capped],
            tower_visits=self._settings.tower_visits and query.tower_visits,
            parameters=query.parameters or self._settings.parameters,
            max_changes=query.max_changes,
        )
        plan, usual = planner.plan(handing_over_badly(self._read))[0], None
        if plan.changes and (query.without or query.crowd):
            usual = self._predict(
                Situation(), [ChangeRow("plan", c.cell, c.parameter, repr(c.proposed)) for c in plan.changes]
            )
        return _prediction(plan, usual)


def _prediction(plan: Plan, usual: Plan | None = None) -> Prediction:
    """Return a plan in short. `usual` is the prediction for the same changes with no outage and no crowd."""
    anyway = {(item.cell, item.parameter): item.subscribers_gain_pct or 0 for item in (usual.changes if usual else ())}
    changes = [
        {
            "cell": item.cell,
            "parameter": item.parameter,
            "present": item.present,
            "value": item.proposed,
            "subscribers_gain_pct": item.subscribers_gain_pct,
            "gain_due_to_the_event_pct": usual
            and round((item.subscribers_gain_pct or 0) - anyway[item.cell, item.parameter], 1),
            "cost": item.cost,
            "moves_with": " ".join(item.moves_with),
        }
        for item in plan.changes
    ]
    notes = [plan.situation, plan.summary if plan.verdict == "nothing to do" else None]
    notes.append("The drives contradict the cell table; see `wiring_faults` in `problems`." if plan.audit else None)
    return Prediction(
        verdict=plan.verdict,
        subscribers_gain_pct=plan.subscribers_gain_pct,
        subscribers_interval_pct=plan.subscribers_interval_pct,
        route_gain_pct=plan.predicted_gain_pct,
        no_service_change_pct=plan.no_service_change_pct,
        changes=Rows.of(changes),
        notes=[short(text, MAX_MESSAGE_CHARACTERS) for text in notes if text],
    )
