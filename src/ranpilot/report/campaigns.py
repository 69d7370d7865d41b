"""A campaign's page, and the presenter for its world."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ranpilot.campaign.adapter import Arms, WorldAdapter
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.prompt import placeholders
from ranpilot.report.campaign.presenter import Presenter
from ranpilot.report.page import data_uri, render

PRESENTERS = {
    "LinkSummary": "ranpilot.report.link.presenter:LinkPresenter",
    "TicketSummary": "ranpilot.report.network.presenter:TicketPresenter",
}
"""The presenter for each class of summary. It is imported only when it is used."""


def present(summary: Summary, *, is_for_print: bool = False) -> Presenter[Any]:
    """Return the presenter for a summary: its world's own, or else the one for any world."""
    path = PRESENTERS.get(type(summary).__name__)
    presenter: type[Presenter[Any]] = pkgutil.resolve_name(path) if path else Presenter
    return presenter(summary, is_for_print=is_for_print)


@dataclass(frozen=True)
class CampaignReport:
    """A page, and its figures as titles and data URIs by their short names."""

    html: str
    figures: dict[str, tuple[str, str]]


def campaign_report(
    header: Header,
    adapter: WorldAdapter[Any],
    summary: Summary,
    arms: Arms,
    steps: Iterable[Mapping[str, Any]] | None = None,
) -> CampaignReport:
    """Return the page of one campaign, given its events as `steps`. Without them it compares several campaigns."""
    presenter = present(summary)
    figures, inspector = presenter.figures(adapter, arms, data_uri), presenter.inspector(adapter, arms)
    used = placeholders(header.prompt) if steps is not None else set()
    inspector.is_blind = bool(used) and "observation" not in used
    html = render(
        "campaign.html",
        header=header,
        summary=summary,
        presenter=presenter,
        is_blind=inspector.is_blind,
        is_reversed="actions_reversed" in used,
        footnotes=presenter.footnotes(adapter),
        breakdowns=inspector.breakdowns(),
        decisions=None if steps is None else inspector.data(steps),
        figures=figures.values(),
    )
    return CampaignReport(html, figures)
