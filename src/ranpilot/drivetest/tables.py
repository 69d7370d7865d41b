"""A drive test's five tables as arrays, with every measured cell resolved to a row of the cell table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, are_known_to_differ
from ranpilot.drivetest.msi import MsiPattern

NO_CELL = -1
EVENTS = ("a2", "a3", "a5", "handover", "reestablishment")
TRAFFIC_COUNTERS = (
    "dl_prb_pct",
    "ul_interference_dbm",
    "weak_coverage_ratio",
    "far_ratio",
    "cce_success_pct",
    "users",
    "dl_volume_gb",
    "user_throughput_mbps",
)


@lru_cache(maxsize=4096)
def cell_key(name: str) -> str:
    """Return a cell's name in a standard form, in which `0000277_12` and `277_12.0` are equal."""
    return "_".join(re.sub(r"^0+(?=\d)|[.,]0+$", "", part.strip()) for part in name.casefold().split("_"))


@dataclass
class Cells:
    """The cells' settings, by cell.

    Cells that were measured but are not listed come last, with only a PCI and carrier.
    """

    name: list[str]
    key: list[str]
    neighbor_pcis: list[frozenset[int] | None]
    """The configured neighbour relations, where the table lists them."""
    site_names: list[tuple[str, ...]]
    """The id and the name of each cell's site, as far as the table gives them."""
    antenna_pattern: list[MsiPattern | None]
    """Each cell's measured pattern, if the table names an MSI file that was found."""
    site: Floats
    """A number that the cells of one site share."""
    antenna: Floats
    """A number that the cells on one antenna share, where the table gives `antenna_id`."""
    locked: Floats
    """1 for a cell that may not be changed."""
    technology: Floats
    pci: Floats
    arfcn: Floats
    longitude: Floats
    latitude: Floats
    azimuth_deg: Floats
    """The mechanical plus the digital azimuth, clockwise from north."""
    mechanical_tilt_deg: Floats
    tilt_deg: Floats
    """The mechanical plus the electrical tilt. Positive is down."""
    min_electrical_tilt_deg: Floats
    max_electrical_tilt_deg: Floats
    horizontal_beamwidth_deg: Floats
    vertical_beamwidth_deg: Floats
    height_m: Floats
    bandwidth_mhz: Floats
    power_dbm: Floats
    max_power_dbm: Floats
    a2_threshold_dbm: Floats
    a5_threshold_dbm: Floats
    a3_offset_db: Floats
    a3_hysteresis_db: Floats
    pdcch_symbols: Floats

    NUMBERS: ClassVar[tuple[str, ...]]
    """The names of the fields that are arrays."""

    def __len__(self) -> int:
        return len(self.name)

    def with_unlisted(self, names: list[str], given: Mapping[str, list[float]]) -> "Cells":
        """Return these cells followed by others, of which only the `given` fields are known."""
        if not names:
            return self
        count = len(names)
        unknown = [np.nan] * count
        arrays = {name: np.concatenate([getattr(self, name), given.get(name, unknown)]) for name in self.NUMBERS}
        return Cells(
            name=self.name + names,
            key=self.key + names,
            neighbor_pcis=self.neighbor_pcis + [None] * count,
            site_names=self.site_names + [()] * count,
            antenna_pattern=self.antenna_pattern + [None] * count,
            **arrays,
        )

    @cached_property
    def index(self) -> Mapping[str, int]:
        """Each cell's index, by the `cell_key` of its id and of its name."""
        return {cell_key(label): index for labels in (self.name, self.key) for index, label in enumerate(labels)}


Cells.NUMBERS = tuple(item.name for item in fields(Cells)[5:])


@dataclass
class Sightings:
    """Which cells each row of a log measured."""

    serving: Indices
    """The serving cell of each row, or `NO_CELL` if it is unknown."""
    rsrp_dbm: Floats
    neighbors: Indices
    """The neighbours as [row, column]. `NO_CELL` stands for none, and for the serving cell if it is listed again."""
    neighbor_rsrp_dbm: Floats

    @cached_property
    def margin_db(self) -> Floats:
        """How much stronger each neighbour is than the serving cell, as [row, column]."""
        return self.neighbor_rsrp_dbm - self.rsrp_dbm[:, None]


@dataclass
class Drive(Sightings):
    """A drive's samples, in time order."""

    time_s: Floats
    longitude: Floats
    latitude: Floats
    speed_kmh: Floats
    sinr_db: Floats
    rsrq_db: Floats
    technology: Floats
    """A code of `radio.carriers`. The other radio columns are of this technology alone, and are NaN on 2G and 3G."""
    is_on_nr_carrier: Flags
    """Whether NR itself was measured. A phone also says 5G while it only camps on an LTE anchor."""
    bandwidth_mhz: Floats
    timing_advance: Floats
    throughput_mbps: Floats
    """The downlink rate of LTE and NR together. It is NaN while the handset is idle, in a call, or on 2G or 3G."""
    uplink_mbps: Floats
    is_out_of_service: Flags
    """Whether the log says that there was no service, or shows no cell although it has one in most rows."""
    is_idle: Flags
    is_test: Flags
    """Whether the throughput is that of one whole transfer, of `payload_mb` where that is known."""
    payload_mb: Floats
    ping_ms: Floats
    rbs: Floats
    grants: Floats
    cce_fail_rate: Floats
    bler_pct: Floats
    mcs: Floats
    cqi: Floats
    rank: Floats

    def __len__(self) -> int:
        return len(self.time_s)


@dataclass
class Signaling:
    """The sorted times of each kind of event. The PCIs in such logs are unreliable, so they are not read."""

    times_s: Mapping[str, Floats]

    def count(self, event: str, start_s: float, end_s: float) -> int:
        """Return how many events of a kind lie between two times, ends included."""
        times = self.times_s[event]
        return int(np.searchsorted(times, end_s, "right") - np.searchsorted(times, start_s))


@dataclass
class Traffic:
    """The counters, with one entry for each cell and hour."""

    cell: Indices
    time_s: Floats
    counters: Mapping[str, Floats]


@dataclass
class DriveTest:
    """One handset's drive on one network, with the tables that go with it."""

    drive: Drive
    cells: Cells
    listed_cells: int
    """How many of `cells` come from a cell table."""
    signaling: Signaling | None
    traffic: Traffic | None
    reports: Sightings | None
    ignored_columns: list[str] = field(default_factory=list)
    """The log's headers that were not used."""
    reading_notes: list[str] = field(default_factory=list)
    """What was inferred while the tables were read, and what of them was not used."""
    questions: list[str] = field(default_factory=list)
    """What the files leave ambiguous. Nothing that depends on an answer is used."""
    operator: str = ""
    part_key: str = ""
    """Identifies the handset and the operator within a log that has several. It is never written anywhere."""

    def of_cells(self, values: Floats, indices: Indices) -> Floats:
        """Return a cell attribute at each index, with NaN at `NO_CELL`."""
        return np.append(values, np.nan)[indices]

    @cached_property
    def carrier(self) -> Floats:
        """The ARFCN of each row's serving cell."""
        return self.of_cells(self.cells.arfcn, self.drive.serving)

    def co_channel(self, log: Sightings, rows: Indices) -> Floats:
        """Return each neighbour's margin as [row, column], with NaN where it is known to be on another carrier."""
        own, theirs = (self.of_cells(self.cells.arfcn, cells[rows]) for cells in (log.serving, log.neighbors))
        return np.where(are_known_to_differ(theirs, own[:, None]), np.nan, log.margin_db[rows])

    @cached_property
    def co_channel_margin_db(self) -> Floats:
        return self.co_channel(self.drive, np.arange(len(self.drive)))

    @cached_property
    def best_margin_db(self) -> Floats:
        """The margin of each row's strongest co-channel neighbour."""
        return np.asarray(np.fmax.reduce(self.co_channel_margin_db, axis=1, initial=np.nan))

    @cached_property
    def previous_serving(self) -> Indices:
        """The last known serving cell before each row."""
        serving = self.drive.serving
        last_known = np.maximum.accumulate(np.where(serving >= 0, np.arange(len(serving)), 0))
        return np.append(NO_CELL, serving[last_known[:-1]])

    @cached_property
    def handover_rows(self) -> Indices:
        """The first row on each new serving cell."""
        serving, before = self.drive.serving, self.previous_serving
        return np.flatnonzero((serving != before) & (serving >= 0) & (before >= 0))

    def within_one_technology(self, handover_rows: Indices) -> Indices:
        """Return the rows that are true handovers.

        Adding or losing the NR leg changes the serving cell, but is none.
        """
        new, old = (
            self.of_cells(self.cells.technology, cells[handover_rows])
            for cells in (self.drive.serving, self.previous_serving)
        )
        return handover_rows[~are_known_to_differ(new, old)]
