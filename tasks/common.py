"""What every flow's tasks share: options, progress, artifacts and output folders."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger, runtime
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ranpilot.errors import InputError
from ranpilot.report.page import Table, markdown_text
from ranpilot.storage.workspace import fresh_folder

# Prefect's result store would hold pickles. What is worth keeping goes to ranpilot's own JSON cache.
UNSTORED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


def unless_bad_input(task: object, task_run: object, state: State[Any]) -> bool:
    """A retry condition: trying again cannot mend the user's input."""
    return not isinstance(state.data, InputError)


def notify(message: str) -> None:
    """A warning for the flow's log and, since that is silenced there, for the terminal."""
    get_run_logger().warning(message)
    print(message, file=sys.stderr)


def own_folder(kind: str, name: str) -> str:
    """This flow run's output folder. A retry of the run gets the same one, and so resumes."""
    return fresh_folder(kind, name, runtime.flow_run.scheduled_start_time, runtime.flow_run.id)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar in the terminal and in the Prefect UI. Yields a function that advances it."""
    artifact = cast(UUID, create_progress_artifact(0.0, key=label.lower().replace(" ", "-"), description=label))
    done, posted = 0, time.monotonic()
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        row = bar.add_task(label, total=total)

        def advance(count: int) -> None:
            nonlocal done, posted
            done += count
            bar.update(row, completed=done)
            if done >= total or time.monotonic() - posted > 2:
                update_progress_artifact(artifact, 100.0 * done / max(total, 1))
                posted = time.monotonic()

        yield advance


def post(key: str, title: str, *parts: str | Table, image: str | None = None) -> None:
    """A Markdown artifact of paragraphs, tables and a figure, in which all text stays text."""
    blocks = [part.markdown() if isinstance(part, Table) else markdown_text(part) for part in parts]
    picture = [f"![{title}]({image})"] if image else []
    create_markdown_artifact("\n\n".join([f"## {title}", *blocks, *picture]), key=key, description=title)
