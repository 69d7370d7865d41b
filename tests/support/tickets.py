"""Tickets on the smallest city, which are drawn once for all tests."""

import json

from ranpilot.records import load_yaml
from ranpilot.worlds.loading import built_in
from ranpilot.worlds.network.conversation import TicketConversation, load_tickets

SEEDS = {"harmful_change": 1, "wrong_table": 17, "site_off": 25, "crowd": 19, "handover": 20, "healthy": 21}


def tickets_contract(seeds=(1, 2), arms=("nothing", "informed", "oracle"), **changes):
    data = load_yaml(built_in("tickets-quick"), "tickets-quick") | changes
    data["schedule"]["episode_seeds"] = list(seeds)
    return data | {"comparators": [{"name": arm, "supervisor": arm} for arm in arms]}


def conversation(kind):
    return TicketConversation(adapter := load_tickets("tickets-quick"), SEEDS[kind]), adapter.store.prepared(
        SEEDS[kind]
    ).ticket


def play_calls(server, calls):
    """Make a model server answer the first request of a conversation with the first call, and so on."""

    def behaviour(exchange):
        turn = sum(message["role"] == "assistant" for message in exchange.body["messages"])
        tool, arguments = calls[min(turn, len(calls) - 1)]
        exchange.answer(json.dumps(arguments), tool=tool)

    server.behaviour, server.trial_behaviour = behaviour, lambda exchange: exchange.answer("{}", tool="close")
