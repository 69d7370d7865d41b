"""The text that fills the link's prompt. `verify` rebuilds stored requests, so released evidence pins every byte."""

import inspect
import json
from collections.abc import Mapping

from ranpilot.agent.messages import ToolSpec
from ranpilot.link.policies import Policy
from ranpilot.worlds.link.brief import Brief
from ranpilot.worlds.link.observation import ADVISED_SHIFTS_DB, Observation

MAX_DESCRIPTION_CHARACTERS = 2000
UNDESCRIBED_POLICY = "A policy supplied by the researcher."


def describe_policies(policies: Mapping[str, Policy]) -> dict[str, str]:
    """Return what the model is told about each policy: its docstring, on one line."""
    docstrings = {name: inspect.getdoc(getattr(policy, "func", policy)) for name, policy in policies.items()}
    return {
        name: " ".join((text or UNDESCRIBED_POLICY).split())[:MAX_DESCRIPTION_CHARACTERS]
        for name, text in docstrings.items()
    }


def _observation_text(observation: Observation) -> str:
    """Leave out the time and the run's id, so that a rerun sends the same bytes, and any field at its default."""
    if observation.advice:  # Stored evidence has its keys sorted, which must not change the text.
        shifts = {shift: observation.advice.if_gain_changes_by_db[shift] for shift in ADVISED_SHIFTS_DB}
        observation = observation.replace(advice=observation.advice.replace(if_gain_changes_by_db=shifts))
    shown = observation.model_dump_json(exclude={"timestamp", "available_after_run"}, exclude_defaults=True)
    return json.dumps(json.loads(shown, parse_float=lambda number: float(f"{float(number):.4g}")))


def prompt_values(
    brief: Brief, descriptions: Mapping[str, str], tool: ToolSpec, observation: Observation
) -> dict[str, str]:
    """Return the text of each placeholder. The options are listed in the tool's order."""
    policies, budgets = (tool.parameters["properties"][name]["enum"] for name in ("policy", "power_budget"))
    lines = [f"- `{name}`: {descriptions[name]}" for name in policies]
    return {
        "objective": f"{brief.objective.describe()} An episode has {brief.decisions} runs. "
        f"The link sends {brief.rate_bps_hz:g} bit/s/Hz.",
        "actions": "\n".join(["`policy` is one of:", *lines, f"`power_budget` is one of {budgets}."]),
        "observation": _observation_text(observation),
        "timestamp": observation.timestamp,
        "handbook": brief.handbook,
        "guide": brief.guide,
    }
