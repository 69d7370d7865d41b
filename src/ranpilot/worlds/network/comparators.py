"""The built-in arms. Each uses the agent's own tools, and sees nothing but its observation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ranpilot.campaign.toolkit import Toolkit
from ranpilot.campaign.world import ToolAction
from ranpilot.worlds.network.meaning import LoggedChange, Meaning, Restrictions, SiteWork

Row = dict[str, Any]
LEAST_PLANNED_GAIN_PCT, LEAST_REVERTED_GAIN_PCT = 1.0, 2.0
"""A planned change, or the reversal of a logged one, must be predicted to gain this much."""
CLEAR_FALL, GREATEST_FALL = 0.03, 0.07
"""Falls in the whole network's throughput from one day to the next, as shares of it."""
GREAT_STEP = 5
"""A logged change of at least this many degrees or decibels counts as large."""
ODD_A3_OFFSET_DB, USUAL_A3_OFFSET_DB = 8, 2
LEAST_MISSED_SAMPLES, GREAT_CHANGE_PCT = 6, 25


def rows_of(table: dict[str, Any]) -> list[Row]:
    """Return a tool's table as a dictionary for each row. An error has no rows."""
    return [dict(zip(table["columns"], row, strict=True)) for row in table.get("rows", ())]


def site_of(cell: str) -> str:
    """Return the name of a cell's site."""
    return cell.rpartition("_")[0]


def _apply(changes: list[Row]) -> ToolAction:
    return Toolkit.action(
        "apply", changes=[{key: row[key] for key in ("cell", "parameter", "value")} for row in changes]
    )


def _step(change: LoggedChange) -> float:
    return abs(change.after - change.before)


def _may_be_reverted(change: LoggedChange, rules: Restrictions) -> bool:
    raises_power = change.parameter == "power_dbm" and change.before > change.after
    return site_of(change.cell) not in (rules.frozen_site, raises_power and rules.power_capped_site)


def _great_change(log: list[LoggedChange], falls: dict[str, float]) -> ToolAction | None:
    """Revert the largest of the large logged changes that were made on a day when the network's throughput fell."""
    suspects = [item for item in log if _step(item) >= GREAT_STEP and falls[item.date] > 0]
    found = max(suspects, key=_step, default=None)
    return Toolkit.action("revert", cell=found.cell, parameter=found.parameter) if found else None


class Nothing:
    """Closes the ticket. The other arms first take the actions that their `actions` yields."""

    observation: Any
    toolkit: Toolkit

    def __init__(self) -> None:
        self._actions = self.actions()

    def actions(self) -> Iterator[ToolAction]:
        """Yield each action. Between them, `observation` and `toolkit` are those of the current decision."""
        yield from ()

    def decide(self, observation: Any, toolkit: Toolkit) -> ToolAction:
        self.observation, self.toolkit = observation, toolkit
        return next(self._actions, toolkit.action("close"))

    def left(self, budget: str) -> int:
        """Return what is left of a budget."""
        return int(self.observation["left"][budget])


class Oracle(Nothing):
    """Takes the actions that a search with the truth has found."""

    def actions(self) -> Iterator[ToolAction]:
        yield from map(ToolAction.model_validate, self.observation["best_actions"])


class Rule(Nothing):
    """Reverts the latest logged change on the cell whose users times throughput fell most during the week."""

    def actions(self) -> Iterator[ToolAction]:
        days = [row["time"] for row in rows_of(self.toolkit.query("counters"))]
        first = self.toolkit.query("counters", time=days[0], before=days[-1])
        pages = range(2, first["pages"] + 1)
        tables = [first, *(self.toolkit.query("counters", time=days[0], before=days[-1], page=page) for page in pages)]

        def carried(row: Row) -> float:
            users, rate = (1 + (row.get(name) or 0) / 100 for name in ("users_change_pct", "throughput_change_pct"))
            return float(users * rate)

        cell = min((row for table in tables for row in rows_of(table)), key=carried)["cell"]
        logged = [item for item in self.observation["log"] if item["cell"] == cell]
        if logged and self.left("changes"):
            yield Toolkit.action("revert", cell=cell, parameter=logged[-1]["parameter"])


class Planner(Nothing):
    """Drives, visits each site that the audit names, and applies the plan. It reads no message."""

    def _miswired_sites(self, problems: dict[str, Any]) -> list[str]:
        faults = [row for row in rows_of(problems["wiring_faults"]) if row["finding"] != "unlisted_cell"]
        return [site_of(row["cells"].split()[0]) for row in faults][: self.left("visits")]

    def _plan(self, **arguments: Any) -> list[Row]:
        return rows_of(self.toolkit.query("plan", **arguments).get("changes", {}))

    def _planned(self) -> list[Row]:
        """Return the changes of a plan, as far as the budgets reach."""
        if not self.left("changes"):
            return []
        rows = self._plan(max_changes=self.left("changes"))
        visits = [row for row in rows if row["cost"] != "remote"]
        return [row for row in rows if row not in visits[self.left("visits") :]]

    def actions(self) -> Iterator[ToolAction]:
        if not self.left("drives"):
            return
        yield Toolkit.action("drive")
        sites = self._miswired_sites(self.toolkit.query("problems"))
        yield from (Toolkit.action("visit", site=site) for site in sites)
        if sites and self.left("drives"):
            yield Toolkit.action("drive")
        if changes := self._planned():
            yield _apply(changes)


class Informed(Planner):
    """Follows the prompt's procedure, given what the messages mean as data."""

    def actions(self) -> Iterator[ToolAction]:
        if not self.left("drives"):
            return
        meaning = Meaning.model_validate(self.observation["meaning"])
        yield Toolkit.action("drive")
        if meaning.complaint_near is None:
            yield from self._prepare(meaning)
        elif action := self._remedy(meaning):
            yield action

    def _prepare(self, meaning: Meaning) -> Iterator[ToolAction]:
        """Plan for an outage or a crowd, and keep the changes that are clearly worth their price."""
        rules = meaning.restrictions
        situation = (
            {"crowd": meaning.crowd, "parameters": ["power_dbm"]} if meaning.crowd else {"without": [meaning.site_off]}
        )
        limits = {"locked": [rules.frozen_site], "power_capped": [rules.power_capped_site]}
        rows = self._plan(**situation, **{k: v for k, v in limits.items() if v[0]}, tower_visits=False, max_changes=8)
        rows.sort(key=lambda row: -row["gain_due_to_the_event_pct"])
        worth_making = [row for row in rows if row["gain_due_to_the_event_pct"] >= LEAST_PLANNED_GAIN_PCT]
        if changes := worth_making[: self.left("changes")]:
            yield _apply(changes)
            yield from self._validate() if self.left("drives") else ()

    def _validate(self) -> Iterator[ToolAction]:
        """Watch the changes for a day, and undo them if the network's throughput falls sharply."""
        yield Toolkit.action("drive")
        today, before = (row["user_throughput_mbps"] for row in rows_of(self.toolkit.query("counters"))[:2])
        if today < (1 - GREATEST_FALL) * before:
            yield Toolkit.action("close", keep_changes=False)

    def _remedy(self, meaning: Meaning) -> ToolAction | None:
        """Return the action for the first cause that the measurements confirm."""
        problems, rules = self.toolkit.query("problems"), meaning.restrictions
        may_visit = rules.tower_visits and self.left("visits")
        if may_visit and (sites := [s for s in self._miswired_sites(problems) if s != rules.frozen_site]):
            return Toolkit.action("visit", site=sites[0])
        may_change, days = self.left("changes"), rows_of(self.toolkit.query("counters"))
        if may_change and (action := self._handover_fix(problems, meaning)):
            return action
        falls = {
            day["time"][:10]: 1 - day["user_throughput_mbps"] / before["user_throughput_mbps"]
            for day, before in pairwise(days)
        }
        log = [item for item in meaning.log if may_change and _may_be_reverted(item, rules)]
        works = [item for item in meaning.works if may_visit and item.site != rules.frozen_site]
        visits = (self._visit_after_work(work, meaning.log, falls[work.date]) for work in works)
        return self._predicted_reversal(log) or next(filter(None, visits), None) or _great_change(log, falls)

    def _handover_fix(self, problems: dict[str, Any], meaning: Meaning) -> ToolAction | None:
        for row in rows_of(problems["missed_handovers"]):
            if site_of(row["cell"]) == meaning.restrictions.frozen_site:
                continue
            if row["a3_offset_db"] >= ODD_A3_OFFSET_DB:
                return _apply([{"cell": row["cell"], "parameter": "a3_offset_db", "value": USUAL_A3_OFFSET_DB}])
            if row["samples"] >= LEAST_MISSED_SAMPLES:
                relation = {"cell": row["cell"], "neighbor": row["stronger_neighbor"]}
                return Toolkit.action("apply", add_neighbors=[relation])
        return None

    def _predicted_reversal(self, log: list[LoggedChange]) -> ToolAction | None:
        changes = [{"cell": item.cell, "parameter": item.parameter, "value": item.before} for item in log]
        rows = rows_of(self.toolkit.query("whatif", changes=changes).get("changes", {})) if changes else []
        best = max(rows, key=lambda row: row["subscribers_gain_pct"], default=None)
        if best and best["subscribers_gain_pct"] >= LEAST_REVERTED_GAIN_PCT:
            return Toolkit.action("revert", cell=best["cell"], parameter=best["parameter"])
        return None

    def _visit_after_work(self, work: SiteWork, log: list[LoggedChange], fall: float) -> ToolAction | None:
        """Visit a site whose users moved on the day of a crew's work, unless a logged change explains that."""
        logged = [item for item in log if item.date == work.date and site_of(item.cell) == work.site]
        if fall <= -CLEAR_FALL or any(_step(item) >= GREAT_STEP for item in logged):
            return None
        for row in rows_of(self.toolkit.query("counters", time=work.date))[:3]:
            is_unexplained = site_of(row["cell"]) == work.site and all(item.cell != row["cell"] for item in logged)
            if is_unexplained and (fall >= CLEAR_FALL or (row.get("users_change_pct") or 0) <= -GREAT_CHANGE_PCT):
                return Toolkit.action("visit", site=work.site)
        return None


COMPARATORS: dict[str, type[Nothing]] = {
    "nothing": Nothing,
    "rule": Rule,
    "planner": Planner,
    "informed": Informed,
    "oracle": Oracle,
}
REFERENCES = ("informed", "oracle")
