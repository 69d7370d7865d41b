"""Networks of any size for the benchmarks: copies of a ray-traced city side by side."""

from functools import cache
from pathlib import Path

import pandas as pd

import ranpilot
from ranpilot.city import export
from ranpilot.city.network import CityNetwork

CITY, APART_DEG, IN_A_ROW = "munich-dense", 0.06, 5


@cache
def _network(copy: int) -> CityNetwork:
    return ranpilot.drive_city(CITY, seed=100 + copy).network


def _moved(table: pd.DataFrame, copy: int) -> pd.DataFrame:
    row, column = divmod(copy, IN_A_ROW)
    names = {
        name: f"{copy}x" + table[name].astype(str) for name in ("name", "site_name", "antenna_id") if name in table
    }
    place = {"longitude": column * APART_DEG, "latitude": row * APART_DEG}
    return table.assign(
        **names, **{axis: (table[axis] + step).round(6) for axis, step in place.items() if axis in table}
    )


def write_network(folder: Path, copies: int, drives: int, passes: int = 1) -> Path:
    """Write one cell table, its counters, and drives that each pass through one copy some times.

    A pass is 20 minutes.
    """
    folder.mkdir(parents=True)
    for name, table in (("cells", export.cell_table), ("traffic", lambda network: export.counters(network, 0))):
        pd.concat(_moved(table(_network(copy)), copy) for copy in range(copies)).to_csv(
            folder / f"{name}.csv", index=False
        )
    for number in range(drives):
        runs = range(number * passes, (number + 1) * passes)
        log = pd.concat((export.tables(_network(number % copies), run)["drive.csv"] for run in runs), ignore_index=True)
        log["time"] = export.start_of(0) + pd.to_timedelta(log.index, "s")
        _moved(log, number % copies).to_csv(folder / f"{number}.csv", index=False)
    return folder
