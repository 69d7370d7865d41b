"""What every report shares: escaping templates, inline figures and tables of text."""

import base64
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from ranpilot import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#555555")
COLUMN_IN = 3.4
"""The width of one column of a two-column paper."""


@dataclass(frozen=True)
class Table:
    """A table of text, formatted once for the terminal, the page and the Prefect UI."""

    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], keep: Collection[str] = ()) -> "Table":
        """Return rows as a table, without the columns that hold only dashes unless they are to be kept."""
        header = [name for name in (rows[0] if rows else ()) if name in keep or any(row[name] != "-" for row in rows)]
        return cls(header, [[row[name] for name in header] for row in rows])

    def only(self, *names: str) -> "Table":
        """Return the table with just those of these columns that it has, for a place that is narrow."""
        kept = [index for index, name in enumerate(self.header) if name in names]
        return Table([self.header[index] for index in kept], [[row[index] for index in kept] for row in self.rows])

    def markdown(self) -> str:
        lines = [list(map(markdown_text, row)) for row in [self.header, *self.rows]]
        lines.insert(1, ["---"] * len(self.header))
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_text(text: str) -> str:
    """Return text escaped so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#!~:@])", r"\\\1", " ".join(text.split()))


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("ranpilot.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(version=__version__, **values)


@contextmanager
def new_figure(width_in: float, height_in: float) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    style: dict[Any, object] = {
        "font.size": 9 if width_in > COLUMN_IN else 8,
        "text.parse_math": False,
        # Otherwise a user's own defaults would replace the layout that `laid_out` has fixed.
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.rc_context(style):
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def laid_out(figure: "Figure") -> "Figure":
    """Fix a finished figure's layout, and return it. Otherwise each save would lay it out and draw it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def data_uri(figure: "Figure") -> str:
    buffer, png = io.BytesIO(), {"compress_level": 3}
    laid_out(figure).savefig(buffer, format="png", dpi=120, metadata={"Software": None}, pil_kwargs=png)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
