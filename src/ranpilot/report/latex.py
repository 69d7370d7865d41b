"""Tables as LaTeX that fits the width of a page. It needs the package booktabs."""

import re
import unicodedata
from collections.abc import Sequence

from ranpilot.report.page import Table

_SPELLED = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
NAME_WIDTH = r"0.18\linewidth"


def _escaped(text: str) -> str:
    plain = unicodedata.normalize("NFKD", " ".join(text.split())).encode("ascii", "replace").decode()
    return re.sub(
        r"[\\~^<>|&%$#_{}]",
        lambda found: rf"\{_SPELLED[found[0]]}{{}}" if found[0] in _SPELLED else rf"\{found[0]}",
        plain,
    )


def _name(text: str) -> str:
    """Return a name that may break across lines, however long it is."""
    words = (
        r"\allowbreak{}".join(map(_escaped, re.findall(r"[^-_/:.]{1,9}[-_/:.]*|[-_/:.]+", word)))
        for word in text.split()
    )
    return rf"\raggedright {' '.join(words)}"


def _stacked(lines: Sequence[str]) -> str:
    joined = r"\\{}".join(map(_escaped, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{joined}\end{{tabular}}" if len(lines) > 1 else joined


def latex_table(table: Table, key: Sequence[str]) -> bytes:
    """Return a ranking, whose second column holds names, with its key under it. An interval goes under its estimate."""
    # The intervals of gap closed can be very wide, so they are left to the CSV files.
    rows = [
        [
            cell.partition(" [")[0] if title == "gap closed" else cell
            for title, cell in zip(table.header, row, strict=True)
        ]
        for row in table.rows
    ]
    header = [_stacked(title.split(" ", 1)) for title in table.header]
    rows = [
        [
            _escaped(rank[:4] + "." if len(rank) > 4 else rank),
            _name(name),
            *(_stacked(re.split(r" (?=\[)", cell)) for cell in cells),
        ]
        for rank, name, *cells in rows
    ]
    lines = [
        r"\noindent\begin{minipage}{\linewidth}\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{@{{}}lp{{{NAME_WIDTH}}}{'r' * (len(header) - 2)}@{{}}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\par\smallskip\raggedright " + " ".join(map(_escaped, key)),
        r"\end{minipage}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()
