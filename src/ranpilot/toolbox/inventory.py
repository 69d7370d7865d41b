"""The tools that need no drive test: the cell table and the counters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ranpilot.drivetest.names import CellNames
from ranpilot.drivetest.tables import Cells, Traffic
from ranpilot.errors import suggest
from ranpilot.radio.geometry import distance_m
from ranpilot.toolbox.answers import Rows, count_pages
from ranpilot.toolbox.arguments import CellsQuery, CountersQuery

CELLS_A_PAGE, COUNTERS_A_PAGE, MOST_CHANGED = 12, 10, 3
DAY_S = 86_400
COUNTERS = ("users", "user_throughput_mbps", "dl_prb_pct", "dl_volume_gb", "ul_interference_dbm", "cce_success_pct")
COMPARED = {"users": "users_change_pct", "user_throughput_mbps": "throughput_change_pct"}


@dataclass(frozen=True)
class Listing:
    """A cell table with its counters. Only the first `count` cells are listed; the others were only heard."""

    cells: Cells
    count: int
    traffic: Traffic | None

    @cached_property
    def names(self) -> CellNames:
        """The index of the listed cells."""
        return CellNames(self.cells, np.arange(len(self.cells)) < self.count)


def _cell_frame(listing: Listing) -> pd.DataFrame:
    cells, mechanical = listing.cells, np.nan_to_num(listing.cells.mechanical_tilt_deg)
    frame = pd.DataFrame(
        {
            "cell": cells.name,
            "site": [
                names[0] if names else name.rpartition("_")[0]
                for name, names in zip(cells.name, cells.site_names, strict=True)
            ],
            **{name: getattr(cells, name).round(5) for name in ("longitude", "latitude", "height_m", "pci", "arfcn")},
            "azimuth_deg": cells.azimuth_deg.round(1),
            "tilt_deg": cells.tilt_deg.round(1),
            "min_remote_tilt_deg": (mechanical + cells.min_electrical_tilt_deg).round(1),
            "max_remote_tilt_deg": (mechanical + cells.max_electrical_tilt_deg).round(1),
            **{name: getattr(cells, name).round(1) for name in ("power_dbm", "max_power_dbm", "a3_offset_db")},
            "locked": np.where(cells.locked == 1, "yes", ""),
        }
    )
    return frame[: listing.count]


def _counter_frame(cells: Cells, traffic: Traffic) -> pd.DataFrame:
    place = {"time_s": np.nan_to_num(traffic.time_s), "cell": np.array(cells.name)[traffic.cell]}
    return pd.DataFrame(place | {name: traffic.counters[name] for name in COUNTERS})[traffic.cell >= 0]


def _label(time_s: float) -> str:
    return pd.Timestamp(time_s, unit="s").strftime("%Y-%m-%d %H:%M") if time_s else "undated"


def _change_pct(new: pd.Series, old: pd.Series) -> pd.Series:
    return (100 * (new / old.where(old > 0) - 1)).round()


def _rows(frame: pd.DataFrame, page: int, size: int) -> Rows:
    pages = count_pages(page, (len(frame), size))
    return Rows.of(frame[(page - 1) * size : page * size].to_dict("records"), page, pages)


class Inventory:
    """A network's cells and counters. Where several tables list a cell, the last one counts."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        self._listings = listings

    @cached_property
    def _cells(self) -> pd.DataFrame:
        frames = [_cell_frame(item) for item in self._listings if item.count]
        if not frames:
            raise ValueError("there is no cell table; the user can give one with --cells")
        return pd.concat(frames).drop_duplicates(["cell", "pci", "arfcn", "longitude", "latitude"], keep="last")

    @cached_property
    def _counters(self) -> pd.DataFrame:
        frames = [_counter_frame(item.cells, item.traffic) for item in self._listings if item.traffic]
        if not sum(map(len, frames)):
            raise ValueError("there are no counters for these cells; the user can give them with --traffic")
        return pd.concat(frames).groupby(["time_s", "cell"]).last()

    @cached_property
    def _periods(self) -> list[float]:
        return list(self._counters.index.unique("time_s"))

    def named(self, name: str, field: str) -> pd.DataFrame:
        """Return the cells that a name stands for. Raise ValueError, naming the field, if there are none."""
        cells, indexes = self._cells, [(item.cells, item.names) for item in self._listings]
        if found := {listed.name[cell] for listed, names in indexes for cell in names.find(name)}:
            return cells[cells["cell"].isin(found)]
        known = dict.fromkeys([*cells["site"], *cells["cell"]])
        raise ValueError(f"{field}: there is no cell or site {name[:60]!r}; {suggest(name, known)}")

    def cells(self, query: CellsQuery) -> Rows:
        """Return a page of the cell table."""
        cells = self._cells
        if query.near:
            centre = self.named(query.near, "near").iloc[0]
            away = distance_m(centre["longitude"], centre["latitude"], cells["longitude"], cells["latitude"])
            cells = cells.assign(distance_m=away.round()).sort_values("distance_m", kind="stable")
        return _rows(cells, query.page, CELLS_A_PAGE)

    def _period(self, text: str, field: str) -> float:
        """Return the last period whose label begins with the text, so that a date alone is enough."""
        wanted = text.strip().replace("T", " ")[:16]
        if found := [time_s for time_s in self._periods if _label(time_s).startswith(wanted)]:
            return found[-1]
        first, last = _label(self._periods[0]), _label(self._periods[-1])
        raise ValueError(f"{field}: there is no period {text[:40]!r}; give one from {first!r} to {last!r}")

    def _usual_comparison(self, time_s: float) -> float:
        """Return the same time of the day before, or else the previous period. The first has only itself."""
        previous = self._periods[max(self._periods.index(time_s) - 1, 0)]
        return time_s - DAY_S if time_s - DAY_S in self._periods else previous

    def _compared(self, time_s: float, before_s: float) -> pd.DataFrame:
        """Return each cell's counters in a period, with the greatest change in its number of users first."""
        now = self._counters.xs(time_s)
        assert isinstance(now, pd.DataFrame)
        old = self._counters.xs(before_s).reindex(now.index)
        changes = {title: _change_pct(now[name], old[name]) for name, title in COMPARED.items()}
        key = "users" if now["users"].notna().any() else "dl_prb_pct"
        order = (-abs(now[key] - old[key]) / np.sqrt(now[key] + old[key])).sort_values(kind="stable").index
        return now.round(1).assign(**changes).reindex(order).reset_index()

    def _overview(self, time_s: float) -> dict[str, object]:
        cells = self._compared(time_s, before_s := self._usual_comparison(time_s))
        known = cells[(cells["user_throughput_mbps"] > 0) & (cells["users"] > 0)]
        typical = np.average(np.log(known["user_throughput_mbps"]), weights=known["users"]) if len(known) else np.nan
        moved = cells.dropna(subset="users_change_pct")[: MOST_CHANGED * (before_s != time_s)]
        return {
            "time": _label(time_s),
            "users": round(float(cells["users"].sum(min_count=1)), 0),
            "user_throughput_mbps": round(float(np.exp(typical)), 1),
            "highest_prb_pct": float(cells["dl_prb_pct"].max()),
            "greatest_changes_in_users": ", ".join(f"{c.cell} {c.users_change_pct:+.0f}%" for c in moved.itertuples()),
        }

    def counters(self, query: CountersQuery) -> Rows:
        """Return the counters by period, by cell, or for one cell or site. The latest period comes first."""
        if query.cell:
            rows = self._counters.round(1).reset_index().sort_values("time_s", ascending=False, kind="stable")
            rows = rows[rows["cell"].isin(self.named(query.cell, "cell")["cell"])]
            rows = rows[rows["time_s"] == self._period(query.time, "time")] if query.time else rows
            named = rows.assign(time_s=rows["time_s"].map(_label)).rename(columns={"time_s": "time"})
            return _rows(named, query.page, 2 * COUNTERS_A_PAGE + 1)
        if query.time or query.before:
            time_s = self._period(query.time, "time")
            before_s = self._period(query.before, "before") if query.before else self._usual_comparison(time_s)
            return _rows(self._compared(time_s, before_s), query.page, COUNTERS_A_PAGE)
        pages = count_pages(query.page, (len(self._periods), COUNTERS_A_PAGE))
        shown = self._periods[::-1][(query.page - 1) * COUNTERS_A_PAGE :][:COUNTERS_A_PAGE]
        return Rows.of(map(self._overview, shown), query.page, pages)
