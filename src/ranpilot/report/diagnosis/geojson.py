"""Routes, squares, problems, bad spots and cells as GeoJSON (RFC 7946). Each feature's `layer` says which it is."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.kml import POINTS_A_FILE
from ranpilot.report.diagnosis.plot_data import plotted_rows


def _feature(layer: str, kind: str, coordinates: object, properties: Mapping[str, Any]) -> dict[str, object]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"layer": layer, **properties}}


def _features(contents: Contents) -> Iterator[dict[str, object]]:
    drives = contents.conclusion.read
    for item in drives:
        if len(places := item.places(plotted_rows(item, len(drives), POINTS_A_FILE))) > 1:
            properties = {"drive": item.diagnosis.drive, "summary": item.diagnosis.summary}
            yield _feature("route", "LineString", places.round(6).tolist(), properties)
    for layer, name in (
        ("problem", "problems"),
        ("bad spot", "spots"),
        ("audit", "audit"),
        ("comparison", "comparison"),
    ):
        for row in json.loads(contents.frames[name].dropna(subset="longitude").to_json(orient="records")):
            yield _feature(layer, "Point", [row["longitude"], row["latitude"]], row)
    for sector in contents.sectors.all:
        if sector.place:
            yield _feature("cell", "Point", sector.place, {"name": sector.name, **sector.settings})


def _squares(contents: Contents) -> list[str]:
    """Return the squares' features as text. There can be very many, so pandas writes their properties."""
    bins = contents.bins_frame.dropna(subset="longitude").assign(layer="square")
    lines = bins.to_json(orient="records", lines=True).splitlines() if len(bins) else []
    return [
        f'{{"type":"Feature","geometry":{{"type":"Point","coordinates":[{x},{y}]}},"properties":{properties}}}'
        for x, y, properties in zip(bins["longitude"].tolist(), bins["latitude"].tolist(), lines, strict=True)
    ]


def to_geojson(contents: Contents) -> bytes:
    """Return the GeoJSON file."""
    features = [*(json.dumps(item, allow_nan=False) for item in _features(contents)), *_squares(contents)]
    return f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}'.encode()
