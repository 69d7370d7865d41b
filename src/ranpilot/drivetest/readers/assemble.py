"""Building a `DriveTest` from sheets. Scenarios and engineers' files both go through this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, first_known, greatest, least, median
from ranpilot.drivetest.readers.cell_table import MAX_REACH_M, CellTable
from ranpilot.drivetest.readers.choosing import OUT_OF_SERVICE
from ranpilot.drivetest.readers.clocks import align
from ranpilot.drivetest.readers.columns import MAX_NEIGHBORS, TableKind
from ranpilot.drivetest.readers.cross_checks import choose_carrier, settle_a3_unit
from ranpilot.drivetest.readers.events import read_signaling, read_traffic
from ranpilot.drivetest.readers.joining import is_one_measurement_a_row, join_in_time
from ranpilot.drivetest.readers.resolver import Positions, Resolver
from ranpilot.drivetest.readers.samples import Samples, gather, serving_leg
from ranpilot.drivetest.readers.scans import fold_scans
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import NO_CELL, Drive, DriveTest, Sightings
from ranpilot.drivetest.throughput import SILENT_MBPS
from ranpilot.errors import InputError
from ranpilot.radio.carriers import LEGACY, LTE, LTE_PCIS, NR, technology_of_carrier
from ranpilot.radio.geometry import distance_m

Tables = Mapping[TableKind, Sequence[Sheet]]
ROUTE_POINTS = 40
ROWS_AT_ONCE = 10_000
_NEIGHBOR_SLOTS = [(f"neighbor_{n}_", f"neighbor_{n}_pci") for n in range(MAX_NEIGHBORS + 1)]
_OF_THE_RADIO = (
    "pci",
    "arfcn",
    "cell_id",
    "rsrp_dbm",
    "rsrq_db",
    "sinr_db",
    "throughput_mbps",
    "test_mbps",
    "uplink_mbps",
    "cqi",
)
_AS_THEY_ARE = (
    *("time_s", "longitude", "latitude", "speed_kmh", "sinr_db", "rsrq_db", "rbs", "grants", "payload_mb", "ping_ms"),
    *("timing_advance", "bandwidth_mhz", "bler_pct", "mcs", "cqi", "rank"),
)


def _last_fix(values: Floats) -> Floats:
    """Fill each gap in the GPS track with the fix before it, or with the first one."""
    known = ~np.isnan(values)
    return (
        values
        if known.all()
        else values[np.maximum.accumulate(np.where(known, np.arange(len(values)), known.argmax()))]
    )


def _require_same_area(source: str, table: CellTable, route: Positions, around: np.ndarray) -> None:
    x, y = route.longitude[:, None], route.latitude[:, None]
    nearest = least(distance_m(x, y, table["longitude"][around], table["latitude"][around]))
    if np.isnan(nearest) or nearest <= MAX_REACH_M:
        return
    if least(distance_m(y[0], x[0], table["longitude"], table["latitude"])) <= MAX_REACH_M:
        raise InputError(f"latitude and longitude are swapped in {source} or in {table.source}; swap the headers")
    raise InputError(
        f"{table.source}: the cell table is from another area: its nearest cell is {nearest / 1000:.0f} km from "
        f"{source}; give the table for this drive"
    )


def _sightings(samples: Samples, resolver: Resolver, positions: Positions, likely_arfcn: float = np.nan) -> Sightings:
    leg, arfcn = samples["leg"], samples["arfcn"]
    likely = np.where(np.isnan(arfcn), likely_arfcn, arfcn)
    serving = resolver.serving(samples.ids, samples["cell_id"], samples["pci"], arfcn, likely, leg, positions)
    carrier = resolver.attribute("arfcn", serving)
    slots = [slot for slot, key in _NEIGHBOR_SLOTS if key in samples.columns]
    neighbors, levels = np.empty((len(samples), len(slots)), dtype=np.intp), np.empty((len(samples), len(slots)))
    # The columns of a short log are resolved together, since each call has a fixed cost.
    at_once = max(1, ROWS_AT_ONCE // len(samples))
    for first in range(0, len(slots), at_once):
        own = slots[first : first + at_once]
        pci, arfcn, label, level = (
            np.concatenate([samples[slot + name] for slot in own])
            for name in ("pci", "arfcn", "technology", "rsrp_dbm")
        )
        shared = (samples["technology"], carrier, leg, positions.longitude, positions.latitude)
        own_label, likely, own_leg, *place = (np.concatenate([values] * len(own)) for values in shared)
        pci[(label == LEGACY) | (own_label == LEGACY)] = np.nan
        cells = resolver.by_pci(pci, arfcn, likely, own_leg, Positions(*place)).reshape(len(own), -1)
        cells[cells == serving] = NO_CELL
        neighbors[:, first : first + at_once] = cells.T
        levels[:, first : first + at_once] = np.where(cells == NO_CELL, np.nan, level.reshape(cells.shape)).T
    return Sightings(serving, samples["rsrp_dbm"], neighbors, levels)


def _samples(sheets: Sequence[Sheet], times: Sequence[Floats], notes: list[str]) -> Samples:
    samples, rows = gather(sheets, times), sum(map(len, sheets))
    if not len(samples):
        raise InputError(f"{sheets[0].source}: holds no samples with a time; check the export")
    if len(samples) < rows:
        notes.append(f"{rows - len(samples)} rows have no time that can be read, and were not used.")
    if folded := fold_scans(samples, notes):
        samples = folded
    elif is_one_measurement_a_row(samples):
        rows, samples = len(samples), join_in_time(samples)
        notes.append(
            f"Its {rows} rows hold one measurement each, and were joined into {len(samples)} samples of a second."
        )
    samples = serving_leg(samples)
    if (is_legacy := (samples["technology"] == LEGACY) & (samples["leg"] != NR)).any():
        for name in samples.columns.keys() & _OF_THE_RADIO:
            samples.columns[name] = np.where(is_legacy, np.nan, samples[name])
    return samples


def _drive(samples: Samples, seen: Sightings, resolver: Resolver) -> Drive:
    label, leg, cce_fail_rate = samples["technology"], samples["leg"], samples["cce_fail_rate"]
    measured = first_known(leg, technology_of_carrier(samples["arfcn"]), resolver.attribute("technology", seen.serving))
    by_pci = np.where(samples["pci"] >= LTE_PCIS, NR, np.nan)
    is_test = ~np.isnan(samples["test_mbps"]) | ~np.isnan(samples["payload_mb"])
    is_idle = (samples["is_idle"] == 1) & ~is_test
    rate = samples["test_mbps"] if np.isfinite(samples["test_mbps"]).any() else samples["throughput_mbps"]
    has_two_legs = (leg == NR).any() and (leg == LTE).any()
    unchanged: dict[str, Any] = vars(seen) | {name: samples[name] for name in _AS_THEY_ARE}
    uplink = samples["uplink_test_mbps" if "uplink_test_mbps" in samples.columns else "uplink_mbps"]
    has_a_cell = (seen.serving != NO_CELL) | ~np.isnan(seen.rsrp_dbm) | (label == LEGACY)
    is_lost = ~has_a_cell & (rate < SILENT_MBPS) & np.logical_or.accumulate(has_a_cell) & (has_a_cell.mean() > 0.3)
    return Drive(
        **unchanged,
        technology=np.where(label == LEGACY, LEGACY, first_known(leg if has_two_legs else label, measured, by_pci)),
        is_on_nr_carrier=first_known(measured, by_pci) == NR,
        throughput_mbps=np.where(is_idle, np.nan, rate),
        uplink_mbps=np.where(is_idle, np.nan, uplink),
        is_out_of_service=(samples[OUT_OF_SERVICE] == 1) | is_lost,
        is_idle=is_idle,
        is_test=is_test,
        cce_fail_rate=cce_fail_rate / (100 if greatest(cce_fail_rate) > 1 else 1),
    )


def assemble(tables: Tables, cell_table: CellTable) -> DriveTest:
    """Return the drive test of some tables, of which only the log is required. With no times, a row is one second."""
    present = {kind: filled for kind, sheets in tables.items() if (filled := [sheet for sheet in sheets if len(sheet)])}
    if "drive" not in present:
        raise InputError(f"{tables['drive'][0].source}: has a header but no rows; check the export")
    logs, notes = present["drive"], list[str]()
    others = [sheet for kind in ("drive", "signaling", "traffic") for sheet in present.get(kind, []) if sheet.has_times]
    east = next(
        (x for values in (logs[0].numbers("longitude"), cell_table["longitude"]) if not np.isnan(x := median(values))),
        np.nan,
    )
    aligned = align(others[0].times(east), [sheet.times(east) for sheet in others[1:]]) if logs[0].has_times else []
    times = {id(sheet): time_s for sheet, time_s in zip(others, aligned, strict=False)}
    samples = _samples(logs, [times.get(id(log), np.arange(float(len(log)))) for log in logs], notes)

    positions = Positions(_last_fix(samples["longitude"]), _last_fix(samples["latitude"]))
    points = np.flatnonzero(~np.isnan(positions.longitude))[:: 1 + len(samples) // ROUTE_POINTS]
    around = cell_table.around(positions.longitude[points], positions.latitude[points])
    _require_same_area(
        logs[0].source, cell_table, Positions(positions.longitude[points], positions.latitude[points]), around
    )
    resolver = Resolver(cell_table, has_two_legs=bool((samples["leg"] == NR).any() and (samples["leg"] == LTE).any()))
    carrier = choose_carrier(samples, cell_table, around)
    drive, reports = _drive(samples, _sightings(samples, resolver, positions, carrier.arfcn), resolver), None
    centre = median(positions.longitude[points]), median(positions.latitude[points])
    if sheets := present.get("mr"):
        reported = serving_leg(gather(sheets, [np.zeros(len(sheet)) for sheet in sheets]))
        reports = _sightings(reported, resolver, Positions(*(np.full(len(reported), value) for value in centre)))

    logged = [log for log in (drive, reports) if log]
    if len(around) < len(cell_table):
        heard = [np.unique(cells) for log in logged for cells in (log.serving, log.neighbors)]
        around = np.unique(np.concatenate([around, *heard]))
    cells, numbers = resolver.cells(around)
    for log in logged:
        log.serving, log.neighbors = numbers[log.serving], numbers[log.neighbors]
    test = DriveTest(drive, cells, int(((around >= 0) & (around < len(cell_table))).sum()), None, None, reports)
    if dated := [sheet for sheet in present.get("signaling", []) if id(sheet) in times]:
        test.signaling = read_signaling(dated, [times[id(sheet)] for sheet in dated], drive.time_s[test.handover_rows])
    if sheets := present.get("traffic"):
        hours = [times.get(id(sheet), np.full(len(sheet), np.nan)) for sheet in sheets]
        test.traffic = read_traffic(sheets, hours, cells, centre)
    test.ignored_columns = list(dict.fromkeys(name for log in logs for name in log.ignored_columns()))
    every = [sheet for sheets in present.values() for sheet in sheets]
    test.reading_notes = list(
        dict.fromkeys([*notes, *(note for sheet in every for note in sheet.notes()), *cell_table.notes])
    )
    test.questions = list(
        dict.fromkeys([*(text for sheet in every for text in sheet.remarks.questions), *cell_table.questions])
    )
    if not np.isnan(carrier.arfcn):
        (test.questions if carrier.rivals else test.reading_notes).append(carrier.message())
    if carrier.rivals:
        cells.locked = np.ones(len(cells))
    if cell_table.undecided_a3:
        settle_a3_unit(test, cell_table.undecided_a3)
    return test
