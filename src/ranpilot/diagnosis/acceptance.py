"""Acceptance KPIs, counted over squares of ground for each network, and each drive's standing against the targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ranpilot.arrays import Floats, median
from ranpilot.diagnosis.diagnosed import KPIS, Diagnosed
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.radio.geometry import SQUARES_A_COLUMN, squares

UNPLACED_BIN_S = 2
"""A sample with no position shares its bin with those of the same few seconds."""
MIN_ATTEMPTS = 5
"""Fewer attempts at access than this give no rate of success."""
MEASURES = (*KPIS, "uplink_mbps", "rsrq_db")
TARGETS = {"throughput_mbps": "target_mbps", "uplink_mbps": "uplink_target_mbps"}
MEETS = {
    "rsrp_dbm": "meets_rsrp",
    "sinr_db": "meets_sinr",
    "throughput_mbps": "meets_throughput",
    "uplink_mbps": "meets_uplink",
}
"""The column that says whether a square meets each measure's target: 1, 0, or NaN where it is not measured."""


def binned(
    drives: Sequence[Diagnosed], groups: Sequence[int], side_m: float, **extra: Sequence[Floats]
) -> pd.DataFrame:
    """Return a row for each square and each of the drives' `groups`.

    It has the `group`, the count of `samples`, each measure's mean, and each `extra` column's last known value.
    """
    parts, names = [], ["longitude", "latitude", *MEASURES]
    for number, item in enumerate(drives):
        drive = item.test.drive
        square = squares(drive.longitude, drive.latitude, side_m)
        by_time = -1 - number * SQUARES_A_COLUMN - (drive.time_s - drive.time_s[0]) // UNPLACED_BIN_S
        columns = {name: item.measure(name) for name in names} | {
            name: values[number] for name, values in extra.items()
        }
        columns |= {
            target: np.where(np.isnan(columns[name]), np.nan, getattr(item, target)) for name, target in TARGETS.items()
        }
        parts.append(
            columns
            | {"square": np.where(np.isnan(square), by_time, square), "group": np.full(len(drive), groups[number])}
        )
    means = dict.fromkeys([*names, *TARGETS.values()], "mean") | dict.fromkeys(extra, "last")
    every = pd.DataFrame(
        {name: np.concatenate([[], *(part[name] for part in parts)]) for name in (*means, "square", "group")},
        copy=False,
    )
    grouped = every.groupby(["group", "square"], sort=False)
    return (
        grouped.agg(means)
        .assign(samples=grouped.size())
        .reset_index("group")
        .reset_index(drop=True)
        .astype({"group": int})
    )


def judged(bins: pd.DataFrame, settings: DiagnosisSettings) -> pd.DataFrame:
    """Return squares with the columns of `MEETS`."""
    targets = {"rsrp_dbm": settings.rsrp_target_dbm, "sinr_db": settings.sinr_target_db} | {
        name: bins[target] for name, target in TARGETS.items()
    }
    return bins.assign(
        **{
            column: (bins[name] >= targets[name]).astype(float).where(bins[name].notna())
            for name, column in MEETS.items()
        }
    )


@dataclass(frozen=True)
class Kpi:
    """The share of one network's squares, or of its events, that meet a target."""

    kpi: str
    value_pct: float
    target_pct: float
    basis: int
    """How many it is a share of."""
    counted: str
    """What those are, such as squares or handovers."""
    network: str = ""
    measure: str = ""
    """The column of the squares, if it is counted over them."""

    @property
    def is_met(self) -> bool:
        return self.value_pct >= self.target_pct


def _of_squares(bins: pd.DataFrame, network: str, settings: DiagnosisSettings) -> list[Kpi]:
    rate = f"of {settings.threshold_mbps:g} Mbps or more" if settings.threshold_mbps else "at its target or above"
    titles = {
        "rsrp_dbm": f"RSRP of {settings.rsrp_target_dbm:g} dBm or more",
        "sinr_db": f"SINR of {settings.sinr_target_db:g} dB or more",
        "throughput_mbps": f"Throughput {rate}",
        "uplink_mbps": "Uplink throughput at its target or above",
    }
    return [
        Kpi(
            title,
            round(100 * float(bins[MEETS[name]].mean()), 1),
            settings.accepted_pct,
            count,
            "squares",
            network,
            name,
        )
        for name, title in titles.items()
        if (count := int(bins[name].count()))
    ]


def _of_events(drives: Sequence[Diagnosed], network: str, settings: DiagnosisSettings) -> list[Kpi]:
    def count(event: str) -> int:
        return sum(
            log.count(event, *item.test.drive.time_s[[0, -1]]) for item in drives if (log := item.test.signaling)
        )

    kinds = [
        ("Handover success", count("handover"), count("reestablishment"), settings.handover_success_pct, "handovers"),
        ("Access success", count("access_success"), count("access_failure"), settings.access_success_pct, "attempts"),
    ]
    return [
        Kpi(title, round(100 * good / (good + bad), 1), target, good + bad, counted, network)
        for title, good, bad, target, counted in kinds
        if good and (counted == "handovers" or good + bad >= MIN_ATTEMPTS)
    ]


def squares_by_network(
    drives: Sequence[Diagnosed], networks: Mapping[str, str], settings: DiagnosisSettings
) -> pd.DataFrame:
    """Return a row for each square of each `network`, with its measurements and which targets they meet."""
    names = sorted(set(networks.values()))
    bins = judged(
        binned(drives, [names.index(networks[item.diagnosis.drive]) for item in drives], settings.bin_m), settings
    )
    return bins.assign(network=np.array(names, dtype=object)[bins["group"]]).drop(columns="group")


def acceptance(
    drives: Sequence[Diagnosed], networks: Mapping[str, str], bins: pd.DataFrame, settings: DiagnosisSettings
) -> list[Kpi]:
    """Return the KPIs that the logs can show, given the result of `squares_by_network`."""
    found = []
    for network in sorted(set(networks.values())):
        found += _of_squares(bins[bins["network"] == network], network, settings)
        found += _of_events([item for item in drives if networks[item.diagnosis.drive] == network], network, settings)
    return found


@dataclass(frozen=True)
class DriveStanding:
    """One drive against the targets."""

    missed_pct: dict[str, float]
    """The share of its squares that miss each measure's target."""
    headroom: float
    """Its median throughput as a multiple of its target, or NaN where throughput is not judged."""

    @property
    def worst_pct(self) -> float:
        return max(self.missed_pct.values(), default=0.0)


def standings(drives: Sequence[Diagnosed], settings: DiagnosisSettings) -> dict[str, DriveStanding]:
    """Return each drive's standing by its name, with the worst first."""
    bins = judged(binned(drives, range(len(drives)), settings.bin_m), settings)
    shares = 100 * (1 - bins.groupby("group")[list(MEETS.values())].mean().set_axis(list(MEETS), axis=1))
    missed = shares.to_dict("index")
    found = {
        item.diagnosis.drive: DriveStanding(
            {str(name): round(value, 1) for name, value in missed[number].items() if not np.isnan(value)},
            median(item.judged_mbps / np.maximum(item.target_mbps, 1e-9)),
        )
        for number, item in enumerate(drives)
    }
    return dict(
        sorted(found.items(), key=lambda pair: (-pair[1].worst_pct, np.nan_to_num(pair[1].headroom, nan=np.inf)))
    )
