"""Putting a drive's tables on one clock: the one that its log began on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ranpilot.arrays import Floats, greatest, least, median
from ranpilot.drivetest.readers.times import DAY_S, HOUR_S, Times

UNDATED_BEFORE_S = 365 * DAY_S
CHANGE_SLACK_S = 5.0


def is_newest_first(time_s: Floats) -> bool:
    steps = np.diff(time_s[~np.isnan(time_s)])
    if greatest(time_s) <= DAY_S:
        steps = (steps + DAY_S / 2) % DAY_S - DAY_S / 2  # a step over midnight is a short one
    return bool((steps < 0).sum() > (steps > 0).sum())


@dataclass(frozen=True)
class _Era:
    """A span of the log between changes of its clock, as written, and what brings it to the first one."""

    start_s: float
    end_s: float
    shift_s: float


def _steadied(time_s: Floats, *, may_change: bool) -> tuple[Floats, list[_Era]]:
    """Return times that count on past midnight if the log has no dates, and past a change of summer time if
    it states no offset.
    """
    rows = np.flatnonzero(~np.isnan(time_s))[:: -1 if is_newest_first(time_s) else 1]
    written = time_s[rows]
    if greatest(written) <= DAY_S:
        written = written + DAY_S * np.cumsum(np.diff(written, prepend=written[:1]) < -DAY_S / 2)
    steps, shifts = np.diff(written, prepend=written[:1]), np.zeros(len(written))
    if may_change and (slack := max(CHANGE_SLACK_S, 3 * median(steps[steps > 0]))) < HOUR_S / 10:
        # Clocks change on the hour or the half hour. A pause of the same length can start at any time.
        is_on_the_hour = written % (HOUR_S / 2) <= slack
        shifts = -HOUR_S * np.cumsum(
            np.sign(steps) * ((abs(abs(steps) - HOUR_S) <= slack) & (is_on_the_hour | (steps < 0)))
        )
    steadied = np.full(len(time_s), np.nan)
    steadied[rows] = written + shifts
    eras = [
        _Era(least(written[shifts == shift]), greatest(written[shifts == shift]), shift)
        for shift in set(shifts[np.flatnonzero(np.diff(shifts)) + 1])
    ]
    return steadied, eras


def _span(*columns: Floats) -> float:
    return greatest(np.array(list(map(greatest, columns)))) - least(np.array(list(map(least, columns))))


def _beside(log: Floats, eras: Sequence[_Era], log_offset_s: float, times: Times, reading: Floats) -> Floats:
    """Return another table's times on the log's clock. A table with no dates is taken to be from the log's day."""
    if times.utc_offset_s is not None and not np.isnan(log_offset_s):
        reading = reading - times.utc_offset_s + log_offset_s
    reading, _ = _steadied(reading, may_change=False)
    if least(np.array([median(log), median(reading)])) < UNDATED_BEFORE_S:
        reading = reading + DAY_S * np.nan_to_num(np.round((median(log) - median(reading)) / DAY_S))
    for era in eras:
        is_within = (reading >= era.start_s - CHANGE_SLACK_S) & (reading <= era.end_s + CHANGE_SLACK_S)
        reading = np.where(is_within, reading + era.shift_s, reading)
    return reading


def align(log: Times, others: Sequence[Times]) -> list[Floats]:
    """The log's times, then each other table's. Of ambiguous dates, the readings that lie closest together win.

    Stated UTC offsets count. A table that states none is taken to be on the log's clock.
    """
    plain = [times.readings[0] for times in (log, *others) if len(times.readings) == 1 and times.utc_offset_s is None]
    if (
        len(plain) > len(others)
        and all(values.min() > UNDATED_BEFORE_S for values in plain)
        and np.ptp(plain[0]) < HOUR_S / 2
    ):
        return plain  # A short, dated log cannot span a change of clock.
    options, offset_s = [], np.nan
    for reading in log.readings:
        if log.utc_offset_s is not None and np.isfinite(reading).any():
            offset_s = log.utc_offset_s[np.nanargmin(reading - log.utc_offset_s)]
            reading = reading - log.utc_offset_s + offset_s
        steady, eras = _steadied(reading, may_change=log.utc_offset_s is None)
        options.append([steady])
        for times in others:
            readings = [_beside(steady, eras, offset_s, times, item) for item in times.readings]
            options[-1].append(readings[0] if len(readings) == 1 else min(readings, key=partial(_span, steady)))
    return options[0] if len(options) == 1 else min(options, key=lambda option: _span(*option))
