"""A user's own code: named by import path, or given as an object through the Python API."""

import base64
import importlib
import inspect
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from ranpilot.errors import InputError
from ranpilot.storage.digests import sha256, without_prose

IMPORT_PATH = r"^[A-Za-z_][\w.]*:[A-Za-z_]\w*$"
OBJECTS = "__object__"
"""The module that a contract names for code which was given as an object."""


def object_path(kind: str, name: str) -> str:
    """Return the path by which a contract and its evidence name an object."""
    return f"{OBJECTS}:{kind}_" + re.sub(r"\W", lambda match: f"_{ord(match[0]):x}_", name)


@dataclass
class _Object:
    value: Any

    @cached_property
    def packed(self) -> bytes:
        """The object's code and the values that it uses, serialised for a Dask worker. This is never stored."""
        import cloudpickle

        try:
            return bytes(cloudpickle.dumps(self.value))
        except Exception as error:
            raise InputError(f"{self.value!r} cannot be sent to a Dask worker: {error}") from None


_objects: ContextVar[Mapping[str, _Object]] = ContextVar("objects")


@contextmanager
def providing(objects: Mapping[str, Any]) -> Iterator[None]:
    """Make these objects loadable by their paths during this block."""
    token = _objects.set({path: _Object(value) for path, value in objects.items()})
    try:
        yield
    finally:
        _objects.reset(token)


def pack_objects(paths: Iterable[str]) -> dict[str, str]:
    objects = _objects.get({})
    return {path: base64.b64encode(objects[path].packed).decode() for path in paths if path in objects}


def load_plugin(path: str, carried: Mapping[str, str] | None = None) -> Any:
    """Return the callable at `package.module:name`. The working folder is searched after the installed packages."""
    module, _, name = path.partition(":")
    if carried and path in carried:
        return pickle.loads(base64.b64decode(carried[path]))
    if given := _objects.get({}).get(path):
        return given.value
    if module == OBJECTS:
        raise InputError(f"{path} was a Python object; give it again through the Python API, under the same name")
    try:
        found = getattr(_import_here(module), name)
    except Exception as error:
        raise InputError(f"cannot import {path}: {error}. Install it or run from the folder that holds it") from None
    if not callable(found):
        raise InputError(f"{path} is not a function or a class")
    return found


def _import_here(module: str) -> ModuleType:
    """Import a module, searching the working folder last. The search path is left as it was."""
    if module in sys.modules or (folder := str(Path.cwd())) in sys.path:
        return importlib.import_module(module)
    sys.path.append(folder)
    try:
        return importlib.import_module(module)
    finally:
        sys.path.remove(folder)


def plugin_digest(path: str) -> str:
    """Return a digest of a plugin's code, and of the modules from the user's project that it imports."""
    if given := _objects.get({}).get(path):
        named = [module for name, module in sorted(sys.modules.items()) if name.encode() in given.packed]
        return sha256(given.packed + b"".join(map(_project_sources, filter(_is_the_users, named))))
    load_plugin(path)
    return sha256(_project_sources(sys.modules[path.partition(":")[0]]))


def _is_the_users(module: ModuleType) -> bool:
    file, installed = getattr(module, "__file__", None), (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    is_ours = module.__name__.partition(".")[0] in ("ranpilot", "__main__")
    return bool(file) and not is_ours and not str(file).startswith(installed)


def _project_sources(first: ModuleType) -> bytes:
    package, home = first.__name__.partition(".")[0], Path(first.__file__ or ".").parent
    pending, sources = [first], {}
    while pending:
        module = pending.pop()
        file = getattr(module, "__file__", None)
        if module.__name__ in sources or not file:
            continue
        if module.__name__.partition(".")[0] == package or Path(file).parent == home:
            content = Path(file).read_bytes()
            sources[module.__name__] = without_prose(content) if file.endswith(".py") else content
            pending.extend(filter(None, map(inspect.getmodule, vars(module).values())))
    return b"".join(sources[name] for name in sorted(sources))
