"""A traced city, and its file: a NumPy archive with a versioned header and no pickle."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from ranpilot.arrays import Flags, Floats
from ranpilot.city.catalog import CITIES
from ranpilot.city.records import CityHeader
from ranpilot.errors import InputError, suggest
from ranpilot.records import explain
from ranpilot.storage.location import Location

MAX_BYTES = 1 << 29
NO_PATH = 255
LEAST_LOSS_DB, LOSS_STEP_DB, AZIMUTH_STEP_DEG, DEPRESSION_STEP_DEG, HIGHEST_DEG = 50.0, 0.5, 1.5, 0.5, -37.5
"""Each bundle is stored as three bytes, in these steps."""


def pack_bundles(gain: Floats, azimuth_deg: Floats, depression_deg: Floats) -> NDArray[np.uint8]:
    """Return bundles of paths as bytes, with a new first axis for the loss, the azimuth and the depression."""
    loss = np.round((-10 * np.log10(np.maximum(gain, 1e-30)) - LEAST_LOSS_DB) / LOSS_STEP_DB).clip(0, NO_PATH)
    azimuth = np.round(azimuth_deg / AZIMUTH_STEP_DEG) % (360 / AZIMUTH_STEP_DEG)
    depression = np.round((depression_deg - HIGHEST_DEG) / DEPRESSION_STEP_DEG).clip(0, 255)
    return np.array([loss, azimuth * (loss < NO_PATH), depression * (loss < NO_PATH)], dtype=np.uint8)


def unpack_bundles(packed: NDArray[np.uint8]) -> tuple[Floats, Floats, Floats]:
    """Return each bundle's linear gain between isotropic antennas, and its azimuth and depression at departure."""
    loss, azimuth, depression = packed
    gain = np.where(loss == NO_PATH, 0, 10 ** (-(LEAST_LOSS_DB + LOSS_STEP_DB * loss) / 10))
    return gain, AZIMUTH_STEP_DEG * azimuth, HIGHEST_DEG + DEPRESSION_STEP_DEG * depression


@dataclass(frozen=True, eq=False)
class City:
    """The paths from each site to the points of a route, and to places all over the streets."""

    header: CityHeader
    route_m: Floats
    """The handset's x, y and z at each second of the drive, as [point, 3]."""
    places_m: Floats
    """The places where subscribers can be, as [point, 3]."""
    bundles: NDArray[np.uint8]
    """The packed paths, as [3, site, point, bundle]. The route's points come first."""
    buildings: Flags
    """Whether each square of the map is built on, as [north, east]."""

    def to_bytes(self) -> bytes:
        """Return the content of the city's file. Equal cities give equal bytes."""
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            header=np.frombuffer(self.header.model_dump_json().encode(), np.uint8),
            route_m=self.route_m.astype(np.float32),
            places_m=self.places_m.astype(np.float32),
            bundles=self.bundles,
            buildings=self.buildings,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> "City":
        """Return the city in a file. Raise InputError if the file is damaged or is something else."""
        try:
            if sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
                raise InputError(f"{source}: it unpacks to more than {MAX_BYTES >> 20} MiB, which no city does")
            with np.load(io.BytesIO(content), allow_pickle=False) as data:
                header = CityHeader.model_validate_json(data["header"].tobytes())
                route, places = data["route_m"].astype(float), data["places_m"].astype(float)
                city = cls(header, route, places, data["bundles"], data["buildings"].astype(bool))
            city._check_shapes()
        except ValidationError as error:
            raise InputError(f"{source}: {explain(error)}; a newer ranpilot may have written this city") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, MemoryError) as error:
            raise InputError(f"{source}: not a city ({error}); make one with `ranpilot city trace`") from None
        return city

    def _check_shapes(self) -> None:
        points = np.concatenate([self.route_m, self.places_m])
        if not (
            points.shape[1:] == (3,)
            and np.isfinite(points).all()
            and min(len(self.route_m), len(self.places_m)) >= 2
            and self.bundles.dtype == np.uint8
            and self.bundles.shape == (3, len(self.header.sites), len(points), self.header.settings.bundles)
            and self.buildings.ndim == 2
        ):
            raise ValueError("its arrays do not fit its header")


@cache
def shipped_city(name: str) -> City:
    """Return one of the cities that come with ranpilot."""
    return City.from_bytes(files("ranpilot.city").joinpath(f"shipped/{name}.npz").read_bytes(), name)


def load_city(name_or_path: str) -> City:
    """Return a shipped city by its name, or the city in a file."""
    if name_or_path in CITIES:
        return shipped_city(name_or_path)
    location = Location.of(name_or_path)
    if not location.exists():
        raise InputError(f"{name_or_path}: no such file or shipped city; {suggest(name_or_path, CITIES)}")
    return City.from_bytes(location.read_input(MAX_BYTES), str(location))
