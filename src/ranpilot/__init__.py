"""Language models on 5G radio problems, inside hard bounds."""

import os
from importlib.metadata import version

__version__ = version("ranpilot")

# Prefect reads these when it is imported; both default to reporting usage to its makers.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
