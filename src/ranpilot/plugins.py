"""A user's own code, named by import path."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

from ranpilot.errors import InputError
from ranpilot.storage.digests import sha256

IMPORT_PATH = r"^[A-Za-z_][\w.]*:[A-Za-z_]\w*$"


def load_plugin(path: str) -> Any:
    """The callable at `package.module:name`; the working folder is searched after installed packages."""
    module, _, name = path.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"cannot import {path}: {error}. Install it or run from the folder that holds it") from None
    if not callable(found):
        raise InputError(f"{path} is not a function or a class")
    return found


def plugin_digest(path: str) -> str:
    """A digest of the plugin's module and of the modules from the user's project that it imports."""
    load_plugin(path)
    package = path.partition(":")[0].partition(".")[0]
    pending, sources = [sys.modules[path.partition(":")[0]]], {}
    home = Path(pending[0].__file__ or ".").parent
    while pending:
        module = pending.pop()
        file = getattr(module, "__file__", None)
        if module.__name__ in sources or not file:
            continue
        if module.__name__.partition(".")[0] == package or Path(file).parent == home:
            sources[module.__name__] = Path(file).read_bytes()
            pending.extend(filter(None, map(inspect.getmodule, vars(module).values())))
    return sha256(b"".join(sources[name] for name in sorted(sources)))
