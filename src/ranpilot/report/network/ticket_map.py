"""A ticket's map as an SVG image: what was wrong, what the agent changed, and who gained and lost."""

from collections.abc import Sequence

import numpy as np

from ranpilot.campaign.world import ToolAction
from ranpilot.city.network import SLOWEST_MBPS
from ranpilot.radio.geometry import offsets_m
from ranpilot.report.page import render
from ranpilot.worlds.network.ticket import site_name
from ranpilot.worlds.network.work import Work

WIDTH, HIGHEST, MARGIN, SECTOR_LENGTH = 720, 560, 36, 24
NOTICEABLE = 1.1


def ticket_map(work: Work, actions: Sequence[ToolAction]) -> str:
    """Return the SVG text of the map of a closed ticket."""
    ticket, before, after = work.case.ticket, work.case.untouched, work.outcome
    city, places = after.city, after.city.places_m[:, :2]
    sites = np.array([[site.x_m, site.y_m] for site in city.header.sites])
    low, high = np.vstack([places, sites]).min(axis=0), np.vstack([places, sites]).max(axis=0)
    scale = float(min((np.array([WIDTH, HIGHEST]) - 2 * MARGIN) / (high - low)))

    def at(xy: np.ndarray) -> np.ndarray:
        return np.asarray(((xy - [low[0], high[1]]) * [scale, -scale] + MARGIN).round().astype(int))

    old, new = (np.log(np.maximum(network.service.mbps, SLOWEST_MBPS)) for network in (before, after))
    users = np.bincount(after.subscribers.place, minlength=len(places))
    change = np.bincount(after.subscribers.place, new - old, len(places)) / np.maximum(users, 1)
    groups = {"same": abs(change) <= np.log(NOTICEABLE), "gain": change > np.log(NOTICEABLE)}
    groups["loss"] = change < -np.log(NOTICEABLE)
    changes, sectors = work.standing_changes(), []
    for number, cell in enumerate(after.cells):
        turn, start = np.radians(after.antennas[cell.antenna].azimuth_deg), at(sites[after.site_of(number)])
        end = (start + SECTOR_LENGTH * np.array([np.sin(turn), -np.cos(turn)])).round()
        is_changed = any(changed == number for changed, _ in changes)
        sectors.append({"line": [*start, *end], "is_wrong": cell.name in ticket.truth_cells, "is_changed": is_changed})
    visited = [str(action.arguments["site"]) for action in actions if action.tool == "visit"]
    names, crowd = (
        {site_name(after, cell): after.site_of(cell) for cell in range(len(after.cells))},
        ticket.meaning.crowd,
    )
    return render(
        "ticket_map.svg",
        width=WIDTH,
        height=int(at(low)[1]) + MARGIN,
        dots={name: "".join(f"M{x} {y}h0" for x, y in at(places[chosen])) for name, chosen in groups.items()},
        gaining_pct=round(100 * float((new - old > np.log(NOTICEABLE)).mean())),
        losing_pct=round(100 * float((old - new > np.log(NOTICEABLE)).mean())),
        sectors=sectors,
        sites=[(name, *at(sites[site]), name in visited) for name, site in names.items()],
        crowd=crowd
        and [*at(np.array(offsets_m(*city.header.origin, crowd.longitude, crowd.latitude))), crowd.radius_m * scale],
        done=[*(text for _, text in changes), *(f"a visit to site {site}" for site in visited)],
        bar=100 * scale,
    )
