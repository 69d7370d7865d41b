"""Splitting a header into the words of the vocabulary, whatever its spaces and capitals."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ranpilot.drivetest.readers.columns import UNITS
from ranpilot.drivetest.readers.vocabulary import WORDS

UNKNOWN, NUMBER, UNIT = "unknown", "number", "unit"
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|%|[^\W\d_]")
_CONCEPTS = {spelling: (UNIT, 0) for spelling in UNITS if not spelling.isdigit()} | {
    spelling: (concept, place) for concept, text in WORDS.items() for place, spelling in enumerate(text.split())
}
_LONGEST = max(map(len, _CONCEPTS))
_UNKNOWN_COST = 4
_LETTER_PREFIXES = ("tilt", "downtilt", "bw", "beamwidth")
"""A single letter is a word only on its own or before one of these, as in `ETILT`."""


@dataclass(frozen=True)
class Word:
    """One word of a header."""

    text: str
    concept: str
    place: int = 0
    """Its position among the concept's spellings."""


def squash(text: str) -> str:
    """Return text in lower case and American spelling, with no spaces or punctuation."""
    return re.sub(r"[^\w%]|_", "", text.casefold()).replace("neighbour", "neighbor").replace("isation", "ization")


@lru_cache(maxsize=1 << 14)
def split_words(header: str) -> tuple[Word, ...]:
    """Return the fewest words that spell a header.

    Punctuation and spaces cut it into chunks, and capitals and digits cut those into pieces. A known word may be any
    part of one chunk, or span several whole pieces. An unknown word is always one whole piece.
    """
    text, piece_end, breaks = "", dict[int, int](), set[int]()
    for chunk in re.split(r"[^\w%]|_", header):
        breaks.add(len(text))
        for piece in map(squash, _PIECE.findall(chunk)):
            piece_end[len(text)], text = len(text) + len(piece), text + piece
    edges = {*piece_end, len(text)}

    def may_be_a_word(start: int, end: int) -> bool:
        if start in edges and (end in edges or text[end:] in _LETTER_PREFIXES):
            return text[start:end] != "n" or text[end : end + 1].isdecimal()
        cuts_a_number = text[end - 1 : end + 1].isdecimal() and end not in edges
        return end - start > 1 and not cuts_a_number and not any(start < place < end for place in breaks)

    best: dict[int, tuple[float, tuple[Word, ...]]] = {len(text): (0, ())}
    for start in reversed(range(len(text))):
        options = [
            (1 if end in edges else 1.1, end, Word(text[start:end], *_CONCEPTS[text[start:end]]))
            for end in range(start + 1, min(start + _LONGEST, len(text)) + 1)
            if end in best and text[start:end] in _CONCEPTS and may_be_a_word(start, end)
        ]
        if (end := piece_end.get(start, -1)) in best:
            piece = text[start:end]
            options.append(
                (1, end, Word(piece, NUMBER)) if piece.isdecimal() else (_UNKNOWN_COST, end, Word(piece, UNKNOWN))
            )
        if options:
            cost, end, word = min(options, key=lambda option: (option[0] + best[option[1]][0], -option[1]))
            best[start] = (cost + best[end][0], (word, *best[end][1]))
    return best[0][1]
