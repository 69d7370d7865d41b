"""What an engineer would have of a ticket's network. It passes through the same files and readers as a real one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ranpilot.city import export
from ranpilot.city.network import CityNetwork
from ranpilot.diagnosis.diagnose import diagnose
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.readers.assemble import assemble
from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.events import read_traffic
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.toolbox.inventory import Inventory, Listing
from ranpilot.toolbox.toolbox import Toolbox
from ranpilot.twin.limits import PLANNED_TILT_DEG, PLANNED_TURN_DEG
from ranpilot.worlds.network.work import POWER_RANGE_DB

SETTINGS = DiagnosisSettings(
    max_tilt_deg=PLANNED_TILT_DEG, max_turn_deg=PLANNED_TURN_DEG, power_range_db=POWER_RANGE_DB
)


def _read(frame: pd.DataFrame, kind: TableKind) -> list[Sheet]:
    return [sheet_from_text(frame.to_csv(index=False), kind, kind)]


def tools_without_a_drive(now: CityNetwork, days: Sequence[CityNetwork]) -> Toolbox:
    """Return the tools over today's cell table and each day's counters."""
    cells = CellTable.of(_read(export.cell_table(now), "cells")).cells(np.arange(len(now.cells)))
    sheets = _read(pd.concat(export.counters(network, day) for day, network in enumerate(days)), "traffic")
    traffic = read_traffic(sheets, sheets[0].times().readings, cells, now.city.header.origin)
    return Toolbox([], SETTINGS, Inventory([Listing(cells, len(cells), traffic)]))


def tools_of_a_drive(network: CityNetwork, day: int) -> Toolbox:
    """Drive through a network, and return the tools over that drive."""
    tables, kinds = export.tables(network, day), tuple[TableKind, ...](("drive", "signaling", "traffic"))
    cells = CellTable.of(_read(tables["cells.csv"], "cells"))
    test = assemble({kind: _read(tables[f"{kind}.csv"], kind) for kind in kinds}, cells)
    return Toolbox([diagnose("drive", test, SETTINGS)], SETTINGS)
