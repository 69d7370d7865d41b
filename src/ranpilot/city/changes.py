"""Making a list of changes on a city's network. Only physical limits apply here, and not a planner's."""

from collections.abc import Sequence

import numpy as np

from ranpilot.city.faults import repaired
from ranpilot.city.network import CityNetwork
from ranpilot.drivetest.change_rows import SETTINGS, ChangeRow
from ranpilot.errors import InputError, suggest

MECHANICAL_RANGE_DEG, A3_RANGE_DB, POWER_RANGE_DB = (-10.0, 20.0), (-15.0, 15.0), 40.0


def present_value(network: CityNetwork, cell: int, parameter: str) -> float:
    """Return the listed value of one of `SETTINGS`."""
    is_the_antennas = parameter in ("tilt_deg", "azimuth_deg")
    holder = network.antennas[network.cells[cell].antenna] if is_the_antennas else network.cells[cell]
    return float(getattr(holder, parameter))


def _require_within(what: str, value: float, low: float, high: float) -> float:
    if not low - 1e-9 <= value <= high + 1e-9:
        raise InputError(f"{what} can be {low:g} to {high:g}, and not {value:g}")
    return float(value)


def with_setting(network: CityNetwork, cell: int, parameter: str, value: float, tilt_part: str = "") -> CityNetwork:
    """Return the network with one of `SETTINGS` changed. Raise InputError if the equipment cannot take the value."""
    own = network.cells[cell]
    antenna = network.antennas[own.antenna]
    if parameter == "azimuth_deg":
        return network.with_antenna(own.antenna, azimuth_deg=value % 360)
    if parameter == "tilt_deg":
        electrical, reach = value - antenna.mechanical_tilt_deg, antenna.model.tilt_range_deg
        if tilt_part != "electrical":
            electrical = antenna.electrical_tilt_deg if tilt_part == "mechanical" else np.clip(electrical, *reach)
        return network.with_antenna(
            own.antenna,
            electrical_tilt_deg=_require_within(f"the electrical tilt of {own.name}", electrical, *reach),
            mechanical_tilt_deg=_require_within(
                f"the mechanical tilt of {own.name}", value - electrical, *MECHANICAL_RANGE_DEG
            ),
        )
    reach = (own.max_power_dbm - POWER_RANGE_DB, own.max_power_dbm) if parameter == "power_dbm" else A3_RANGE_DB
    return network.with_cell(cell, **{parameter: _require_within(f"the {parameter} of {own.name}", value, *reach)})


def cell_number(network: CityNetwork, name: str) -> int:
    """Return the number of the cell that has a name. Raise InputError if there is none."""
    numbers = {cell.name.casefold(): number for number, cell in enumerate(network.cells)}
    if name.casefold() not in numbers:
        raise InputError(f"this network has no cell {name[:60]!r}; {suggest(name, (c.name for c in network.cells))}")
    return numbers[name.casefold()]


def with_relation(network: CityNetwork, cell: int, neighbor: int) -> CityNetwork:
    """Return the network with a neighbour relation added."""
    return network.with_cell(cell, missing_neighbors=network.cells[cell].missing_neighbors - {neighbor})


def with_changes(network: CityNetwork, rows: Sequence[ChangeRow]) -> tuple[CityNetwork, list[str]]:
    """Return the network after a list's changes, and a description of each row that has no effect in a city."""
    changed, without_effect, asked = network, [], dict[tuple[object, ...], float]()
    names = {cell.name for cell in network.cells}
    for row in rows:
        try:
            if row.parameter in SETTINGS:
                cell = cell_number(network, row.cell)
                value = row.new_value(present_value(network, cell, row.parameter))
                holder = network.cells[cell].antenna if row.parameter in ("tilt_deg", "azimuth_deg") else cell
                if asked.setdefault((holder, row.parameter), value) != value:
                    raise InputError(f"{row.cell} or its antenna has another {row.parameter} above; keep one")
                changed = with_setting(changed, cell, row.parameter, value, row.tilt_part)
            elif row.parameter == "site_check":
                changed = repaired(changed, network.site_of(cell_number(network, row.cell)))
            elif row.parameter == "neighbor_relation" and (other := row.proposed.partition(" ")[2]) in names:
                changed = with_relation(changed, cell_number(network, row.cell), cell_number(network, other))
            else:
                without_effect.append(row.describe())
        except InputError as error:
            raise InputError(f"{row.where}: {str(error).removeprefix(f'{row.where}: ')}") from None
    return changed, without_effect
