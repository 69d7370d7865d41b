"""Tables about a traced city and the network on it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ranpilot.city.catalog import CITIES
from ranpilot.report.page import Table

if TYPE_CHECKING:
    from ranpilot.city.tracing.result import TraceResult

KPI_TITLES = {
    "typical_mbps": "Subscribers' typical throughput (Mbps)",
    "p5_mbps": "Subscribers' 5th percentile (Mbps)",
    "no_service_pct": "Subscribers with no service (%)",
    "mean_load_pct": "Mean cell load (%)",
    "highest_load_pct": "Highest cell load (%)",
    "route_mean_mbps": "Mean throughput on the route (Mbps)",
    "route_p10_mbps": "10th percentile on the route (Mbps)",
    "route_weak_pct": "Route under -110 dBm (%)",
}


def site_table(result: "TraceResult") -> Table:
    """Return each site of a trace with its position and its reach."""
    rows = [
        [
            site.name,
            f"{site.x_m:.0f}",
            f"{site.y_m:.0f}",
            f"{site.height_m:g}",
            "below the roofs" if site.is_below_roofs else "above the roofs",
            f"{reach:.0f}",
        ]
        for site, reach in zip(result.header.sites, result.reach_pct, strict=True)
    ]
    return Table(["site", "east (m)", "north (m)", "height (m)", "mounted", "points reached (%)"], rows)


def kpi_table(before: Mapping[str, float], after: Mapping[str, float] | None) -> Table:
    """Return a network's true KPIs, and how a list of changes moved them."""
    if after is None:
        return Table(["true KPI", "value"], [[title, f"{before[name]:.1f}"] for name, title in KPI_TITLES.items()])

    def change(name: str) -> str:
        if name.endswith("_pct"):
            return f"{after[name] - before[name]:+.1f} points"
        return f"{after[name] / before[name] - 1:+.1%}" if before[name] else ""

    rows = [[title, f"{before[name]:.1f}", f"{after[name]:.1f}", change(name)] for name, title in KPI_TITLES.items()]
    return Table(["true KPI", "before", "after", "change"], rows)


def shipped_table() -> Table:
    """Return the shipped cities."""
    rows = [
        [
            name,
            str(city.settings.sites),
            str(round(city.settings.street_share * city.settings.sites)),
            "final measurements only" if city.is_held_out else "any",
        ]
        for name, city in CITIES.items()
    ]
    return Table(["city", "sites", "sites below the roofs", "use"], rows)
