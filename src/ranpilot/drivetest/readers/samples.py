"""A log's rows as arrays of floats: those of one handset, from all its sheets, in time order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, first_known, median
from ranpilot.drivetest.readers.clocks import is_newest_first
from ranpilot.drivetest.readers.identity import NO_ID, CellId, cell_ids, technologies
from ranpilot.drivetest.readers.roles import roles_of
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.errors import InputError
from ranpilot.radio.carriers import LTE, NR

_NOT_DOWNLOADING = {"i", "idle", "v", "voice", "rrc_idle", "rrc idle"}
_OF_A_LEG = re.compile(r"pci|arfcn|rsrp_dbm|rsrq_db|sinr_db|bandwidth_mhz|neighbor_.*|cell_id|timing_advance")
_SUMMED_OVER_LEGS = ("throughput_mbps", "uplink_mbps")


@dataclass
class Samples:
    """A log's samples, as columns of equal length."""

    columns: dict[str, Floats]
    """The columns by `Match.key`. There are also `time_s`, `is_idle`, `role`, and `cell_id` as an index into `ids`."""
    ids: list[CellId]

    def __len__(self) -> int:
        return len(self.columns["time_s"])

    def __getitem__(self, key: str) -> Floats:
        return self.columns[key] if key in self.columns else np.full(len(self), np.nan)


def position(sheet: Sheet) -> tuple[Floats, Floats]:
    """Return each row's longitude and latitude, with NaN where there is no fix.

    Raise InputError if they are swapped.
    """
    longitude, latitude = sheet.numbers("longitude"), sheet.numbers("latitude")
    is_off_the_globe = abs(latitude) > 90
    if is_off_the_globe.any() and abs(median(latitude)) > 90:
        raise InputError(
            f"{sheet.source}: latitude and longitude are swapped (latitude is {median(latitude):.4f}); swap the headers"
        )
    no_fix = ((longitude == 0) & (latitude == 0)) | np.isnan(longitude + latitude) | is_off_the_globe
    if no_fix.any():
        return np.where(no_fix, np.nan, longitude), np.where(no_fix, np.nan, latitude)
    return longitude, latitude


def _of_sheet(sheet: Sheet, time_s: Floats, ids: list[CellId]) -> dict[str, Floats]:
    columns = sheet.values | {key: technologies(sheet, key) for key in sheet.texts if key.endswith("technology")}
    columns["time_s"], (columns["longitude"], columns["latitude"]) = time_s, position(sheet)
    for key in [key for key in sheet.values if key.endswith("arfcn") and not sheet.values[key].all()]:
        # A carrier of 0 is a logger's way to say that there is no cell, and the PCI is then 0 too.
        is_filler, pci = sheet.values[key] == 0, f"{key.removesuffix('arfcn')}pci"
        columns[key] = np.where(is_filler, np.nan, columns[key])
        if pci in columns:
            columns[pci] = np.where(is_filler & (columns[pci] == 0), np.nan, columns[pci])
    if "state" in sheet:
        states = sheet.labels("state")
        columns["is_idle"] = states.map(lambda state: float(state.casefold() in _NOT_DOWNLOADING) if state else np.nan)
    if (roles := roles_of(sheet)) is not None:
        columns["role"] = roles
    for leg in ("", "lte:", "nr:"):
        if any(f"{leg}{name}" in sheet for name in ("cell_id", "eci", "nci")):
            codes, own = cell_ids(sheet, leg)
            places = np.array([np.nan if item == NO_ID else len(ids) + n for n, item in enumerate(own)])
            columns[f"{leg}cell_id"] = places[codes]
            ids += own
    return {key: values[::-1] for key, values in columns.items()} if is_newest_first(time_s) else columns


def gather(sheets: Sequence[Sheet], times: Sequence[Floats]) -> Samples:
    """Return all the rows that have a time, in time order."""
    ids: list[CellId] = []
    parts = [Samples(_of_sheet(sheet, time_s, ids), []) for sheet, time_s in zip(sheets, times, strict=True)]
    columns = parts[0].columns
    if len(parts) > 1:
        keys = dict.fromkeys(key for part in parts for key in part.columns)
        columns = {key: np.concatenate([part[key] for part in parts]) for key in keys}
    time_s = columns["time_s"]
    if np.isnan(time_s[0]) or not (time_s[1:] >= time_s[:-1]).all():
        rows = np.argsort(time_s, kind="stable")[: np.isfinite(time_s).sum()]
        for key in columns:
            columns[key] = columns[key][rows]
    return Samples(columns, ids)


def serving_leg(samples: Samples) -> Samples:
    """Return the samples with one technology in each row: NR where that is measured, and LTE elsewhere.

    The new column `leg` is the technology that the headers name. A throughput is the total, or else the legs' sum.
    """
    if "leg" in samples.columns:
        return samples
    legs: dict[str, dict[str, Floats]] = {"": {}, "lte": {}, "nr": {}}
    for key, values in samples.columns.items():
        tag, _, name = key.rpartition(":")
        legs[tag][name] = values
    untagged, lte, nr = legs.values()
    for name in _SUMMED_OVER_LEGS:
        rates = [leg.pop(name) for leg in (lte, nr) if name in leg]
        if rates and np.isnan(samples[name]).all():
            untagged[name] = rates[0] if len(rates) == 1 else first_known(rates[0] + rates[1], *rates)
    sign = "rsrp_dbm" if any("rsrp_dbm" in leg for leg in legs.values()) else "pci"
    if sign not in nr or (sign not in lte and sign not in untagged):
        only = NR if sign in nr else LTE if sign in lte else np.nan
        for leg in [nr] if only == NR else [lte] if only == LTE else [nr, lte]:
            untagged |= {
                name: first_known(untagged[name], values) if name in untagged else values
                for name, values in leg.items()
            }
        return Samples(untagged | {"leg": np.full(len(samples), only)}, samples.ids)
    unknown, on_nr = np.full(len(samples), np.nan), ~np.isnan(nr[sign])
    on_lte = ~np.isnan(lte[sign] if sign in lte else untagged[sign])
    # Where a row holds one technology or the other, a column with no technology in its header serves both.
    if (on_nr & on_lte).mean() > 0.05 * on_nr.mean():
        owned = _OF_A_LEG if sign not in lte else re.compile("cell_id|timing_advance")
        lte = {name: untagged.pop(name) for name in list(untagged) if owned.fullmatch(name)} | lte
    for name in lte | nr:
        shared = untagged.get(name, unknown)
        untagged[name] = np.where(on_nr, nr.get(name, shared), lte.get(name, shared))
    return Samples(untagged | {"leg": np.where(on_nr, NR, np.where(on_lte, LTE, np.nan))}, samples.ids)
