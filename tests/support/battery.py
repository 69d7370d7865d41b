"""The example world, and a model that plays it."""

import json

import yaml

from support.commands import ROOT

EXAMPLES = ROOT / "examples"


def battery_contract(**changes):
    """The example's contract, cut to two episodes of three hours. Dictionaries merge one level down."""
    data = yaml.safe_load((EXAMPLES / "battery.yaml").read_text())
    data["schedule"] = {"episode_seeds": [1, 2], "decisions": 3}
    for key, value in changes.items():
        data[key] = data.get(key, {}) | value if isinstance(value, dict) else value
    return data


def call(exchange, tool, **arguments):
    """Answer with one call, as a tool call or as JSON text, whichever the request asks for."""
    if "tools" in exchange.body:
        exchange.answer(json.dumps(arguments), tool=tool)
    else:
        exchange.answer(text=json.dumps({"name": tool, "arguments": arguments}))


def forecast_then_charge(exchange):
    """Ask for a forecast whenever that is offered, and otherwise charge."""
    offer = json.dumps(exchange.body.get("tools") or exchange.body.get("response_format"))
    if "forecast" in offer:
        call(exchange, "forecast", hours=2)
    elif "tools" in exchange.body:
        call(exchange, "set_battery", mode="charge")
    else:
        exchange.answer(text='{"mode": "charge"}')
