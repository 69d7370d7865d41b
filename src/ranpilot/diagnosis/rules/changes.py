"""The changes that rules propose, which are those that the twin cannot predict. The planner proposes all others.

If the files lack a setting's present value, or an antenna's neighbours, the proposal is to collect them.
"""

import math

import numpy as np

from ranpilot.arrays import are_known_to_differ
from ranpilot.diagnosis.findings import Change
from ranpilot.diagnosis.stretch import Stretch
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.carriers import LTE_PCIS, NR_PCIS
from ranpilot.radio.geometry import distance_m

MOVE_LOAD_TO = "move load to "
_NEED_THE_TABLE = "a cell table with each cell's position, azimuth, tilt, height, power and handover settings"
_NEED_NEIGHBORS = "neighbour measurements, which show what a change to an antenna would disturb"


def collect(what: str) -> Change:
    return Change(cell=None, parameter="collect", present=None, proposed=what)


def _blind(stretch: Stretch, cell: int, parameter: str) -> list[Change]:
    """Return what must be collected before this parameter can be changed, which may be nothing."""
    if not stretch.is_listed(cell):
        return [collect(_NEED_THE_TABLE)]
    if math.isnan(stretch.of_cell(getattr(stretch.test.cells, parameter), cell)):
        return [collect(f"the cell table's {parameter}")]
    return []


def _moved(stretch: Stretch, cell: int, parameter: str, step: float, low: float, high: float) -> list[Change]:
    present = stretch.of_cell(getattr(stretch.test.cells, parameter), cell)
    if not step:
        return []
    if wanted := _blind(stretch, cell, parameter):
        return wanted
    proposed = round(min(max(present + step, low), high), 1)
    if (proposed - present) * step <= 0:
        return []
    moved = round(proposed - present, 1)
    return [Change(cell=stretch.name(cell), parameter=parameter, present=present, proposed=proposed, step=moved)]


def for_the_planner(stretch: Stretch, cell: int) -> list[Change]:
    """Return what must be collected before the planner can change this cell, which may be nothing."""
    if not stretch.is_listed(cell):
        return [collect(_NEED_THE_TABLE)]
    return [] if stretch.healthy.logs_neighbors else [collect(_NEED_NEIGHBORS)]


def interfrequency_thresholds(stretch: Stretch, cell: int, wanted_dbm: float) -> list[Change]:
    settings, changes = stretch.settings, []
    wanted_dbm = min(max(wanted_dbm, settings.min_threshold_dbm), settings.max_threshold_dbm)
    for parameter in ("a2_threshold_dbm", "a5_threshold_dbm"):
        present = stretch.of_cell(getattr(stretch.test.cells, parameter), cell)
        if math.isnan(present) or present > wanted_dbm:
            changes += _moved(stretch, cell, parameter, wanted_dbm - present, wanted_dbm, present)
    return changes


def pdcch_symbol(stretch: Stretch) -> list[Change]:
    return _moved(stretch, stretch.cell, "pdcch_symbols", 1, 1, stretch.settings.max_pdcch_symbols)


def new_pci(stretch: Stretch, cell: int, modulus: int) -> list[Change]:
    """Return a change to the least reused PCI that ends the clash. On NR it keeps its value modulo 3."""
    if wanted := _blind(stretch, cell, "pci"):
        return wanted
    cells, drive = stretch.test.cells, stretch.test.drive
    present, pcis = int(cells.pci[cell]), np.arange(LTE_PCIS if modulus == 3 else NR_PCIS)
    others = ~np.isnan(cells.pci) & ~are_known_to_differ(cells.arfcn, cells.arfcn[cell])
    away = np.nan_to_num(distance_m(cells.longitude[cell], cells.latitude[cell], cells.longitude, cells.latitude))
    reuse_m = np.full(NR_PCIS, np.inf)
    np.minimum.at(reuse_m, cells.pci[others].astype(int), away[others])
    heard = stretch.test.of_cells(cells.pci, np.append(drive.neighbors[stretch.rows], drive.serving[stretch.rows]))
    clashes = np.bincount(heard[~np.isnan(heard)].astype(int) % modulus, minlength=modulus)[pcis % modulus]
    best = np.lexsort((-reuse_m[pcis], pcis % 3 != present % 3, clashes, pcis % modulus == present % modulus))[0]
    return [Change(cell=stretch.name(cell), parameter="pci", present=float(present), proposed=float(best))]


def advice(stretch: Stretch, cell: int, parameter: str, proposed: str, present: str | None = None) -> Change:
    """Return a change that is a piece of advice and not a number."""
    return Change(
        cell=None if cell == NO_CELL else stretch.name(cell), parameter=parameter, present=present, proposed=proposed
    )


def relation(stretch: Stretch, proposed: str, present: str | None = None) -> list[Change]:
    if not stretch.is_listed(stretch.cell):
        return [collect("the neighbour lists of the serving cells")]
    return [advice(stretch, stretch.cell, "neighbor_relation", proposed, present)]


def offload(stretch: Stretch) -> list[Change]:
    """Move users at the edge to the strongest neighbour that may have room, or else add capacity."""
    if wanted := for_the_planner(stretch, stretch.cell):
        return wanted
    margin, settings = stretch.evidence.radio.margin_db, stretch.settings
    for neighbor in sorted(np.flatnonzero(margin >= -2 * settings.close_db).tolist(), key=lambda cell: -margin[cell]):
        if not stretch.counter("dl_prb_pct", neighbor) >= settings.high_load_pct:
            return [advice(stretch, stretch.cell, "load_balancing", MOVE_LOAD_TO + stretch.name(neighbor))]
    return [
        advice(stretch, stretch.cell, "capacity", "add a carrier or split the cell: no measured neighbour has room")
    ]
