"""Running a flow from Python or the terminal, and the arguments that several flows share."""

import importlib
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, TypeAlias, TypeVar, overload

from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.records import Record, parse
from ranpilot.runtime.workers import HeadStart

R = TypeVar("R", bound=Record)
PathLike: TypeAlias = str | os.PathLike[str]
"""A path or an fsspec URL, such as s3://bucket/key."""
Announce: TypeAlias = Callable[[str], None]
"""Receives the link to the Prefect dashboard. Its fragment may hold a password, so keep it out of logs."""


@overload
def path_text(path: PathLike) -> str: ...
@overload
def path_text(path: None) -> None: ...
def path_text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def model_settings(options: Mapping[str, object] | None, **named: str | None) -> ModelSettings:
    return parse(ModelSettings, {**named, **(options or {})}, "model flags")


def unless_block(settings: R, default: R, block: str | None, flag: str) -> R | None:
    """The given settings, or None where a block stands in for them."""
    if block and settings.plain() != default.plain():
        raise InputError(f"{flag} replaces the other flags of its group; give one or the other")
    return None if block else settings


def quieten_prefect() -> None:
    """Prefect's log still reaches its UI. Set PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL=INFO to see it here too."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")


def run_flow(name: str, announce: Announce | None, head_start: HeadStart | None = None, /, **parameters: Any) -> Any:
    """Run `ranpilot.flows.<name>.<name>`, starting and stopping whatever it needs."""
    quieten_prefect()
    from ranpilot.runtime.local_api import prefect_api

    module = f"ranpilot.flows.{name}"

    def preload() -> None:
        if head_start:
            from ranpilot.runtime.local_cluster import started_early

            early.enter_context(started_early(head_start, module))
        importlib.import_module(module)

    with ExitStack() as early, prefect_api(announce or (lambda link: None), preload):
        from ranpilot.runtime.flow_run import run_watched

        return run_watched(getattr(importlib.import_module(module), name), parameters)
