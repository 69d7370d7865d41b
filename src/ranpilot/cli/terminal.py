"""Output for people. With --json it moves to standard error."""

import json
import os
import re
import sys

import rich.box
import rich.console
import rich.table

from ranpilot.report.page import Table

PIPED_WIDTH = 200


def printable(text: str) -> str:
    """Return text without terminal control codes, which a file or a server could have put in it."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


class _Console(rich.console.Console):
    def on_broken_pipe(self) -> None:
        """Discard the rest of the output, so that a reader which stops early, such as `head`, does not stop
        the work.
        """
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        stream = sys.stderr if as_json else sys.stdout
        self.is_interactive = stream.isatty()
        width = None if self.is_interactive else PIPED_WIDTH
        self._console = _Console(file=stream, width=width, markup=False, emoji=False, highlight=False)

    def say(self, *lines: str) -> None:
        for line in lines:
            self._console.print(printable(line), soft_wrap=True)

    def dashboard(self, link: str) -> None:
        """Print the dashboard's link. Its password is shown only on a terminal, and never in a pipe or a log file."""
        self.say(f"Prefect dashboard: {link if self.is_interactive else link.partition('/sign-in#')[0]}")

    def table(self, table: Table, most_rows: int | None = None) -> None:
        if self._as_json or not table.rows:
            return
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for name in table.header:
            shown.add_column(name, overflow="fold")
        for row in table.rows[:most_rows]:
            shown.add_row(*map(printable, row))
        self._console.print(shown)
        if len(table.rows) > shown.row_count:
            self.say(f"{len(table.rows) - shown.row_count} more rows are in the report.")

    def data(self, data: object) -> None:
        if self._as_json:
            try:
                print(json.dumps(data, indent=2, allow_nan=False), flush=True)
            except BrokenPipeError:
                _Console(file=sys.stdout).on_broken_pipe()
