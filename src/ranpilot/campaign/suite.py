"""A suite: several models, prompts and repeats on one contract, with their controls."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.contract import Contract, Name
from ranpilot.campaign.evidence.folder import MANIFEST
from ranpilot.campaign.evidence.verify import Evidence, verify
from ranpilot.campaign.loading import BUILT_IN_CONTRACTS, load_contract, load_prompt
from ranpilot.campaign.prompt import as_control
from ranpilot.errors import InputError
from ranpilot.records import MAX_YAML_BYTES, Record, load_yaml, parse
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace

CONTROLS = ("reversed", "blind")
DEFAULT_PROMPT = "default"
MAX_CAMPAIGNS = 1000


class _Model(ModelSettings):
    name: Name | None = None


class _SuiteFile(Record):
    format_version: Literal[1] = 1
    name: Name = "suite"
    contract: str | dict[str, Any] = "notices"
    models: list[_Model] = Field(min_length=1)
    prompts: list[str] = Field(default_factory=lambda: [DEFAULT_PROMPT], min_length=1)
    repeats: int = Field(default=1, ge=1, le=100)
    controls: bool = True


@dataclass(frozen=True)
class Entry:
    """One campaign."""

    contender: str
    """A model with a prompt."""
    variant: str
    """`repeat-N` or a control."""
    model: ModelSettings
    prompt: str

    @property
    def folder(self) -> str:
        return f"{self.contender}/{self.variant}"


@dataclass(frozen=True)
class Suite:
    name: str
    contract: Contract
    entries: list[Entry]


def _last_part(path: str) -> str:
    return re.sub(r"[^\w.-]+", "-", path.rstrip("/").rpartition("/")[2]).strip(".-")


def load_suite(path: str, workspace: Workspace) -> Suite:
    """Relative paths in it lie beside it. A repeat has the next sampling seed."""
    location = workspace.locate(path)
    file = parse(_SuiteFile, load_yaml(location.read_input(MAX_YAML_BYTES), path), path)

    def beside(name: str) -> str:
        return name if "://" in name or name[:1] in "/~" else f"{location.url.rpartition('/')[0]}/{name}"

    if len(file.models) * len(file.prompts) * (file.repeats + len(CONTROLS)) > MAX_CAMPAIGNS:
        raise InputError(f"{path}: more than {MAX_CAMPAIGNS} campaigns; split the suite")
    source = file.contract
    contract = load_contract(
        source if isinstance(source, dict) or source.lower() in BUILT_IN_CONTRACTS else beside(source), workspace
    )
    entries: list[Entry] = []
    for item in file.models:
        model = ModelSettings(**item.model_dump(exclude={"name"}))
        for name in file.prompts:
            prompt = load_prompt(None if name == DEFAULT_PROMPT else beside(name), workspace, contract)
            contender = item.name or _last_part(model.model or "") or model.provider
            contender += f"+{_last_part(name).removesuffix('.md')}" if len(file.prompts) > 1 else ""
            if any(entry.contender.casefold() == contender.casefold() for entry in entries):
                raise InputError(
                    f"{path}: two entries would be called {contender}; give each model and prompt its own name"
                )
            entries += [
                Entry(contender, f"repeat-{n + 1}", model.replace(seed=model.seed + n), prompt)
                for n in range(file.repeats)
            ]
            entries += [
                Entry(contender, control, model, as_control(prompt, control)) for control in CONTROLS if file.controls
            ]
    return Suite(file.name, contract, entries)


def finished(entry: Entry, contract: Contract, folder: Location) -> Evidence | None:
    """The campaign that an earlier run of the suite finished there."""
    if not (folder / MANIFEST).exists():
        return None
    header = (evidence := verify(folder)).header
    if (header.contract, header.prompt) != (contract, entry.prompt) or not header.provider.has_settings(entry.model):
        raise InputError(f"{folder} holds a campaign with another contract, prompt or model; choose another --out")
    return evidence
