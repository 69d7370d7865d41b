"""A campaign on tickets, in words and tables."""

from typing import Any

from ranpilot.campaign.adapter import Arms, WorldAdapter
from ranpilot.campaign.objective import Measure
from ranpilot.report.campaign.inspector import Inspector
from ranpilot.report.campaign.presenter import Presenter, with_ends
from ranpilot.report.network.inspector import KIND_TITLES, TicketInspector
from ranpilot.report.page import Table
from ranpilot.worlds.network.summary import TicketArm, TicketScores, TicketSummary


def _columns(scores: TicketScores, intervals: bool) -> dict[str, str]:
    return {
        "share of oracle": with_ends(scores.share_interval, ".0%", ends=intervals),
        "harm rate": with_ends(scores.harm_interval, ".0%", ends=intervals),
        "net gain, points": with_ends(scores.net_gain_pct, ".1f", ends=intervals),
        "5th percentile, Mbps": with_ends(scores.p5_gain_mbps, "+.1f", ends=intervals),
        "restrictions broken": str(scores.broken_restrictions),
    }


class TicketPresenter(Presenter[TicketSummary]):
    """Presents each arm's share of the oracle's gain and its harm."""

    def label(self, measure: Measure) -> str:
        return "net gain, points"

    def arm_columns(self, arm: TicketArm, intervals: bool) -> dict[str, str]:
        return _columns(arm, intervals)

    def further_tables(self) -> dict[str, Table]:
        arms: list[TicketArm] = self.in_rank_order()
        rows = [
            {"kind": f"{KIND_TITLES[kind]} ({scores.tickets})", "arm": arm.name}
            | _columns(scores, intervals=True)
            | {"model calls": str(scores.model_calls or "-"), "tool calls": str(scores.tool_calls)}
            | {"tokens": str(scores.tokens or "-")}
            for kind in arms[0].by_kind
            for arm in arms
            if (scores := arm.by_kind[kind])
        ]
        return {"By kind of ticket": Table.of(rows)}

    def key(self) -> list[str]:
        return [
            "A net gain is the gain in subscribers' typical throughput, in percent, minus the prices of the changes "
            "and visits. The share of the oracle compares the sums of the net gains.",
            "The harm rate is the share of the tickets that ended more than 1% worse.",
            "The two references are told what the messages mean, or what is really wrong, so they are not ranked.",
            "Brackets hold 95% confidence intervals over tickets.",
        ]

    def footnotes(self, adapter: WorldAdapter[Any]) -> list[str]:
        return [
            "The networks are simulated on ray-traced cities, whose buildings are from OpenStreetMap. "
            "The result holds under this contract only."
        ]

    def inspector(self, adapter: WorldAdapter[Any], arms: Arms) -> Inspector:
        return TicketInspector(adapter, arms)
