"""The archives of what each release wrote."""

import json
import tarfile

import pytest

from ranpilot.agent.settings import ModelSettings
from ranpilot.link.engine import describe_engine
from ranpilot.worlds.link.replay import LinkReplay
from support.campaigns import tables_of
from support.commands import ROOT

SEEDED = ModelSettings(model="seeded")
on_tensorflow = pytest.mark.skipif(describe_engine("cpu").name != "tensorflow", reason="it was simulated on TensorFlow")


def unpack(name, folder):
    with tarfile.open(ROOT / f"tests/released/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def decided(folder):
    """When each decision was made."""
    sources = [folder / "events.jsonl"] if (folder / "events.jsonl").exists() else sorted(folder.glob("segments/*"))
    found = [json.loads(line)["event"] for path in sources for line in path.read_text().splitlines()]
    return [event["observation"]["timestamp"] for event in found if event["kind"] == "decision"]


def link_mismatches(evidence):
    replay, slots = LinkReplay(evidence, describe_engine("cpu")), evidence.adapter.slots
    for slot, table in tables_of(evidence.header.contract, [slot for episode in slots for slot in episode]):
        replay.check(slot, table)
    return replay.report().mismatches
