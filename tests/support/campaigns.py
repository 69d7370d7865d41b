"""Small campaigns on real Sionna, played in this process."""

import errno
import json
import os
from functools import partial
from itertools import chain, product

import yaml

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.session import Setup, open_campaign
from ranpilot.link.engine import describe_engine
from ranpilot.records import load_yaml
from ranpilot.report.campaigns import campaign_report
from ranpilot.storage.digests import canonical_json, digest, readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.decoding import DecodedRuns, chosen_actions, codewords_a_run
from ranpilot.worlds.link.jobs import plan_jobs
from ranpilot.worlds.link.world import LinkState
from ranpilot.worlds.loading import built_in, load_contract, load_prompt


def contract_data(base="tutorial", **changes):
    """A built-in contract with few trajectories. Dictionaries merge one level down."""
    data = load_yaml(built_in(base), base)
    data["link"]["trajectories"] = 16
    for key, value in changes.items():
        data[key] = data.get(key, {}) | value if isinstance(value, dict) else value
    return data


def small_contract(base="tutorial", **changes):
    return LinkContract.model_validate(contract_data(base, **changes))


def small_notices(**changes):
    comparators = contract_data("notices")["comparators"]
    for comparator in filter(lambda item: "params" in item, comparators):
        comparator["params"]["training_seeds"]["count"] = 6
    schedule = {"episode_seeds": {"first": 96001, "count": 4}, "decisions": 4}
    return small_contract("notices", schedule=schedule, comparators=comparators, **changes)


def write_contract(path, base="tutorial", **changes):
    path.write_text(yaml.safe_dump(contract_data(base, **changes)))
    return path


def write_simulated_contract(path, cache=None, **changes):
    """Write a contract and put its slots in the cache, so that a command need not load Sionna for it."""
    workspace = Workspace(cache_url=cache and str(cache))
    link = load_contract(str(write_contract(path, **changes)), workspace)
    link.simulate_with(describe_engine("cpu"), workspace.cache("slots"))
    for slot, table in tables_of(link.contract, link.cache.missing(chain(*link.slots))):
        link.cache.put(slot, table)
    return path


def tables_of(contract, slots):
    for job in plan_jobs(contract, slots, "cpu", 1):
        yield from zip(job.slots, job.run(), strict=True)


def client_of(settings):
    return ModelClient(create_provider(settings))


def play(contract, folder, model=None, prompt=None, report=False):
    with client_of(model or ModelSettings()) as client:
        return _play(contract, folder, client, prompt, report)


def contract_in(path):
    return load_contract(str(path), Workspace()).contract


def _play(contract, folder, client, prompt, report):
    workspace = Workspace()
    adapter = load_contract(contract if isinstance(contract, dict) else contract.plain(), workspace)
    contract, is_link = adapter.contract, isinstance(adapter, LinkAdapter)
    location = folder if isinstance(folder, Location) else Location.of(folder)
    setup = Setup.check(adapter, prompt or load_prompt(None, workspace, adapter), location, client)
    if is_link:
        adapter.simulate_with(describe_engine("cpu"), workspace.cache("slots"))
    with open_campaign(setup, setup.try_model()) as campaign:
        for slot, table in tables_of(contract, adapter.missing_slots()) if is_link else ():
            adapter.cache.put(slot, table)
        campaign.prepare()
        with client.gate.side_by_side(partial(campaign.play, arm=AGENT), range(contract.episodes)) as played:
            for episode, comparator in product(range(contract.episodes), contract.comparators):
                campaign.play(episode, comparator.name)
            list(played)
        if is_link and contract.uses_decoder:
            (job,) = plan_jobs(contract, [slot for slots in adapter.slots for slot in slots], "cpu", 1)
            found = job.decode(chosen_actions(contract, campaign.ledger.rows), codewords_a_run(contract))
            adapter.files.store_decoded(DecodedRuns(slots=found))
        summary, arms, steps = (
            campaign.evidence.summarise(),
            rows_by_arm(campaign.ledger.rows),
            campaign.evidence.journal.steps(),
        )
        html = campaign_report(campaign.header, adapter, summary, arms, steps).html if report else "<p>report</p>"
        campaign.evidence.finish(summary, html)
    return summary


def events(folder, kind=None, arm=None):
    found = [json.loads(line)["event"] for line in (folder / "events.jsonl").read_text().splitlines()]
    return [event for event in found if kind in (None, event["kind"]) and arm in (None, event.get("arm"))]


def run_metrics(folder):
    return [(event["run_id"], event["action"], event["metrics"]) for event in events(folder, "run")]


def reseal(folder, change_events=lambda found: None):
    """Recompute every hash, as a careful forger would."""
    found = events(folder)
    change_events(found)
    found[0]["files"] = {name: sha256((folder / name).read_bytes()) for name in found[0]["files"]}
    lines, head = [], "0" * 64
    for sequence, event in enumerate(found):
        if event["kind"] == "campaign_finished":
            event["summary_sha256"] = sha256((folder / "summary.json").read_bytes())
        if event["kind"] == "decision" and event["attempt"]["reply"]:
            event["reply_sha256"] = digest(event["attempt"]["reply"])
        body = {"sequence": sequence, "previous_sha256": head, "event": event}
        head = digest(body)
        lines.append(canonical_json(body | {"sha256": head}) + b"\n")
    (folder / "events.jsonl").write_bytes(b"".join(lines))
    names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    hashes = {name: sha256((folder / name).read_bytes()) for name in names if name != "manifest.json"}
    (folder / "manifest.json").write_bytes(
        readable_json({"format_version": found[0]["format_version"], "files": hashes})
    )


def fill_disk_after(monkeypatch, writes):
    real, count = os.fsync, iter(range(10**6))

    def fsync(descriptor):
        if next(count) >= writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


def allocator(contract):
    """The link's one tool."""
    return LinkAdapter(contract).world().tools(LinkState(0))[0]
