"""The settings of a trace and of a network, and what a city's file says about itself."""

from typing import Annotated, Literal

from pydantic import Field, Strict

from ranpilot.records import Record, Seed

MAX_SITES, MAX_POINTS, MAX_BUNDLES = 200, 10_000, 32
Point = Annotated[tuple[float, float], Strict(False)]


class TraceSettings(Record):
    """Everything but the scene that decides a city's content."""

    sites: int = Field(default=7, ge=1, le=MAX_SITES)
    street_share: float = Field(default=0, ge=0, le=1)
    """The share of the sites that stand on poles in narrow streets. The others stand on roofs."""
    seed: Seed = 0
    frequency_ghz: float = Field(default=3.5, ge=1, le=10)
    places: int = Field(default=1000, ge=10, le=MAX_POINTS)
    """The number of points, spread over all streets, at which subscribers can be."""
    route_samples: int = Field(default=1200, ge=10, le=MAX_POINTS)
    """The greatest length of the drive, in seconds."""
    rays: int = Field(default=50_000, ge=100, le=1_000_000)
    """The number of rays that each site launches."""
    depth: int = Field(default=5, ge=0, le=8)
    """The greatest number of reflections and diffractions on a path."""
    scattering: float = Field(default=0.3, ge=0, le=1)
    """The coefficient of diffuse reflection, for every material that has none of its own."""
    bundles: int = Field(default=12, ge=1, le=MAX_BUNDLES)
    """The number of directions of departure that are kept for each site and point."""


class Site(Record):
    """A site, in the scene's coordinates: x is east, y is north and z is up."""

    name: str = Field(max_length=200)
    x_m: float
    y_m: float
    height_m: float = Field(gt=0)
    """The antennas' height above the ground."""
    ground_m: float = 0
    is_below_roofs: bool = False
    azimuths_deg: list[float] = Field(default_factory=list, max_length=12)
    """The sectors' azimuths, if a cell table gave them. Otherwise each network draws three."""


class CityHeader(Record):
    """The part of a city's file that is not an array."""

    format_version: Literal[1] = 1
    name: str
    credit: str
    """Where the buildings come from, and under which licence."""
    origin: Point
    """The longitude and latitude of the scene's origin."""
    settings: TraceSettings
    sites: list[Site] = Field(min_length=1, max_length=MAX_SITES)
    map_corner_m: Point
    map_step_m: float = Field(gt=0)
    """The south-west corner of the map of buildings, and the side of its squares."""
    traced_with: str


class NetworkSettings(Record):
    """Which network is put on a city, and which drive is made through it."""

    seed: Seed
    run: int = Field(ge=0, lt=1000)
    poor_share: float = Field(ge=0, le=1)
    bands: Literal[1, 2]
    faults: list[str]
