"""What plans, intervals and the audit are worth in the shipped cities, against each city's own truth.

It takes 10 to 15 minutes on two cores. No seed here was used to set the twin's constants.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import ranpilot
from ranpilot.api.diagnosis import DiagnosisView
from ranpilot.city import export
from ranpilot.city.catalog import CITIES
from ranpilot.city.changes import with_changes
from ranpilot.city.drive import route_kpis
from ranpilot.city.network import CityNetwork
from ranpilot.drivetest.change_rows import read_change_rows

SEEDS = range(300, 320)
PLANTED_CUT_DB, HARMFUL_PCT = 9, 2


def driven(network: CityNetwork, folder: Path, run: int = 0, *, counters: bool = True) -> Path:
    folder.mkdir()
    for name, table in export.tables(network, run).items():
        if counters or name != "traffic.csv":
            table.to_csv(folder / name, index=False)
    return folder


def changed(network: CityNetwork, changes: pd.DataFrame) -> CityNetwork:
    return with_changes(network, read_change_rows(changes).rows)[0]


def gain_pct(before: CityNetwork, after: CityNetwork) -> float:
    return 100 * (after.typical_mbps / before.typical_mbps - 1)


def is_reverted(first: DiagnosisView, planned: CityNetwork, folder: Path) -> float | None:
    """Return whether a harmful cut in a busy cell's power gets `revert`, or None if no such cut is harmful."""
    for cell in first.samples.serving_cell.value_counts().index.drop(first.changes.cell, errors="ignore")[:5]:
        harmed = changed(planned, pd.DataFrame({"cell": [cell], "parameter": "power_dbm", "step": -PLANTED_CUT_DB}))
        if gain_pct(planned, harmed) < -HARMFUL_PCT:
            review = ranpilot.diagnose(driven(harmed, folder / "harmed", 2), before=folder / "first").review
            return float((review.verdict[review.cell == cell] == "revert").any())
    return None


def is_found(city: str, seed: int, kind: str, folder: Path) -> bool:
    truth = ranpilot.drive_city(city, seed=seed, faults=[kind], out=folder / kind)
    cells = next(sorted(fault.cells) for fault in truth.faults if fault.kind == kind)
    found = ranpilot.diagnose(folder / kind, max_changes=0).plan.audit
    return any((item.finding, item.cells) == (kind, cells) for item in found)


def one(city: str, seed: int) -> dict[str, object]:
    network = ranpilot.drive_city(city, seed=seed).network
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = ranpilot.diagnose(driven(network, folder / "first"))
        plan, planned = first.plan, changed(network, first.changes)
        blind = ranpilot.diagnose(driven(network, folder / "blind", counters=False))
        second = ranpilot.diagnose(driven(planned, folder / "second", 1), before=folder / "first")
        gain, route = (
            gain_pct(network, planned),
            100 * (route_kpis(planned).route_mean_mbps / route_kpis(network).route_mean_mbps - 1),
        )
        (low, high), (route_low, route_high) = plan.subscribers_interval_pct or (0, 0), plan.interval_pct or (0, 0)
        return {
            "city": city,
            "gain": gain,
            "route": route,
            "lost service": planned.kpis().no_service_pct - network.kpis().no_service_pct,
            "no counters": gain_pct(network, changed(network, blind.changes)),
            "two drives": gain_pct(network, changed(planned, second.changes)),
            "holds": low <= gain <= high if plan.changes else None,
            "width": high - low if plan.changes else None,
            "route holds": route_low <= route <= route_high if plan.changes else None,
            "route width": route_high - route_low if plan.changes else None,
            "reverted": is_reverted(first, planned, folder),
            "false findings": len(plan.audit),
            "crossed": is_found(city, seed, "crossed_feeders", folder),
            "turned": is_found(city, seed, "wrong_azimuth", folder),
        }


def main() -> None:
    jobs = [(city, seed) for city in sys.argv[1:] or CITIES for seed in SEEDS]
    with ProcessPoolExecutor(2) as pool:
        rows = pd.DataFrame(pool.map(one, *zip(*jobs, strict=True))).set_index("city").astype(float)
    cities = rows.groupby("city", sort=False)
    worst = {"worst": cities["gain"].min(), "worst, no counters": cities["no counters"].min()}
    sums = {name: cities[name].sum() for name in ("false findings", "crossed", "turned")}
    table = cities.mean().assign(**worst, **sums, **{"lost service": cities["lost service"].max()})
    print(table.round(2).T.to_string())
    print(f"{rows['reverted'].sum():.0f} of {rows['reverted'].count()} harmful changes get `revert`")


if __name__ == "__main__":
    main()
