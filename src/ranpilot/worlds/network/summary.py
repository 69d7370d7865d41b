"""A campaign's result on tickets: each arm's share of the oracle's gain and its harm, overall and by kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from ranpilot.agent.attempts import total_tokens
from ranpilot.campaign.analysis.intervals import Interval, binomial_interval, mean_interval, ratio_interval
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.analysis.summary import ArmSummary, Summary
from ranpilot.records import Record
from ranpilot.worlds.network.ticket import KIND_NAMES, Ticket

HARM_PCT = 1.0
"""A ticket is harmed if its subscribers' typical throughput ends more than this far under where it would have been."""


class TicketScores(Record):
    """An arm's result on some tickets."""

    tickets: int
    share_of_oracle: float | None
    """The sum of its net gains over the sum of the oracle's, or null if the oracle gains nothing."""
    share_interval: Interval | None
    net_gain_pct: Interval
    harm_rate: float
    harm_interval: Interval
    p5_gain_mbps: Interval
    """The change in the fifth percentile of the subscribers' throughput."""
    broken_restrictions: int
    changes: float
    visits: float
    """These two are means over the tickets."""


class KindScores(TicketScores):
    """An arm's result and costs on one kind of ticket."""

    model_calls: int
    tool_calls: int
    tokens: int | None


class TicketArm(ArmSummary, TicketScores):
    """An arm's result on all tickets."""

    by_kind: dict[str, KindScores]


class TicketSummary(Summary):
    """The content of `summary.json` on the world `network`."""

    arms: Sequence[TicketArm]


@dataclass(frozen=True)
class PlayedTicket:
    """One arm's runs on one ticket."""

    ticket: Ticket
    rows: list[RunRow]

    @property
    def score(self) -> Mapping[str, float]:
        """The metrics of the step that closed it."""
        return self.rows[-1].metrics


def played_tickets(rows: Sequence[RunRow], tickets: Sequence[Ticket]) -> list[PlayedTicket]:
    """Group one arm's runs by their ticket."""
    return [PlayedTicket(tickets[episode], list(own)) for episode, own in groupby(rows, lambda row: row.episode)]


def _scores(played: Sequence[PlayedTicket]) -> TicketScores:
    def each(metric: str) -> list[float]:
        return [item.score[metric] for item in played]

    best, harmed = [item.ticket.oracle_gain_pct for item in played], sum(gain < -HARM_PCT for gain in each("gain_pct"))
    share = ratio_interval(each("net_gain_pct"), best) if math.fsum(best) > 0 else None
    return TicketScores(
        tickets=len(played),
        share_of_oracle=share.mean if share else None,
        share_interval=share,
        net_gain_pct=mean_interval(each("net_gain_pct")),
        harm_rate=harmed / len(played),
        harm_interval=binomial_interval(harmed, len(played)),
        p5_gain_mbps=mean_interval(each("p5_gain_mbps")),
        broken_restrictions=round(sum(each("broken_restrictions"))),
        changes=fmean(each("changes")),
        visits=fmean(each("visits")),
    )


def _of_a_kind(played: Sequence[PlayedTicket]) -> KindScores:
    rows = [row for item in played for row in item.rows]
    return KindScores(
        **dict(_scores(played)),
        model_calls=sum(row.model_calls for row in rows),
        tool_calls=sum(row.tool_calls for row in rows),
        tokens=total_tokens(count for row in rows for count in (row.prompt_tokens, row.completion_tokens)),
    )


def with_ticket_scores(
    summary: Summary, arms: Mapping[str, Sequence[RunRow]], tickets: Sequence[Ticket]
) -> TicketSummary:
    """Return a summary with each arm's scores on these tickets."""
    scored = []
    for arm in summary.arms:
        played = played_tickets(arms[arm.name], tickets)
        kinds = {kind: [item for item in played if item.ticket.kind == kind] for kind in KIND_NAMES}
        by_kind: dict[str, KindScores] = {kind: _of_a_kind(own) for kind, own in kinds.items() if own}
        scored.append(TicketArm(**dict(arm), **dict(_scores(played)), by_kind=by_kind))
    return TicketSummary.model_validate(dict(summary) | {"arms": scored})
