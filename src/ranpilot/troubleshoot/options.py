"""Parsing an option's label into the change that it describes."""

import math
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import lru_cache

from ranpilot.drivetest.tables import cell_key

ACTIONS = (
    *("server", "insufficient", "pdcch", "inc_power", "dec_power", "tilt_down", "tilt_up", "azimuth"),
    *("inc_a3", "dec_a3", "a2a5", "neighbor"),
)
UNKNOWN = "unknown"
_UP, _DOWN = r"\b(increase|raise|boost)", r"\b(decrease|reduce|lower)"
# The first rule whose patterns all match wins.
_RULES = (
    ("insufficient", r"insufficient|more data"),
    ("server", r"\bserver\b"),
    ("pdcch", r"pdcch"),
    ("neighbor", r"\badd", r"neighbou?r"),
    ("azimuth", r"azimuth"),
    ("tilt_up", r"tilt", rf"\blift|\braise|up-?tilt|\bup\b|{_DOWN} (the )?down-?tilt"),
    ("tilt_down", r"tilt", r"\bpress|down|\blower"),
    ("inc_a3", r"a3", _UP),
    ("dec_a3", r"a3", _DOWN),
    ("a2a5", r"a[25]", _DOWN),
    ("inc_power", r"power", _UP),
    ("dec_power", r"power", _DOWN),
)
_COMPILED = [(action, [re.compile(pattern) for pattern in patterns]) for action, *patterns in _RULES]
_CELL = re.compile(r"(?<![\w-])([a-z0-9-]+(?:_[a-z0-9]+)+)")
_AMOUNT = re.compile(r"\bby (\d{1,4}(?:[.,]\d+)?) ?(dbm|db|deg|°)?")
_SYMBOLS = re.compile(r"(?<!\d)(\d{1,2}) ?sym")


@dataclass(frozen=True)
class Option:
    id: str
    label: str
    action: str
    targets: tuple[str, ...]
    """The keys of the cells that it names: none, one, or the two of a neighbour relation."""
    amount: float
    """The size of the change in degrees, decibels or PDCCH symbols, or NaN if the label gives none."""
    unit: str
    subtype: str
    """`a2`, `a5` or `a2a5` for a threshold change, else empty."""

    @property
    def change(self) -> tuple[str, frozenset[str], str]:
        """What the option changes, without the amount. An answer holds at most one option for each change."""
        return self.action, frozenset(self.targets), self.subtype


@lru_cache(maxsize=4096)
def _meaning(words: str) -> tuple[str, float, str, str]:
    """Return the action, amount, unit and subtype of a label from which the cells have been removed."""
    action = next((name for name, patterns in _COMPILED if all(p.search(words) for p in patterns)), UNKNOWN)
    amount, unit = math.nan, ""
    if action == "pdcch" and (symbols := _SYMBOLS.search(words)):
        amount, unit = float(symbols[1]), "symbols"
    elif stated := _AMOUNT.search(words):
        amount, unit = float(stated[1].replace(",", ".")), "deg" if action.startswith(("tilt", "azimuth")) else "dB"
    return action, amount, unit, "".join(event for event in ("a2", "a5") if event in words and action == "a2a5")


def parse_option(option_id: str, label: str) -> Option:
    parts = _CELL.split(" ".join(label.casefold().split()))
    action, amount, unit, subtype = _meaning("".join(parts[::2]))
    return Option(option_id, label, action, tuple(map(cell_key, parts[1::2])), amount, unit, subtype)


def join_ids(ids: Iterable[str]) -> str:
    """Return option ids in ascending numeric order, such as `C5|C9|C13`."""

    def order(option_id: str) -> tuple[int, str]:
        digits = re.search(r"\d{1,18}", option_id)
        return int(digits[0]) if digits else -1, option_id

    return "|".join(sorted(ids, key=order))


def split_ids(text: str) -> list[str]:
    return [part for part in re.split(r"[|,;\s]+", text.strip()) if part]


def iou(chosen: Set[object], true: Set[object]) -> float:
    return len(chosen & true) / len(chosen | true) if chosen or true else 0.0
