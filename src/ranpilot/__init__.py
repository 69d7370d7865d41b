"""Language models on 5G radio problems, inside hard bounds.

The names here are the Python API, which docs/python.md describes. Each is imported when it is first used.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from ranpilot.agent.errors import OutageError as OutageError
    from ranpilot.api.campaign import compare_campaigns as compare_campaigns
    from ranpilot.api.campaign import read_campaign as read_campaign
    from ranpilot.api.campaign import replay_campaign as replay_campaign
    from ranpilot.api.campaign import run_campaign as run_campaign
    from ranpilot.api.city import CityDriveView as CityDriveView
    from ranpilot.api.city import drive_city as drive_city
    from ranpilot.api.city import trace_city as trace_city
    from ranpilot.api.diagnosis import DiagnosisView as DiagnosisView
    from ranpilot.api.diagnosis import diagnose as diagnose
    from ranpilot.api.diagnosis import whatif as whatif
    from ranpilot.api.environments import make_env as make_env
    from ranpilot.api.link import simulate_link as simulate_link
    from ranpilot.api.suite import SuiteView as SuiteView
    from ranpilot.api.suite import export_campaigns as export_campaigns
    from ranpilot.api.suite import run_suite as run_suite
    from ranpilot.api.troubleshoot import TroubleshootView as TroubleshootView
    from ranpilot.api.troubleshoot import train_ranker as train_ranker
    from ranpilot.api.troubleshoot import troubleshoot_scenarios as troubleshoot_scenarios
    from ranpilot.api.views import CampaignView as CampaignView
    from ranpilot.campaign.toolkit import Toolkit as Toolkit
    from ranpilot.campaign.world import Tool as Tool
    from ranpilot.campaign.world import World as World
    from ranpilot.errors import IncompleteError as IncompleteError
    from ranpilot.errors import InputError as InputError
    from ranpilot.errors import RanpilotError as RanpilotError
    from ranpilot.errors import VerificationError as VerificationError
    from ranpilot.link.outcomes import Action as Action
    from ranpilot.link.policies import water_fill as water_fill
    from ranpilot.worlds.checker import check_world as check_world
    from ranpilot.worlds.link.world import ActionWithReading as ActionWithReading

    __version__: str

_EXPORTS = {
    "agent.errors": ("OutageError",),
    "api.campaign": ("compare_campaigns", "read_campaign", "replay_campaign", "run_campaign"),
    "api.city": ("CityDriveView", "drive_city", "trace_city"),
    "api.diagnosis": ("DiagnosisView", "diagnose", "whatif"),
    "api.suite": ("SuiteView", "export_campaigns", "run_suite"),
    "api.link": ("simulate_link",),
    "api.troubleshoot": ("TroubleshootView", "train_ranker", "troubleshoot_scenarios"),
    "api.environments": ("make_env",),
    "api.views": ("CampaignView",),
    "campaign.toolkit": ("Toolkit",),
    "campaign.world": ("Tool", "World"),
    "worlds.checker": ("check_world",),
    "errors": ("IncompleteError", "InputError", "RanpilotError", "VerificationError"),
    "link.outcomes": ("Action",),
    "worlds.link.world": ("ActionWithReading",),
    "link.policies": ("water_fill",),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

# Prefect reads these when it is imported; both default to reporting usage to its makers.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
gymnasium.register("ranpilot/Link-v0", "ranpilot.api.environments:make_env")
gymnasium.register("ranpilot/Network-v0", "ranpilot.api.environments:make_env", kwargs={"contract": "tickets"})


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("ranpilot")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ranpilot' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ranpilot.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "__version__"])
