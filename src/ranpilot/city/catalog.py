"""The scenes that come with Sionna RT, and the cities that come with ranpilot."""

from dataclasses import dataclass

from ranpilot.city.records import TraceSettings

OPENSTREETMAP = "Buildings (c) OpenStreetMap contributors, under the ODbL, as modelled by Sionna RT's authors"


@dataclass(frozen=True)
class BuiltInScene:
    """One of Sionna RT's scenes."""

    origin: tuple[float, float] = (0.0, 0.0)
    """The longitude and latitude of its origin, estimated from a landmark to within a few tens of metres."""
    credit: str = "A test scene of Sionna RT"


SCENES = {
    "munich": BuiltInScene((11.5759, 48.1377), OPENSTREETMAP),
    "etoile": BuiltInScene((2.2967, 48.8735), OPENSTREETMAP),
    "san_francisco": BuiltInScene((-122.4128, 37.8017), OPENSTREETMAP),
    "simple_street_canyon": BuiltInScene(),
    "empty": BuiltInScene(credit="Free space"),
}


@dataclass(frozen=True)
class ShippedCity:
    """How one of the shipped cities is traced."""

    scene: str
    settings: TraceSettings
    is_held_out: bool = False
    """Whether it is only for final measurements. No threshold or constant may be tuned on it."""


CITIES = {
    "munich-dense": ShippedCity("munich", TraceSettings(sites=10, seed=1)),
    "munich-sparse": ShippedCity("munich", TraceSettings(sites=6, seed=2)),
    "munich-streets": ShippedCity("munich", TraceSettings(sites=12, street_share=0.75, seed=3)),
    "etoile-dense": ShippedCity("etoile", TraceSettings(sites=7, seed=4)),
    "etoile-streets": ShippedCity("etoile", TraceSettings(sites=7, street_share=0.6, seed=5), is_held_out=True),
    "san-francisco-dense": ShippedCity("san_francisco", TraceSettings(sites=10, seed=6)),
    "san-francisco-streets": ShippedCity("san_francisco", TraceSettings(sites=12, street_share=0.6, seed=7)),
    "san-francisco-sparse": ShippedCity("san_francisco", TraceSettings(sites=6, seed=8), is_held_out=True),
}
