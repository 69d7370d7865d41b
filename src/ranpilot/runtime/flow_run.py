"""What every flow run uses: task options, its name and its folder, progress and artifacts."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast
from uuid import UUID

from prefect import Flow, Task, get_run_logger, runtime, tags
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import TagsContext
from prefect.settings import PREFECT_FLOWS_HEARTBEAT_FREQUENCY, temporary_settings
from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from ranpilot.errors import InputError
from ranpilot.report.page import Table, markdown_text
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.history import HEARTBEAT_S
from ranpilot.storage.cache import Cache
from ranpilot.storage.workspace import fresh_folder

P = ParamSpec("P")
A = TypeVar("A")
T = TypeVar("T")
# By default Prefect would store a result as a pickle.
UNSTORED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
CACHED_BY_KEY: dict[str, Any] = {
    "cache_key_fn": lambda context, parameters: parameters["key"],
    "persist_result": True,
    "result_serializer": "json",
}
"""For a task that returns JSON data, and whose argument `key` is a digest of all its input and its code."""
MAX_NAME_CHARACTERS = 100
TAG = "ranpilot"
_SUBJECT = ContextVar("subject", default="")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Add a subject, such as one model of a suite, to the name of every task run and artifact in this block."""
    token = _SUBJECT.set(subject)
    try:
        yield
    finally:
        _SUBJECT.reset(token)


def _titled(text: str) -> str:
    return f"{text} ({subject})" if (subject := _SUBJECT.get()) else text


def artifact_key(text: str) -> str:
    """Return a valid artifact key for any text, with the current subject in it."""
    return "-".join(re.findall(r"[a-z0-9]+", _titled(text).lower()))[:MAX_NAME_CHARACTERS].rstrip("-")


def run_name(template: str) -> Any:
    """Return a `task_run_name` that fills the template from the task's arguments and adds the current subject."""
    return lambda parameters: _titled(template.format(**parameters))


def at_flow_level(task: Task[[Sealed[A]], Sealed[T]]) -> Callable[[A], T]:
    """Return a function that runs the task as a child of the flow, from whichever task or thread calls it.

    Prefect gives nested tasks one transaction, so one task's retry would show all the others as rolled back.
    """
    context = copy_context()
    return lambda argument: context.copy().run(task, Sealed(argument)).value


def cached_in(task: Task[P, T], cache: Cache) -> Task[P, T]:
    return task.with_options(result_storage=cache.prefect_folder(), refresh_cache=cache.refresh)


def untagged_tasks(body: Callable[P, T]) -> Callable[P, T]:
    """Decorate a flow's function so that its tasks do not inherit the flow run's tag `ranpilot`.

    A tagged task asks the server for a concurrency slot before it starts, which takes seconds if the database is busy.
    """

    @wraps(body)
    def run(*arguments: P.args, **named: P.kwargs) -> T:
        with TagsContext(current_tags=TagsContext.get().current_tags - {TAG}):
            return body(*arguments, **named)

    return run


def run_watched(flow: Flow[..., T], parameters: dict[str, Any]) -> T:
    """Run a flow with the heartbeats and the tag that the automation of `ranpilot deploy` watches."""
    with tags(TAG), temporary_settings({PREFECT_FLOWS_HEARTBEAT_FREQUENCY: HEARTBEAT_S}):
        return cast(T, flow(**parameters))


def named_for(parameter: str, otherwise: str = "") -> Callable[[], str]:
    """Return a function that names a flow run after the last part of the path in one of its parameters."""
    return lambda: short_name(runtime.flow_run.parameters.get(parameter) or otherwise)


def short_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2][:MAX_NAME_CHARACTERS]


def unless_bad_input(task: object, task_run: object, state: State[Any]) -> bool:
    """Tell Prefect to retry a task unless it failed on the user's input."""
    return not isinstance(state.data, InputError)


def notify(message: str) -> None:
    """Write a warning to the flow's log, and to standard error because the command line hides that log."""
    get_run_logger().warning(message)
    print(message, file=sys.stderr)


def own_folder(kind: str, name: str) -> str:
    """Return this flow run's output folder. A retry of the run gets the same folder, and so continues the work."""
    return fresh_folder(kind, name, runtime.flow_run.scheduled_start_time, runtime.flow_run.id)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar in the terminal and in the Prefect UI. Yield a function that advances it."""
    artifact = cast(UUID, create_progress_artifact(0.0, key=artifact_key(label), description=_titled(label)))
    done, posted = 0, time.monotonic()
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True, force_jupyter=False)
    ) as bar:
        row = bar.add_task(escape(_titled(label)), total=total)

        def advance(count: int) -> None:
            nonlocal done, posted
            done += count
            bar.update(row, completed=done)
            if done >= total or time.monotonic() - posted > 2:
                update_progress_artifact(artifact, 100.0 * done / max(total, 1))
                posted = time.monotonic()

        yield advance


def post(key: str, title: str, *parts: str | Table, image: str | None = None) -> None:
    """Post a Markdown artifact with paragraphs, tables and a figure. All text is escaped."""
    blocks = [part.markdown() if isinstance(part, Table) else markdown_text(part) for part in parts]
    picture = [f"![{title}]({image})"] if image else []
    heading = markdown_text(_titled(title))
    create_markdown_artifact("\n\n".join([f"## {heading}", *blocks, *picture]), artifact_key(key), heading)


def post_table(key: str, title: str, table: Table) -> None:
    """Post a table artifact, which Prefect's UI can search and its API returns as rows."""
    rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    create_table_artifact(rows, artifact_key(key), markdown_text(_titled(title)))
