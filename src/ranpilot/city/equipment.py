"""A network's bands, antennas and cells: their settings as the operator lists them, and their true wiring."""

from dataclasses import dataclass

from ranpilot.city.antenna import AntennaModel


@dataclass(frozen=True)
class Band:
    """One NR carrier."""

    name: str
    arfcn: int
    frequency_ghz: float
    bandwidth_mhz: int
    resource_blocks: int
    subcarrier_khz: int
    downlink_share: float
    """The share of the time that is downlink."""
    layers: int


HIGH_BAND = Band("n78", 636_666, 3.55, 100, 273, 30, 0.74, 4)
LOW_BAND = Band("n3", 368_000, 1.84, 20, 106, 15, 1.0, 2)
BANDS = (HIGH_BAND, LOW_BAND)
LEAVE_HIGH_BAND_DBM, RETURN_DB = -112.0, 4.0
"""Under this level a handset moves to the low band, if there is one. It returns when the level is this much higher."""
A3_HYSTERESIS_DB = 1.0


@dataclass(frozen=True)
class Antenna:
    """One panel on a site. All of its bands share its azimuth and its two tilts."""

    name: str
    site: int
    model: AntennaModel
    azimuth_deg: float
    mechanical_tilt_deg: float
    electrical_tilt_deg: float
    azimuth_error_deg: float = 0.0
    """How far clockwise of its listed azimuth the antenna really points."""
    stuck_tilt_deg: float | None = None
    """The electrical tilt at which its motor has stuck, whatever is set."""

    @property
    def tilt_deg(self) -> float:
        """The listed total tilt."""
        return self.mechanical_tilt_deg + self.electrical_tilt_deg


@dataclass(frozen=True)
class Cell:
    """One sector on one band."""

    name: str
    pci: int
    band: int
    """Its index in `BANDS`."""
    antenna: int
    """The antenna that the cell table lists for it."""
    wired_to: int
    """The antenna that its feeders really lead to."""
    power_dbm: float
    """The power of one resource element."""
    max_power_dbm: float
    a3_offset_db: float
    missing_neighbors: frozenset[int] = frozenset()
    """The cells to which it cannot hand over."""
    is_on: bool = True
