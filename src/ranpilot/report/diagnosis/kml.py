"""Routes, sectors and problems for Google Earth and GIS tools."""

import html
import itertools
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.diagnosis.rules import TITLES
from ranpilot.radio.geometry import moved
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.legends import COLOURS, LEGENDS
from ranpilot.report.diagnosis.plot_data import plotted_rows
from ranpilot.report.diagnosis.sectors import Sector
from ranpilot.report.diagnosis.tables import proposal

SECTOR_RADIUS_M = 70
POINTS_A_FILE, POINTS_A_PROBLEM = 50_000, 100
_LINE_STYLES = {"problem": ("ff202020", 8), "sector": ("ff555555", 1)}
_LINE_STYLES |= {f"level-{n}": (f"ff{rgb[5:]}{rgb[3:5]}{rgb[1:3]}", 4) for n, rgb in enumerate(COLOURS)}


def _child(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)


def _placemark(folder: Element, name: str, style: str, description: str = "") -> Element:
    placemark = SubElement(folder, "Placemark")
    _child(placemark, "name", name)
    # Viewers render a description as HTML, so it is escaped for that as well as for XML.
    _child(placemark, "description", html.escape(description))
    _child(placemark, "styleUrl", f"#{style}")
    return SubElement(placemark, "MultiGeometry")


def _shape(parent: Element, kind: str, places: Sequence[Sequence[float]]) -> None:
    if len(places) >= (1 if kind == "Point" else 2):
        SubElement(SubElement(parent, kind), "coordinates").text = " ".join(f"{x:.6f},{y:.6f}" for x, y in places)


def _route(folder: Element, item: Diagnosed, drives: int) -> None:
    """Add a placemark for each class of RSRP, or of the first measure that the log has."""
    drive, rows = item.test.drive, plotted_rows(item, drives, POINTS_A_FILE)
    name = next(name for name in ("rsrp_dbm", *LEGENDS) if np.isfinite(getattr(drive, name)).any())
    legend, rows = LEGENDS[name], rows[np.isfinite((drive.longitude + getattr(drive, name))[rows])]
    classes, places = np.digitize(getattr(drive, name)[rows], legend.edges), item.places(rows).tolist()
    marks = {
        n: _placemark(folder, f"{legend.title} {legend.labels[n]} {legend.unit}", f"level-{n}")
        for n in np.unique(classes)
    }
    starts = np.flatnonzero(np.diff(classes, prepend=-1)).tolist()
    for start, end in itertools.pairwise([*starts, len(rows)]):
        _shape(marks[classes[start]], "LineString", places[start : end + 1])


def _problems(folder: Element, item: Diagnosed) -> None:
    for problem in item.diagnosis.problems:
        if problem.longitude is not None and problem.latitude is not None:
            description = f"{problem.start} to {problem.end}. {problem.causes[0].why} {proposal(problem)}"
            shapes = _placemark(folder, f"{problem.rank}. {TITLES[problem.primary_cause]}", "problem", description)
            rows = item.rows(problem)
            _shape(shapes, "Point", [(problem.longitude, problem.latitude)])
            _shape(shapes, "LineString", item.places(rows[:: 1 + len(rows) // POINTS_A_PROBLEM]).tolist())


def _sector(folder: Element, sector: Sector, place: tuple[float, float]) -> None:
    azimuth, pci = sector.settings.get("azimuth_deg"), sector.settings.get("pci")
    angles = np.radians(np.linspace(0, 360, 13) if azimuth is None else np.linspace(azimuth - 30, azimuth + 30, 7))
    arc = np.column_stack(moved(*place, SECTOR_RADIUS_M * np.sin(angles), SECTOR_RADIUS_M * np.cos(angles)))
    polygon = SubElement(_placemark(folder, sector.name, "sector", "" if pci is None else f"PCI {pci:g}"), "Polygon")
    _shape(SubElement(polygon, "outerBoundaryIs"), "LinearRing", [place, *arc.tolist(), place])


def to_kml(contents: Contents) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    for name, (colour, width) in _LINE_STYLES.items():
        style = SubElement(document, "Style", id=name)
        line = SubElement(style, "LineStyle")
        _child(line, "color", colour)
        _child(line, "width", str(width))
        _child(SubElement(style, "PolyStyle"), "color", "66999999")

    def folder(name: str) -> Element:
        element = SubElement(document, "Folder")
        _child(element, "name", name)
        return element

    drives = contents.conclusion.read
    for item in drives:
        _route(own := folder(item.diagnosis.drive), item, len(drives))
        _problems(own, item)
    cells = folder("cells")
    for sector in contents.sectors.all:
        if sector.place:
            _sector(cells, sector, sector.place)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
