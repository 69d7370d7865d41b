"""A short drive through a healthy network, to which faults are then added."""

from dataclasses import dataclass, field

import numpy as np

from ranpilot.drivetest.simulated.cell import FULL_GRANTS, FULL_RBS, SimulatedCell
from ranpilot.radio.geometry import moved

S, N1, N2, N3 = range(4)


@dataclass(frozen=True)
class Fix:
    """One option of the answer."""

    action: str
    cell: int | None = None
    amount: int | None = None
    """An amount that fixes the fault, for Phase 2. With None, the usual amount is used."""
    futile_amount: int | None = None
    """An amount that is too small to fix the fault."""
    subtype: str = ""


@dataclass
class Scene:
    """The cells and the drive of one scenario.

    The serving cell is first, then its neighbours from the strongest down. Arrays are by row.
    """

    rng: np.random.Generator
    phase: int
    rows: int
    cells: list[SimulatedCell] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)
    amounts: dict[tuple[str, int, str], int] = field(default_factory=dict)
    """Amounts that a fault sets for options outside its answer."""
    offered: list[int] = field(default_factory=lambda: [S, N1])
    """The cells that options name."""
    offered_antennas: list[int] | None = None
    """The cells that tilt and azimuth options name, if those differ from `offered`."""
    traffic_age_h: int = 0

    def __post_init__(self) -> None:
        rng, rows = self.rng, self.rows
        step_s = rng.choice([1.0, 1.0, 1.0, 0.5, 2.0])
        self.seconds = step_s * (np.arange(rows) + rng.uniform(0, 0.9, rows))
        speed_m_s, heading = rng.choice([0.0, rng.uniform(1, 8)]), rng.uniform(0, 2 * np.pi)
        along = speed_m_s * (self.seconds - self.seconds.mean()) + rng.normal(0, 0.5, rows)
        self.centre = (rng.uniform(-120, 140), rng.uniform(-45, 60))
        self.longitude, self.latitude = moved(*self.centre, along * np.sin(heading), along * np.cos(heading))
        self.speed_kmh = np.full(rows, 3.6 * speed_m_s or np.nan)
        self._pcis = iter(rng.permutation(1008).tolist())
        self._sites = iter((rng.integers(10_000, 9_000_000) + rng.permutation(5000)).tolist())

        # Geometry orders the cells and shapes their signal. Slow shadowing then sets levels at which S is healthy.
        placed = [self.place_cell() for _ in range(rng.choice([4, 4, 5, 6, int(rng.integers(7, 14))]))]
        placed.sort(key=lambda cell: -cell.rsrp_dbm(*self.centre))
        self.fading_db = rng.uniform(0.8, 2.0)
        self._common_db = rng.normal(0, rng.uniform(1, 3), rows)
        self.level_dbm = np.empty((0, rows))
        level = rng.uniform(-94, -72)
        for cell in placed:
            self.add_cell(cell, level)
            level -= rng.uniform(2, 9)
        self.level_dbm[1:] = np.minimum(self.level_dbm[1:], self.level_dbm[S] + 1.5)

        self.serving = np.full(rows, S)
        self.sinr_db = rng.uniform(10, 20) + rng.uniform(-3.5, 3.5, rows)
        self.rbs = rng.choice([1.0, 1.0, rng.uniform(0.6, 1)]) * rng.uniform(0.9 * FULL_RBS, FULL_RBS, rows)
        self.grants = rng.choice([1.0, 1.0, rng.uniform(0.6, 1)]) * rng.uniform(0.96 * FULL_GRANTS, FULL_GRANTS, rows)
        self.cce_fail_rate = rng.uniform(0, rng.uniform(0.1, 0.24), rows)
        self.loss = np.ones(rows)
        """Throughput lost to causes beyond SINR, resource blocks and grants, as a factor."""

    def place_cell(self) -> SimulatedCell:
        """Return a new cell.

        Half of the cells point near the road, and the rest anywhere, as in an outdated site database.
        """
        rng = self.rng
        distance, bearing = rng.uniform(80, 1500), rng.uniform(0, 360)
        east, north = -distance * np.sin(np.radians(bearing)), -distance * np.cos(np.radians(bearing))
        max_power = int(rng.choice([32, 32, 35, 40]))
        cell = SimulatedCell(
            next(self._sites),
            int(rng.integers(1, 30)),
            next(self._pcis),
            *moved(*self.centre, east, north),
            azimuth_deg=int(bearing + rng.choice([rng.normal(0, 25), rng.uniform(0, 360)])) % 360,
            mechanical_tilt_deg=int(rng.integers(0, rng.choice([6, 16]))),
            digital_tilt_deg=int(rng.integers(0, 13)),
            height_m=rng.uniform(12, 55),
            power_dbm=max_power - int(rng.integers(1, 23)),
            max_power_dbm=max_power,
            pdcch_symbols=1 if self.phase == 1 else int(rng.choice([1, 1, 1, 2])),
        )
        cell.idle_counters(rng)
        return cell

    def add_cell(self, cell: SimulatedCell, level_dbm: float) -> int:
        shape = cell.rsrp_dbm(self.longitude, self.latitude) - cell.rsrp_dbm(*self.centre)
        fading = self._common_db + self.rng.normal(0, self.fading_db, self.rows)
        self.level_dbm = np.vstack([self.level_dbm, level_dbm + shape.clip(-3, 3) + fading])
        self.cells.append(cell)
        return len(self.cells) - 1

    def around(self, rows: np.ndarray, low: float, high: float, spread: float) -> np.ndarray:
        """Return values for some rows: one level that is drawn from a range, plus noise for each row."""
        return np.asarray(self.rng.uniform(low, high) + self.rng.uniform(-spread, spread, len(rows)))

    def log(self, row: int, *events: str) -> None:
        """Add signalling events just before a row."""
        at = self.seconds[min(row, self.rows - 1)] + self.rng.uniform(-0.9, 0.4)
        self.events += [(at + 0.2 * index, f"NR{event}") for index, event in enumerate(events)]

    def hand_over(self, row: int, cell: int, *reports: str) -> None:
        self.serving[row:] = cell
        self.log(row, *(reports or ["EventA3"]), "HandoverAttempt", "RandomAccessAttempt", "EventA3MeasConfig")

    def settle_on(self, row: int, cell: int) -> None:
        """Make a cell serve from this row on, with the healthy signal that the first serving cell had."""
        self.level_dbm[[S, cell], row:] = self.level_dbm[[cell, S], row:]
