"""Loading large libraries without the optional ones that they would pull in, which ranpilot does not use."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def unimportable(*modules: str) -> Iterator[None]:
    """In this block they fail to import, unless they are loaded already."""
    hidden: dict[str, Any] = dict.fromkeys(name for name in modules if name not in sys.modules)
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def lightgbm_core() -> Any:
    """LightGBM for NumPy arrays. Its support for scikit-learn and pandas would cost a second and 120 MB."""
    with _ONE_AT_A_TIME:
        return _lightgbm_core()


@cache
def _lightgbm_core() -> Any:
    if "lightgbm" in sys.modules:
        return import_module("lightgbm")
    with unimportable("sklearn", "pandas"):
        lightgbm = import_module("lightgbm")
    # Whoever imports it later gets a whole one.
    for name in [name for name in list(sys.modules) if name.partition(".")[0] == "lightgbm"]:
        del sys.modules[name]
    return lightgbm
