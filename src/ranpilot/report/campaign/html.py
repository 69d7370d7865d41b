"""A campaign's page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.outcome_tables import Landscape
from ranpilot.report.campaign import tables
from ranpilot.report.campaign.inspector import Inspector
from ranpilot.report.campaign.plots import choices_plot, frontier_plot
from ranpilot.report.page import data_uri, render


@dataclass(frozen=True)
class CampaignReport:
    html: str
    frontier_uri: str
    choices_uri: str


def campaign_report(
    header: Header,
    summary: Summary,
    arms: Mapping[str, Sequence[RunRow]],
    landscape: Landscape,
    steps: Iterable[Mapping[str, Any]] | None = None,
) -> CampaignReport:
    """`steps` are one campaign's events. Without them the page compares several campaigns' models."""
    frontier = frontier_plot(summary, landscape, data_uri)
    choices, inspector = (
        choices_plot(arms, summary.objective.constraint, data_uri),
        Inspector(summary.objective, arms, landscape),
    )
    html = render(
        "campaign.html",
        header=header,
        summary=summary,
        alerts=tables.fallback_alerts(summary),
        cautions=tables.cautions(summary),
        ranking=tables.ranking_table(summary, intervals=True),
        costs=tables.cost_table(summary),
        comparisons=tables.comparison_table(summary),
        breakdowns=inspector.breakdowns(),
        decisions=None if steps is None else inspector.data(steps),
        frontier=frontier,
        choices=choices,
    )
    return CampaignReport(html, frontier, choices)


def load_libraries() -> None:
    """Import what a summary and its report need, for a caller that is waiting anyway."""
    for name in ("scipy.special", "matplotlib.figure", "matplotlib.backends.backend_agg"):
        import_module(name)
