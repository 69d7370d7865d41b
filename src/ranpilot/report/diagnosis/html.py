"""The page. Each view is a template in it, which a script shows at its own address and fills with Bokeh's plots."""

import importlib.util
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.diagnosis.conclusion import problem_name
from ranpilot.diagnosis.rules import TITLES
from ranpilot.radio.carriers import NAMES
from ranpilot.report.diagnosis import plot_data, tables
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.frames import lost_megabits
from ranpilot.report.diagnosis.legends import COLOURS, LEGENDS
from ranpilot.report.diagnosis.sectors import SHOWN
from ranpilot.report.page import PALETTE, render

WORDS = TITLES | SHOWN | {
    "crossed_feeders": "Crossed feeders",
    "wrong_azimuth": "Turned antenna",
    "misplaced_site": "Misplaced site",
    "unlisted_cell": "Heard but not listed",
    "full_buffer": "continuous download",
    "bursty": "bursts",
    "tests": "download tests",
    "none": "no traffic",
    "remote": "remote",
    "climb": "climb",
}  # fmt: skip


def _in_words(name: str) -> str:
    return WORDS.get(name) or name.replace("_", " ").capitalize()


def _bokeh() -> list[str]:
    """BokehJS, from the installed package. That takes half a second to import, and none of its Python is needed."""
    spec = importlib.util.find_spec("bokeh")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "server/static/js"
    return [(folder / name).read_text(encoding="utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")]


def _layers(contents: Contents) -> dict[str, plot_data.Layer]:
    conclusion, sectors = contents.conclusion, contents.sectors
    count = sum(2 if item.earlier else 1 for item in conclusion.read)
    layers = {"cluster": plot_data.cluster_layer(conclusion.read, sectors, conclusion.settings.bin_m)}
    layers |= plot_data.plan_layers(conclusion.picture, sectors) if conclusion.picture else {}
    layers |= {f"cell-{number + 1}": layer for number, layer in plot_data.cell_layers(conclusion.read, sectors).items()}
    for number, item in enumerate(conclusion.results, 1):
        if isinstance(item, Diagnosed):
            layers[f"drive-{number}"] = plot_data.drive_layer(item, sectors, count)
            layers |= {f"earlier-{number}": plot_data.drive_layer(item.earlier, sectors, count)} if item.earlier else {}
    return layers


def to_html(contents: Contents) -> bytes:
    conclusion, sectors, settings = contents.conclusion, contents.sectors, contents.conclusion.settings
    drive_numbers = {item.drive: number for number, item in enumerate(conclusion.diagnoses, 1)}
    addresses, problems_of_cell, changes_of_cell = {}, defaultdict(list), defaultdict(list)
    for diagnosis in conclusion.diagnoses:
        for problem in diagnosis.problems:
            addresses[problem_name(diagnosis, problem)] = f"#drive/{drive_numbers[diagnosis.drive]}/{problem.rank}"
            for cell in {problem.serving_cell, problem.causes[0].cell}:
                problems_of_cell[sectors.number(cell, diagnosis.drive)].append((diagnosis, problem))
    for listed in contents.changes:
        changes_of_cell[sectors.number(listed.change.cell)].append(listed)
    changed = {sectors.number(item.cell) for item in conclusion.plan.changes}
    shared = {
        "legends": {name: asdict(legend) | {"labels": legend.labels} for name, legend in LEGENDS.items()},
        "colours": COLOURS,
        "palette": PALETTE,
        "technologies": {int(code): name for code, name in NAMES.items()},
        "tiles": settings.tile_url if settings.street_map else None,
        "cells": [
            {
                "name": item.name,
                "place": item.place,
                "azimuth": item.settings.get("azimuth_deg"),
                "changed": n in changed,
            }
            for n, item in enumerate(sectors.all)
        ],
        "spots": [
            {"longitude": spot.worst.longitude, "latitude": spot.worst.latitude, "name": _in_words(spot.cause)}
            | {"rank": rank, "address": addresses[problem_name(*spot.problems[0])]}
            for rank, spot in enumerate(contents.spots, 1)
        ],
    }
    return render(
        "diagnosis/page.html",
        contents=contents,
        conclusion=conclusion,
        plan=conclusion.plan,
        sectors=sectors,
        ranked=sorted(conclusion.diagnoses, key=lambda item: (not item.error, -lost_megabits(item), -len(item.problems))),
        drive_numbers=drive_numbers,
        addresses=addresses,
        problems_of_cell=problems_of_cell,
        changes_of_cell=changes_of_cell,
        tables=tables,
        words=_in_words,
        lost_megabits=lost_megabits,
        problem_name=problem_name,
        shared=shared,
        layers=_layers(contents),
        bokeh=_bokeh(),
        image_host="://".join(urlsplit(settings.tile_url)[:2]) if settings.street_map else "",
    ).encode(errors="replace")
