"""What a header may mean, from its words: the quantity, the technology, whose it is, its index and its unit."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

from ranpilot.drivetest.readers.columns import COLUMNS, IDENTITY, MAX_NEIGHBORS, SIGHTING, UNITS, Column, TableKind
from ranpilot.drivetest.readers.formats import FORMATS
from ranpilot.drivetest.readers.vocabulary import MEANINGS, PENALTIES, Meaning
from ranpilot.drivetest.readers.words import NUMBER, UNIT, UNKNOWN, Word, split_words, squash

Leg = Literal["", "lte", "nr"]
Renames = Mapping[str, str]
"""For a user's header, without its punctuation, the name of a column or `IGNORE`."""
IGNORE = "ignore"
MAX_HEADER_CHARACTERS = 200
MAX_CANDIDATES = 4
MAX_UNKNOWN_WORDS = 2

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_HANDSET = re.compile(r"\s*:\s*\[(\d+)\]\s*$")
_BYTES_A_SECOND = re.compile(r"(?<![A-Za-z])([kKM]?)B(?:ytes?)?(?:/s|ps)\b")
_OWN_NAME = re.compile(r"(?:(lte|nr)_)?(neighbor_\d+_)?(\w+)")
_QUALIFIERS = {"lte", "nr", "neighbor", "serving", "primary", "secondary", "down", "up", "max", "min", "rx", "port"}
"""The concepts that count inside brackets. Anything else there is a unit or a remark."""
_OF_THE_HANDSET_ALONE = ("time", "date", "longitude", "latitude", "speed_kmh", "device", "operator", "state", "ping_ms")
_PER_MEANING, _PER_UNKNOWN_WORD, _IN_ANOTHER_UNIT = 10, 100, 1000


@dataclass(frozen=True)
class Match:
    """One possible meaning of a header."""

    name: str
    """A key of `COLUMNS`, or a name such as `neighbor_2_pci`."""
    column: Column
    unit: str
    """The unit that is stated or inferred, or empty."""
    penalty: float
    """If a table has several headers for one column, the lowest penalty wins."""
    leg: Leg = ""
    handset: str = ""
    is_guess: bool = False
    is_mapped: bool = False
    """Whether the user's own map of columns gave this meaning."""

    @cached_property
    def key(self) -> str:
        """The name with any technology and handset, such as `nr:rsrp_dbm@2`."""
        return f"{self.leg}{':' * bool(self.leg)}{self.name}{'@' * bool(self.handset)}{self.handset}"

    @property
    def has_foreign_unit(self) -> bool:
        """Whether the header states a unit that this column cannot have."""
        return bool(self.unit and self.column.units) and self.unit not in self.column.units

    def spelled(self) -> str:
        """Return this meaning as a line of a map of columns gives it."""
        name = f"{self.leg}_{self.name}".removeprefix("_")
        if not self.column.units or self.unit in ("", next(iter(self.column.units))):
            return name
        is_bit_rate = name.endswith("_mbps") and self.unit.endswith("bps")
        return name.removesuffix("mbps") + self.unit if is_bit_rate else f"{name} ({self.unit})"


@dataclass(frozen=True)
class Found:
    """A column of a file, with one of its possible meanings."""

    header: str
    index: int
    match: Match


def _own_name(kind: TableKind, text: str, unit: str) -> Match | None:
    """Return the meaning of one of ranpilot's own names, such as `nr_neighbor_2_pci` or `test_kbps`."""
    if not (parts := _OWN_NAME.fullmatch(text)):
        return None
    leg, neighbor, name = parts.groups("")
    suffix = UNITS.get(name.rpartition("_")[2], "")
    name = re.sub(r"_[kg]?bps$", "_mbps", name)
    if name not in COLUMNS[kind] or (neighbor and name not in SIGHTING) or ((leg or neighbor) and kind == "cells"):
        return None
    if neighbor and int(neighbor.split("_")[1]) > MAX_NEIGHBORS:
        return None
    return Match(neighbor + name, COLUMNS[kind][name], unit or suffix, -1, _leg(kind, name, {leg}))


def _leg(kind: TableKind, name: str, concepts: set[str]) -> Leg:
    if kind != "drive" or name in _OF_THE_HANDSET_ALONE or name == "technology":
        return ""
    is_of_a_signal = name not in IDENTITY
    return "nr" if "nr" in concepts or ("ss" in concepts and is_of_a_signal) else "lte" if "lte" in concepts else ""


def _matches(kind: TableKind, meaning: Meaning, order: int, words: Sequence[Word], unit: str) -> list[Match]:
    concepts, needs = {word.concept for word in words}, set(meaning.needs.split())
    unknown = sum(word.concept == UNKNOWN for word in words)
    if not needs <= concepts or unknown > MAX_UNKNOWN_WORDS * meaning.takes_unknown_words:
        return []
    if concepts - needs - set(meaning.allows.split()) - {"filler", UNKNOWN, NUMBER}:
        return []
    name, column = meaning.column, COLUMNS[kind][meaning.column]
    penalty = _PER_MEANING * order + _PER_UNKNOWN_WORD * unknown + len(words) / 1000
    penalty += sum(PENALTIES.get(concept, 0) for concept in concepts)
    penalty += sum(word.place for word in words if word.concept in needs) / 100
    match = Match(name, column, unit, penalty, _leg(kind, name, concepts), is_guess=meaning.is_guess or unknown > 0)
    numbers = [int(word.text) for word in words if word.concept == NUMBER]
    if {"rank", "cqi"} <= concepts:
        numbers = []
    found = []
    if kind in ("drive", "mr") and concepts & {"neighbor", "top"} and name in SIGHTING:
        place, *rest = numbers or [1]
        if place <= MAX_NEIGHBORS and rest in ([], [0], [1]):
            found.append(replace(match, name=f"neighbor_{place}_{name}"))
        match = replace(match, penalty=penalty + _PER_UNKNOWN_WORD)  # A scanner's best cell stands in for the server.
    # Apart from a neighbour's place, a number counts carriers, beams or ports, of which the first is the serving one.
    is_of_a_neighbor = "neighbor" in concepts and name not in ("is_neighbor", "neighbors")
    if not is_of_a_neighbor and max(numbers, default=0) <= 1:
        found.append(replace(match, penalty=match.penalty + sum(numbers) + len(numbers) / 2))
    return found


def _words_and_unit(text: str) -> tuple[list[Word], str]:
    words, unit = list(split_words(_BRACKETS.sub(" ", text))), ""
    if len(words) > 1 and words[-1].text in UNITS and words[-1].concept != NUMBER:
        unit = UNITS[words.pop().text]
    unit = next((UNITS[word.text] for word in words if word.concept == UNIT), unit)
    words = [word for word in words if word.concept != UNIT]
    for part in _BRACKETS.findall(text):
        inside = split_words(part)
        if squash(part) in UNITS:
            unit = UNITS[squash(part)]
        elif any(word.concept in _QUALIFIERS for word in inside) or all(word.concept == NUMBER for word in inside):
            words += [word for word in inside if word.concept in (*_QUALIFIERS, NUMBER)]
        elif all(word.concept in (UNKNOWN, NUMBER, UNIT) for word in inside):
            unit = unit or squash(part)
    return words, unit


@lru_cache(maxsize=1 << 14)
def recognise(kind: TableKind, header: str) -> tuple[Match, ...]:
    """Return every meaning that a header may have in a table of this kind."""
    if len(header) > MAX_HEADER_CHARACTERS:
        return ()
    text = unicodedata.normalize("NFKC", header).strip().replace("\xb0", "deg")
    handset = _HANDSET.search(text)
    text = _BYTES_A_SECOND.sub(r"\1bytes/s", _HANDSET.sub("", text))
    for log_format in FORMATS:
        for pattern, usual in log_format.rewrites.items():
            text = re.sub(pattern, usual, text, flags=re.IGNORECASE)
    words, unit = _words_and_unit(text)
    bare = _BRACKETS.sub("", text).strip()
    is_qualified = len(words) > len(_words_and_unit(bare)[0])
    if not is_qualified and (own := _own_name(kind, bare.casefold(), unit if bare != text else "")):
        found = [own]
    else:
        found, seen = [], list[str]()
        for meaning in MEANINGS[kind]:
            found += _matches(kind, meaning, seen.count(meaning.column), words, unit)
            seen.append(meaning.column)
    best = {match.key: match for match in sorted(found, key=lambda match: -match.penalty)}.values()
    return tuple(
        replace(match, handset=handset[1]) if handset and match.name not in _OF_THE_HANDSET_ALONE[:5] else match
        for match in best
    )


def _meanings(kind: TableKind, header: str, renames: Renames) -> Sequence[Match]:
    renamed = renames and (renames.get(squash(header)) or renames.get(squash(header.rpartition(" (")[0])))
    if renamed == IGNORE:
        return ()
    handset = _HANDSET.search(header)
    mapped = recognise(kind, renamed + (handset[0] if handset else "")) if renamed else ()
    return [replace(match, is_mapped=True, is_guess=False) for match in mapped[-1:]] or recognise(kind, header)


def find_columns(kind: TableKind, header: Sequence[str], renames: Renames) -> dict[str, list[Found]]:
    """Return, for each `Match.key`, the headers that may hold it, with the best first. Their order does not matter."""

    def rank(item: Found) -> tuple[float, str]:
        match = item.match
        return (
            -math.inf if match.is_mapped else match.penalty + _IN_ANOTHER_UNIT * match.has_foreign_unit,
            item.header.casefold(),
        )

    every = [
        Found(text.strip(), index, match)
        for index, text in enumerate(header)
        for match in _meanings(kind, text, renames)
    ]
    times = {squash(item.header) for item in every if item.match.name == "time"}
    units = {name: unit for item in FORMATS if item.signature in times for name, unit in item.default_units.items()}
    found: dict[str, list[Found]] = {}
    for item in sorted(every, key=rank):
        if item.match.name in units and not item.match.unit:
            item = replace(item, match=replace(item.match, unit=units[item.match.name]))
        found.setdefault(item.match.key, []).append(item)
    return {key: items[:MAX_CANDIDATES] for key, items in found.items()}
