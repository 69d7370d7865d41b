"""Reading notices with regular expressions that were written from the built-in training wordings alone.

It uses what any author of such patterns would: the handbook's names and codes anywhere in a sentence, digits before
`dB` or after `run`, and the training wordings' own words for each direction and each kind of amendment.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ranpilot.worlds.link.notices.grammar import Notice
from ranpilot.worlds.link.notices.wordings import RATIOS, NoticeSettings

_LOSS = re.compile(r"(?i)\b(drop|fall|decreas|weak|lower|degrad|reduc)")
_GAIN = re.compile(r"(?i)\b(rise|rais|increas|strong|higher|improv|boost)")
_CANCEL = re.compile(r"(?i)cancel|withdrawn|revoked|void")
_POSTPONE = re.compile(r"(?i)postpone|delay|defer")
_RUNS = re.compile(r"(?i)\bruns? (\d+)(?:\s*(?:-|to|through|until)\s*(?:run )?(\d+))?")
_COUNT, _DECIBELS, _ID = re.compile(r"(\d+) run"), re.compile(r"(\d+) ?dB"), re.compile(r"\bN\d+\b")


@dataclass
class _Job:
    first: int
    last: int
    shift_db: int


def _number(pattern: re.Pattern[str], text: str) -> int:
    return int(found[1]) if (found := pattern.search(text)) else 0


def _size_db(text: str, settings: NoticeSettings) -> int:
    named = [shift for code, shift in settings.procedures.items() if code in text]
    named += [shift for shift, words in RATIOS.items() if words.removesuffix(" of") in text]
    return named[0] if named else _number(_DECIBELS, text) * (bool(_GAIN.search(text)) - bool(_LOSS.search(text)))


def read_shift_db(notices: Sequence[Notice], run: int, settings: NoticeSettings) -> int:
    """Return the shift that the patterns find for a run. It is 0 where they find none."""
    jobs: dict[str, _Job] = {}
    for notice in notices:
        text, home = notice.text, (settings.sites[0], settings.sectors[0], settings.bands[0])
        other = jobs.get(found[0]) if (found := _ID.search(text)) else None
        shift_db = _size_db(text, settings) * all(re.search(rf"\b{re.escape(name)}\b", text) for name in home)
        if other and any(site in text for site in settings.sites):
            jobs[notice.id] = _Job(other.last + 1, other.last + _number(_COUNT, text), shift_db)
        elif other and _CANCEL.search(text):
            other.shift_db = 0
        elif other and _POSTPONE.search(text):
            other.first, other.last = (end + _number(_COUNT, text) for end in (other.first, other.last))
        elif other and other.shift_db and (size := _number(_DECIBELS, text)):
            other.shift_db = int(math.copysign(size, other.shift_db))
        elif runs := _RUNS.search(text):
            jobs[notice.id] = _Job(int(runs[1]), int(runs[2] or runs[1]), shift_db)
    return sum(job.shift_db for job in jobs.values() if job.first <= run <= job.last)
