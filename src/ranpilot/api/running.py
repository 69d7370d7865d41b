"""Running a flow from Python or the terminal, and the arguments that several flows share."""

import importlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar, overload

from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.records import Record, parse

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
    """Return a path as text, which is what a flow's parameters take."""
    return None if path is None else os.fspath(path)


def model_settings(options: Mapping[str, object] | None, **named: str | None) -> ModelSettings:
    """Return a model's settings from its named arguments and its further options."""
    return parse(ModelSettings, {**named, **(options or {})}, "model flags")


def unless_block(settings: R, default: R, block: str | None, flag: str) -> R | None:
    """Return the settings, or None if a block is named in their place. Raise InputError if both are given."""
    if block and settings.plain() != default.plain():
        raise InputError(f"{flag} replaces the other flags of its group; give one or the other")
    return None if block else settings


@contextmanager
def _logging_kept() -> Iterator[None]:
    """Undo what importing Prefect does to the caller's logging.

    It gives the root logger a handler and a level, and closes every log file. Python opens a closed log file again
    only if its mode is to append.
    """
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    for logger in [root, *root.manager.loggerDict.values()]:
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.FileHandler) and handler.stream:
                handler.mode = "a"
    try:
        yield
    finally:
        root.setLevel(level)
        root.handlers[:] = handlers


def run_flow(name: str, announce: Announce | None, /, **parameters: Any) -> Any:
    """Run `ranpilot.flows.<name>.<name>`, and start and stop a Prefect server for it if there is none."""
    from ranpilot.runtime.local_api import prefect_api

    def load() -> Any:
        return getattr(importlib.import_module(f"ranpilot.flows.{name}"), name)

    with _logging_kept(), prefect_api(announce or (lambda link: None), load):
        from ranpilot.runtime.flow_run import run_watched

        return run_watched(load(), parameters)
