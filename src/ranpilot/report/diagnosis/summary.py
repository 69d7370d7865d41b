"""The summary for a manager, with which the page, the workbook and the terminal open."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from ranpilot.diagnosis.acceptance import Kpi
from ranpilot.diagnosis.change_list import ListedChange
from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.radio.geometry import distance_m
from ranpilot.report.diagnosis.tables import some
from ranpilot.report.diagnosis.words import counted, in_words

if TYPE_CHECKING:
    from ranpilot.report.diagnosis.contents import Contents

FIRST_DATE_S = 1e9
"""A log whose times are smaller than this, in seconds since 1970, has no dates."""
CHANGES_NAMED, KPIS_NAMED = 3, 4
STATUSES = {
    "fixed": "fixed",
    "persists": "still there",
    "new": "new",
    "inconclusive": "inconclusive",
    "not driven": "not driven again",
}


def _dates(drives: Sequence[Diagnosed]) -> str:
    times = [
        time_s
        for item in drives
        for time_s in item.test.drive.time_s[[0, -1]]
        if FIRST_DATE_S < time_s < 5 * FIRST_DATE_S
    ]
    days = [f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d}" for time_s in ([min(times), max(times)] if times else [])]
    return " to ".join(dict.fromkeys(days))


def _cluster(contents: "Contents") -> str:
    conclusion, places = contents.conclusion, contents.bins[["longitude", "latitude"]].dropna().to_numpy()
    serving = {name for item in conclusion.diagnoses for name in item.serving_cells}
    text = (
        f"{contents.name}: " * bool(contents.name)
        + f"{counted(len(conclusion.results), 'drive')} and {counted(len(serving), 'serving cell')}"
    )
    if networks := sorted(set(filter(None, contents.networks.values()))):
        text += f", on {len(networks)} networks ({', '.join(networks)})"
    if len(places):
        longitude, latitude = np.median(places, axis=0)
        text += f", across {distance_m(*places.min(axis=0), *places.max(axis=0)) / 1000:.1f} km"
        text += f" around latitude {latitude:.3f}, longitude {longitude:.3f}"
    unread = len(conclusion.results) - len(conclusion.read)
    return f"{text}." + f" {unread} of the drives could not be read." * bool(unread)


def _kpi(item: Kpi) -> str:
    share = f"{item.value_pct:g}% of the {item.counted}, where {item.target_pct:g}% is needed"
    return f"On {item.network}, " * bool(item.network) + f"{item.kpi}: {share}"


def _result(kpis: Sequence[Kpi]) -> str:
    if not kpis:
        return "Not judged. The logs have nothing that an acceptance KPI needs."
    if not (
        missed := sorted((item for item in kpis if not item.is_met), key=lambda item: item.value_pct - item.target_pct)
    ):
        return f"PASS. It meets {'its one KPI' if len(kpis) == 1 else f'all {len(kpis)} KPIs'}."
    named = ". ".join(map(_kpi, missed[:KPIS_NAMED])) + f". The page lists {len(missed) - KPIS_NAMED} more" * (
        len(missed) > KPIS_NAMED
    )
    return f"FAIL. It misses {len(missed)} of {counted(len(kpis), 'KPI')}. {named}."


def _worst(contents: "Contents") -> str:
    if not contents.spots:
        is_scattered = any(not item.is_met and item.measure for item in contents.kpis)
        return (
            "No problem was found."
            + " The squares that miss a target are too scattered to form one. The map shows them." * is_scattered
        )
    spot, problems = contents.spots[0], sum(len(item.problems) for item in contents.spots)
    where = f" on {spot.network}" * bool(spot.network) + f", served by {spot.worst.serving_cell}" * bool(
        spot.worst.serving_cell
    )
    drives = f" in {counted(spot.drives, 'drive')}" if len(contents.conclusion.results) > 1 else ""
    cause, count = Counter(
        problem.primary_cause for item in contents.spots for _, problem in item.problems
    ).most_common(1)[0]
    text = f"Spot 1 on the map: {in_words(spot.cause)}{where}, for {spot.seconds} s{drives}."
    return text + f" Of all {problems} problems, the most frequent cause is {in_words(cause)}, with {count}." * (
        problems > 1
    )


def since_the_earlier_drives(contents: "Contents") -> str | None:
    """Return what changed between the earlier drives and these, or None if none were given."""
    diagnoses = contents.conclusion.diagnoses
    comparisons, alone = (
        [item.comparison for item in diagnoses if item.comparison],
        [item.drive for item in diagnoses if item.not_compared],
    )
    if not comparisons and not alone:
        return None
    counts = Counter[str](stretch.status for item in comparisons for stretch in item.stretches)
    listed = ", ".join(
        f"{counts[status]} {words}"
        for status, words in STATUSES.items()
        if counts[status] or status in list(STATUSES)[:3]
    )
    parts = [f"Problems: {listed}."] if comparisons else []
    if gains := [item.gain_pct for item in comparisons if item.gain_pct is not None]:
        spans = [item.interval_pct for item in comparisons if item.interval_pct]
        text = f"Mean throughput on the same roads changed by {np.median(gains):+.1f}%"
        if len(gains) == 1:
            parts.append(f"{text} ({spans[0][0]:+.1f}% to {spans[0][1]:+.1f}%).")
        else:
            rose, fell = sum(low > 0 for low, _ in spans), sum(high < 0 for _, high in spans)
            parts.append(
                f"{text} in the median drive. It clearly rose in {rose} of {len(gains)} drives and fell in {fell}."
            )
    parts += ["Load differs between days, so a difference in throughput need not come from a change."] * bool(
        comparisons
    )
    parts += [f"Not compared with an earlier drive: {some(alone)}."] * bool(alone)
    return " ".join([*parts, *filter(None, [contents.conclusion.plan.review_summary])])


def _wiring(contents: "Contents") -> str:
    plan = contents.conclusion.plan
    if plan.audit:
        return " ".join(
            f"{in_words(item.finding)}: {', '.join(item.cells)}." for item in plan.audit[:4]
        ) + f" And {len(plan.audit) - 4} more." * (len(plan.audit) > 4)
    return "None was found." if plan.fitted else "The wiring was not checked, as the files do not support a prediction."


def _plan(contents: "Contents") -> str:
    plan = contents.conclusion.plan
    visits = len({contents.sectors.site_of(item.cell) for item in plan.changes if item.cost != "remote"})
    remote, fixed = (
        sum(item.cost == "remote" for item in plan.changes),
        sum(item.status == "fixed" for item in plan.problems),
    )
    cost = f"It costs {counted(remote, 'remote change')} and {counted(visits, 'tower visit')}."
    cost += (
        f" It is predicted to fix {fixed} of the {counted(len(plan.problems), 'problem')} that it can affect."
        * bool(plan.problems)
    )
    sites = sum(item.needs_a_site for item in plan.problems)
    parts = [
        plan.situation,
        plan.summary,
        cost if plan.changes else None,
        f"Problems that need a new site: {sites}." if sites else None,
    ]
    return " ".join(filter(None, parts))


def change_in_words(listed: ListedChange) -> str:
    """Return a change as a short instruction."""
    change = listed.change
    if isinstance(change.proposed, str):
        what = f"collect {change.proposed}" if change.parameter == "collect" else change.proposed
        what = f"{in_words(change.parameter).lower()}: {what}" if change.parameter == "neighbor_relation" else what
    else:
        name, _, unit = in_words(change.parameter).partition(", ")
        name = name if name[1].isupper() or name[1].isdigit() else name.lower()
        what = f"{name} from {change.present:g} to {change.proposed:g} {unit}".strip()
    return f"{change.cell}: {what}" if change.cell else what[0].upper() + what[1:]


def _to_do(contents: "Contents") -> str:
    # A finding names several cells, but it is one job.
    jobs = [f"{', '.join(item.cells)}: {item.remedy}" for item in contents.conclusion.plan.audit]
    others = [item for item in contents.changes if item.change.parameter != "site_check"]
    others.sort(key=lambda item: 0 if item.predicted else 1 + 1 / max(len(item.problems), 1))
    # A long list of what might explain a problem is the last resort.
    jobs += sorted(map(change_in_words, others), key=lambda job: ";" in job)
    text = " ".join(f"({number}) {job}." for number, job in enumerate(jobs[:CHANGES_NAMED], 1))
    return (text or "Nothing.") + f" The change list has {len(jobs) - CHANGES_NAMED} more." * (
        len(jobs) > CHANGES_NAMED
    )


def summary(contents: "Contents") -> Iterator[tuple[str, str]]:
    """Yield the summary's headings, each with a few sentences."""
    conclusion = contents.conclusion
    earlier = _dates([item.earlier for item in conclusion.read if item.earlier])
    yield "Cluster", _cluster(contents)
    yield "Dates", (_dates(conclusion.read) or "The logs give none") + f", against {earlier}" * bool(earlier) + "."
    yield "Result", _result(contents.kpis)
    if since := since_the_earlier_drives(contents):
        yield "What changed", since
    yield "Worst", _worst(contents)
    yield "Wiring faults", _wiring(contents)
    yield "Your changes" if conclusion.is_whatif else "Plan", _plan(contents)
    if not conclusion.is_whatif:
        yield "To do first", _to_do(contents)
    if contents.questions:
        yield (
            "Questions",
            f"The files leave {counted(len(contents.questions), 'question')} open. The first: {contents.questions[0]}",
        )
