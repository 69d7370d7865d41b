"""From a PCI to a cell, where the table uses it twice."""

import numpy as np

from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.drivetest.readers.resolver import Positions, Resolver


def test_carrier_zero_is_not_taken_for_an_unknown_one():
    text = "Cell Name,PCI,ARFCN,Longitude,Latitude\nnear,7,300,11.001,48\nfar,7,0,11.01,48\n"
    resolver = Resolver(CellTable.of([sheet_from_text(text, "cells", "cells")]), has_two_legs=False)
    pci, unknown, here = np.array([7.0]), np.array([np.nan]), Positions(np.array([11.0]), np.array([48.0]))
    found = [resolver.by_pci(pci, unknown, likely, unknown, here).item() for likely in (unknown, np.zeros(1))]
    assert found == [0, 1]
