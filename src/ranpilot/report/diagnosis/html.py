"""The page. Each view is a template in it, which a script shows at its own address and fills with Bokeh's plots."""

import importlib.util
import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ranpilot.diagnosis.conclusion import problem_name
from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.radio.carriers import NAMES
from ranpilot.report.diagnosis import plot_data, tables
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.legends import CHARTED, COLOURS, LEGENDS
from ranpilot.report.diagnosis.words import counted, in_words
from ranpilot.report.page import render

MARK = ("rank", "name", "address", "network", "status", "longitude", "latitude")


def _bokeh() -> list[str]:
    """Return BokehJS from the installed package.

    Importing that would take half a second, and none of its Python is needed.
    """
    spec = importlib.util.find_spec("bokeh")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "server/static/js"
    return [(folder / name).read_text(encoding="utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")]


def _network_names(contents: Contents) -> list[str]:
    """Return the networks, with that of the worst spot first."""
    worst = contents.spots[0].network if contents.spots else ""
    return sorted(set(contents.networks.values()) or {""}, key=lambda name: (name != worst, name))


def _stretches(contents: Contents, drive_numbers: dict[str, int]) -> list[dict[str, Any]]:
    """Return the rows of the comparison, each with its number and the address of its problem or its drive."""
    rows = json.loads(contents.frames["comparison"].to_json(orient="records"))
    return [
        row
        | {"rank": rank, "name": f"{in_words(row['status'])}: {in_words(row['cause'] or '')}"}
        | {"address": f"#drive/{drive_numbers[row['drive']]}" + f"/{row['problem']}" * bool(row["problem"])}
        | {"network": contents.networks[row["drive"]]}
        for rank, row in enumerate(rows, 1)
    ]


def _layers(contents: Contents) -> dict[str, plot_data.Layer]:
    conclusion, sectors = contents.conclusion, contents.sectors
    count = sum(2 if item.earlier else 1 for item in conclusion.read)
    names, settings, layers = _network_names(contents), conclusion.settings, {}
    for number, name in enumerate(names, 1):
        own = [item for item in conclusion.read if contents.networks[item.diagnosis.drive] == name]
        layers[f"network-{number}"] = plot_data.cluster_layer(
            own, sectors, settings, max(plot_data.MAX_SQUARES // len(names), 500)
        )
    layers |= plot_data.plan_layers(conclusion.picture, sectors) if conclusion.picture else {}
    layers |= {f"cell-{number + 1}": layer for number, layer in plot_data.cell_layers(conclusion.read, sectors).items()}
    for number, item in enumerate(conclusion.results, 1):
        if isinstance(item, Diagnosed):
            layers[f"drive-{number}"] = plot_data.drive_layer(item, sectors, count, settings)
            layers |= (
                {f"earlier-{number}": plot_data.drive_layer(item.earlier, sectors, count, settings)}
                if item.earlier
                else {}
            )
    return layers


def to_html(contents: Contents) -> bytes:
    """Return the page, which holds all its data and scripts."""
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
    stretches, networks = _stretches(contents, drive_numbers), _network_names(contents)
    shared = {
        "networks": networks,
        "stretches": [
            {name: row[name] for name in MARK} for row in stretches if row["status"] in ("fixed", "persists", "new")
        ],
        "findings": [
            {
                "longitude": item.longitude,
                "latitude": item.latitude,
                "name": f"{in_words(item.finding)}: {', '.join(item.cells)}",
            }
            | {"address": "#plan"}
            for item in conclusion.plan.audit
        ],
        "legends": {name: asdict(legend) | {"labels": legend.labels} for name, legend in LEGENDS.items()},
        "charted": CHARTED,
        "colours": COLOURS,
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
            {"longitude": spot.worst.longitude, "latitude": spot.worst.latitude, "name": in_words(spot.cause)}
            | {"rank": rank, "network": spot.network, "address": addresses[problem_name(*spot.problems[0])]}
            for rank, spot in enumerate(contents.spots, 1)
        ],
    }
    return render(
        "diagnosis/page.html",
        contents=contents,
        conclusion=conclusion,
        plan=conclusion.plan,
        sectors=sectors,
        networks=networks,
        stretches=stretches,
        counted=counted,
        drive_numbers=drive_numbers,
        addresses=addresses,
        problems_of_cell=problems_of_cell,
        changes_of_cell=changes_of_cell,
        tables=tables,
        words=in_words,
        problem_name=problem_name,
        shared=shared,
        layers=_layers(contents),
        bokeh=_bokeh(),
        image_host="://".join(urlsplit(settings.tile_url)[:2]) if settings.street_map else "",
    ).encode(errors="replace")
