"""Contracts, prompts and suites, from built-in names or from users' files."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.folder import MANIFEST
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.prompt import MAX_PROMPT_BYTES, normalise_prompt
from ranpilot.campaign.suite import DEFAULT_PROMPT, Entry, SuiteFile, SuiteModel, plan_entries
from ranpilot.errors import InputError, suggest
from ranpilot.records import MAX_YAML_BYTES, explain, load_yaml, parse
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.registry import adapter_for, verify

BUILT_IN_CONTRACTS = {
    "tutorial": "link",
    "study": "link",
    "notices": "link",
    "tickets": "network",
    "tickets-quick": "network",
}
"""The world of each built-in contract."""
FRESH_SEEDS = 10**8, 10**9
"""The range of fresh episode seeds. No comparator or learner is trained on it."""


def built_in(name: str) -> bytes:
    """Return the YAML text of a built-in contract."""
    return (files(f"ranpilot.worlds.{BUILT_IN_CONTRACTS[name]}") / "builtin" / f"{name}.yaml").read_bytes()


def contract_data(source: str, workspace: Workspace) -> dict[str, Any]:
    """Return what a built-in contract or a YAML file says, without checking it."""
    if source.lower() in BUILT_IN_CONTRACTS:
        content = built_in(source.lower())
    else:
        location = workspace.locate(source)
        if source.replace("-", "").replace("_", "").isalnum() and not location.exists():
            raise InputError(f"{source}: no such contract or file; {suggest(source, BUILT_IN_CONTRACTS)}")
        content = location.read_input(MAX_YAML_BYTES)
    data = load_yaml(content, source)
    if not isinstance(data, dict):
        raise InputError(f"{source}: not a contract; `ranpilot campaign init DIR` writes one to start from")
    return data


def load_contract(source: str | dict[str, Any], workspace: Workspace) -> WorldAdapter[Any]:
    """Return the adapter of a contract that can run: its world, policies and supervisors exist and fit it."""
    data, label = (contract_data(source, workspace), source) if isinstance(source, str) else (source, "the contract")
    try:
        adapter = adapter_for(data)
    except ValidationError as error:
        raise InputError(f"{label}: {explain(error)}") from None
    adapter.check(label)
    adapter.use_cache(workspace)
    return adapter


def load_prompt(source: str | None, workspace: Workspace, adapter: WorldAdapter[Any]) -> str:
    """Return the checked text of a prompt file, or with no source the world's default prompt."""
    content = adapter.default_prompt() if source is None else workspace.locate(source).read_input(MAX_PROMPT_BYTES)
    prompt = normalise_prompt(content, source or "the default prompt", adapter.placeholders)
    adapter.check_prompt(prompt, source or "the default prompt")
    return prompt


def write_starter(folder: Location, name: str, *, fresh_seeds: bool = False) -> list[Location]:
    """Write a built-in contract with its comments, and its prompt, for the user to edit. Return the two files."""
    if name not in BUILT_IN_CONTRACTS:
        raise InputError(f"--from: no built-in contract {name!r}; {suggest(name, BUILT_IN_CONTRACTS)}")
    if folder.kind() == "file":
        raise InputError(f"{folder} is a file; give a folder")
    adapter, text = adapter_for(contract_data(name, Workspace())), built_in(name).decode()
    if fresh_seeds:
        seeds = f"{{first: {secrets.SystemRandom().randrange(*FRESH_SEEDS)}, count: {adapter.contract.episodes}}}"
        text = re.sub(r"(?m)^(\s*episode_seeds:) .*$", rf"\1 {seeds}", text)
    starters = {folder / "contract.yaml": text.encode(), folder / "prompt.md": adapter.default_prompt()}
    for target in starters:
        if target.exists():
            raise InputError(f"{target} exists already; move it or choose another folder")
    for target, content in starters.items():
        target.write(content)
    return list(starters)


@dataclass(frozen=True)
class Suite:
    """Several campaigns on one contract."""

    name: str
    contract: dict[str, Any]
    """The checked contract as JSON data. Each campaign makes its own adapter from it."""
    entries: list[Entry]


def load_suite(path: str, workspace: Workspace, agents: Mapping[str, str] | None = None) -> Suite:
    """Read a suite's file, whose relative paths lie beside it. `agents` adds an entry for each import path."""
    location = workspace.locate(path)
    file = parse(SuiteFile, load_yaml(location.read_input(MAX_YAML_BYTES), path), path)
    added = [parse(SuiteModel, {"name": name, "agent": agent}, "agents") for name, agent in (agents or {}).items()]

    def beside(name: str) -> str:
        return name if "://" in name or name[:1] in "/~" else f"{location.url.rpartition('/')[0]}/{name}"

    source = file.contract
    is_built_in = isinstance(source, str) and source.lower() in BUILT_IN_CONTRACTS
    adapter = load_contract(source if isinstance(source, dict) or is_built_in else beside(source), workspace)
    prompts = {
        name: load_prompt(None if name == DEFAULT_PROMPT else beside(name), workspace, adapter) for name in file.prompts
    }
    return Suite(
        file.name, adapter.contract.plain(), plan_entries(file.replace(models=file.models + added), prompts, path)
    )


def finished(entry: Entry, adapter: WorldAdapter[Any], folder: Location) -> Evidence | None:
    """Return the campaign that an earlier run of the suite finished in this folder, if there is one."""
    if not (folder / MANIFEST).exists():
        return None
    header = (evidence := verify(folder)).header
    if (header.contract, header.prompt) != (adapter.contract, entry.prompt) or not header.provider.has_settings(
        entry.model
    ):
        raise InputError(f"{folder} holds a campaign with another contract, prompt or model; choose another --out")
    return evidence
