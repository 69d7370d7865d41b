"""The work of one trace: a survey of the scene, then each site, each with its own cache key."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ranpilot.city.catalog import CITIES, SCENES, BuiltInScene
from ranpilot.city.file import City
from ranpilot.city.records import CityHeader, Point, Site, TraceSettings
from ranpilot.city.tracing import raytracer
from ranpilot.city.tracing.route import draw_places, draw_route
from ranpilot.city.tracing.scenes import CityScene, open_scene
from ranpilot.city.tracing.sites import listed_sites, place_sites, stand_on_the_ground
from ranpilot.drivetest.readers.sources import Reader
from ranpilot.errors import InputError
from ranpilot.records import Record, parse
from ranpilot.storage.digests import code_digest, digest
from ranpilot.storage.workspace import Workspace

MAP_STEP_M = 4.0
NO_ORIGIN = BuiltInScene().origin


def _text(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), np.uint8)


class StreetSurvey(Record):
    """A scene's sites, the points that they are traced to, and its map of buildings."""

    sites: list[Site]
    route_m: list[list[float]]
    places_m: list[list[float]]
    map_corner_m: Point
    map_step_m: float
    map_shape: list[int]
    buildings: str
    """The map's bits, in Base64."""


@dataclass(frozen=True)
class TraceJob:
    """A scene, and how it is to be traced."""

    name: str
    scene: CityScene
    settings: TraceSettings
    origin: tuple[float, float]
    credit: str
    listed: list[Site]
    """The sites of the user's cell table, if there is one."""

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        scene: str,
        given: dict[str, object],
        cells: str | None,
        origin: tuple[float, float] | None,
    ) -> "TraceJob":
        """Return the job for a scene, or for a shipped city, whose settings are then the defaults."""
        shipped = CITIES.get(scene)
        opened = open_scene(workspace, shipped.scene if shipped else scene)
        known = SCENES.get(opened.name, BuiltInScene(credit="The user's own scene"))
        if origin and not (abs(origin[0]) <= 180 and abs(origin[1]) <= 85):
            raise InputError(f"--origin takes a longitude and then a latitude (found {origin[0]:g},{origin[1]:g})")
        listed = []
        if cells:
            if {"sites", "street_share"} & given.keys():
                raise InputError("--cells gives the sites, so leave out --sites and --street-share")
            if origin is None and known.origin == NO_ORIGIN:
                raise InputError("with --cells, give the longitude and latitude of the scene's origin as --origin")
            listed = listed_sites(Reader({}).all_cells(workspace.locate(cells)), origin or known.origin, cells)
            given = given | {"sites": len(listed), "street_share": 0.0}
        settings = parse(TraceSettings, (shipped.settings.plain() if shipped else {}) | given, "settings")
        name = scene.rstrip("/").rpartition("/")[2].removesuffix(".xml")
        return cls(name, opened, settings, origin or known.origin, known.credit, listed)

    def _key(self, tracer: str, *parts: object) -> str:
        return digest([self.scene.key, tracer, code_digest("ranpilot.city.tracing"), *parts])

    def survey_key(self, tracer: str) -> str:
        return self._key(tracer, self.settings.plain(), [site.plain() for site in self.listed])

    def site_key(self, tracer: str, survey: StreetSurvey, site: Site) -> str:
        """Return a key that does not depend on the other sites, so that adding or moving one traces that one alone."""
        physics = self.settings.model_dump(exclude={"sites", "street_share"})
        position = site.x_m, site.y_m, site.ground_m + site.height_m
        return self._key(tracer, physics, position, survey.route_m, survey.places_m)

    def survey(self, on_gpu: bool) -> StreetSurvey:
        """Find the scene's streets, and lay out the sites, the route and the subscribers' places."""
        terrain = raytracer.survey_terrain(self.scene, self.settings, on_gpu)
        if terrain.is_street.sum() < 50:
            raise InputError(f"{self.scene.name}: it has no streets or open ground; check that z is up")
        for_sites, for_route, for_places = np.random.default_rng(self.settings.seed).spawn(3)
        every = terrain.squares(MAP_STEP_M)
        buildings = terrain.is_built[::every, ::every]
        return StreetSurvey(
            sites=stand_on_the_ground(terrain, self.listed)
            if self.listed
            else place_sites(terrain, self.settings, for_sites),
            route_m=draw_route(terrain, self.settings.route_samples, for_route).tolist(),
            places_m=draw_places(terrain, self.settings.places, for_places).tolist(),
            map_corner_m=terrain.corner_m,
            map_step_m=every * terrain.step_m,
            map_shape=list(buildings.shape),
            buildings=_text(np.packbits(buildings)),
        )

    def trace(self, survey: StreetSurvey, site: Site, on_gpu: bool) -> str:
        """Return one site's packed bundles, in Base64."""
        points = np.array(survey.route_m + survey.places_m)
        return _text(raytracer.trace_site(self.scene, site, points, self.settings, on_gpu))

    def city(self, survey: StreetSurvey, traces: Sequence[str], tracer: str) -> City:
        """Put the survey and each site's trace together."""
        header = CityHeader(
            name=self.name,
            credit=self.credit,
            origin=self.origin,
            settings=self.settings,
            sites=survey.sites,
            map_corner_m=survey.map_corner_m,
            map_step_m=survey.map_step_m,
            traced_with=tracer,
        )
        bundles = np.stack([_bytes(text).reshape(3, -1, self.settings.bundles) for text in traces], axis=1)
        buildings = np.unpackbits(_bytes(survey.buildings), count=np.prod(survey.map_shape)).reshape(survey.map_shape)
        return City(header, np.array(survey.route_m), np.array(survey.places_m), bundles, buildings.astype(bool))
