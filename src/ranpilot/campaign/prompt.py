"""The request that a model receives, and the strict reading of its call."""

import inspect
import json
import re
import reprlib
import unicodedata
from collections.abc import Mapping

from ranpilot.agent.errors import CallError
from ranpilot.agent.judge import single_call
from ranpilot.agent.messages import Message, Reply, Request, Tool
from ranpilot.agent.trial import Task
from ranpilot.campaign.brief import Brief
from ranpilot.campaign.contract import Limits
from ranpilot.campaign.observation import ADVISED_SHIFTS_DB, Observation
from ranpilot.errors import InputError, suggest
from ranpilot.link.outcomes import Action
from ranpilot.link.policies import Policy

MAX_PROMPT_BYTES = 1 << 16
MAX_DESCRIPTION_CHARACTERS = 2000
UNDESCRIBED_POLICY = "A policy supplied by the researcher."
PLACEHOLDERS = ("objective", "actions", "observation", "timestamp", "handbook", "actions_reversed", "observation_blank")
"""The last two are for controls."""
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def placeholders(prompt: str) -> set[str]:
    return {name.lower() for name in _PLACEHOLDER.findall(prompt)}


def as_control(prompt: str, control: str) -> str:
    """The same prompt with its options `reversed`, or `blind` to the observation."""
    swap = {"reversed": {"actions": "{{actions_reversed}}"}, "blind": {"observation": "{{observation_blank}}"}}[control]
    return _PLACEHOLDER.sub(lambda match: swap.get(match[1].lower(), match[0]), prompt)


def normalise_prompt(content: bytes, source: str) -> str:
    """NFC text with Unix line ends, whose placeholders are all known."""
    try:
        text = unicodedata.normalize("NFC", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    used = placeholders(text)
    for name in sorted(used - set(PLACEHOLDERS)):
        raise InputError(f"{source}: unknown placeholder {{{{{name}}}}}; {suggest(name, PLACEHOLDERS)}")
    if not used & {"observation", "observation_blank"}:
        raise InputError(f"{source}: the model would see nothing; add the placeholder {{{{observation}}}}")
    return "\n".join(line.rstrip() for line in text.strip().splitlines()) + "\n"


def allocator_tool(brief: Brief) -> Tool:
    properties = {
        "policy": {"type": "string", "enum": brief.policies},
        "power_budget": {"type": "number", "enum": brief.power_budgets},
    }
    return Tool(
        name="configure_allocator",
        description="Set the power allocation policy and the mean power per subcarrier for the whole next run.",
        parameters={
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        },
    )


def describe_policies(policies: Mapping[str, Policy]) -> dict[str, str]:
    """What the model is told of each policy: its docstring, on one line."""
    docstrings = {name: inspect.getdoc(getattr(policy, "func", policy)) for name, policy in policies.items()}
    return {
        name: " ".join((text or UNDESCRIBED_POLICY).split())[:MAX_DESCRIPTION_CHARACTERS]
        for name, text in docstrings.items()
    }


def model_task(brief: Brief, limits: Limits) -> Task:
    return Task(allocator_tool(brief), limits.output_tokens, limits.decision_timeout_s, limits, limits.temperature)


def build_request(
    prompt: str, descriptions: Mapping[str, str], brief: Brief, limits: Limits, observation: Observation
) -> Request:
    """`verify` rebuilds stored requests with this, so released evidence pins every byte of it.

    The timestamp and run id stay out of the observation's text, so that a rerun sends the same bytes. So does a field
    at its default, which a contract has not put to use.
    """
    if observation.advice:  # Stored evidence has its keys sorted, which must not change the text.
        shifts = {shift: observation.advice.if_gain_changes_by_db[shift] for shift in ADVISED_SHIFTS_DB}
        observation = observation.replace(advice=observation.advice.replace(if_gain_changes_by_db=shifts))
    shown = observation.model_dump_json(exclude={"timestamp", "available_after_run"}, exclude_defaults=True)
    if "actions_reversed" in placeholders(prompt):
        brief = brief.replace(policies=brief.policies[::-1], power_budgets=brief.power_budgets[::-1])
    policies = [f"- `{name}`: {descriptions[name]}" for name in brief.policies]
    values = {
        "objective": f"{brief.objective.describe()} An episode has {brief.decisions} runs. "
        f"The link sends {brief.rate_bps_hz:g} bit/s/Hz.",
        "actions": "\n".join(["`policy` is one of:", *policies, f"`power_budget` is one of {brief.power_budgets}."]),
        "observation": json.dumps(json.loads(shown, parse_float=lambda number: float(f"{float(number):.4g}"))),
        "timestamp": observation.timestamp,
        "handbook": brief.handbook,
        "observation_blank": "{}",
    }
    values["actions_reversed"] = values["actions"]
    return Request(
        messages=[Message(role="user", content=_PLACEHOLDER.sub(lambda match: values[match[1].lower()], prompt))],
        tool=allocator_tool(brief),
        max_output_tokens=limits.output_tokens,
        temperature=limits.temperature,
        turn=observation.episode * brief.decisions + observation.decision,
    )


def read_action(reply: Reply, brief: Brief) -> Action:
    arguments = single_call(reply, allocator_tool(brief))
    policy, budget = arguments["policy"], arguments["power_budget"]
    if policy not in brief.policies:
        raise CallError("invalid_value", f"unknown policy {reprlib.repr(policy)}")
    if type(budget) not in (int, float) or budget not in brief.power_budgets:
        raise CallError("invalid_value", f"power_budget {reprlib.repr(budget)} is off the grid")
    return Action(policy=policy, power_budget=float(budget))
