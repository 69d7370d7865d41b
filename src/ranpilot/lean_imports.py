"""Loading large libraries without the optional ones that they would pull in, which ranpilot does not use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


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


@cache
def lightgbm_core() -> Any:
    """LightGBM for NumPy arrays. Its support for scikit-learn and pandas would cost a second and 120 MB."""
    if "lightgbm" in sys.modules:
        return sys.modules["lightgbm"]
    with unimportable("sklearn", "pandas"):
        import lightgbm
    # Whoever imports it later gets a whole one.
    for name in [name for name in sys.modules if name.partition(".")[0] == "lightgbm"]:
        del sys.modules[name]
    return lightgbm
