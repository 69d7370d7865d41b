"""A suite: several models, prompts and repeats on one contract, with their controls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.contract import Name
from ranpilot.campaign.prompt import as_control
from ranpilot.errors import InputError
from ranpilot.records import Record

CONTROLS = ("reversed", "blind")
DEFAULT_PROMPT = "default"
MAX_CAMPAIGNS = 1000


class SuiteModel(ModelSettings):
    """A model's settings, with the name that it has on the leaderboard."""

    name: Name | None = None


class SuiteFile(Record):
    """The content of a suite's YAML file."""

    format_version: Literal[1] = 1
    name: Name = "suite"
    contract: str | dict[str, Any] = "notices"
    models: list[SuiteModel] = Field(default_factory=list)
    prompts: list[str] = Field(default_factory=lambda: [DEFAULT_PROMPT], min_length=1)
    repeats: int = Field(default=1, ge=1, le=100)
    controls: bool = True


@dataclass(frozen=True)
class Entry:
    """One campaign of a suite."""

    contender: str
    """The name of a model with a prompt."""
    variant: str
    """`repeat-N`, the name of a control, or `again` for the plain run that a control is compared with."""
    model: ModelSettings
    prompt: str

    @property
    def folder(self) -> str:
        return f"{self.contender}/{self.variant}"


def _last_part(path: str) -> str:
    return re.sub(r"[^\w.-]+", "-", path.rstrip("/").rpartition("/")[2]).strip(".-")


def plan_entries(file: SuiteFile, prompts: Mapping[str, str], source: str) -> list[Entry]:
    """Return a suite's campaigns, given the text of each prompt. Each repeat has the next sampling seed.

    A user's own agent does not read the prompt, so it plays with the first one only and has no controls.
    """
    if not file.models:
        raise InputError(f"{source}: models: is missing; list at least one model or agent")
    if len(file.models) * len(file.prompts) * (max(file.repeats, 2) + len(CONTROLS)) > MAX_CAMPAIGNS:
        raise InputError(f"{source}: more than {MAX_CAMPAIGNS} campaigns; split the suite")
    entries: list[Entry] = []
    for item in file.models:
        model = ModelSettings(**item.model_dump(exclude={"name"}))
        names = file.prompts[:1] if model.agent else file.prompts
        for name in names:
            contender = item.name or _last_part(model.agent or model.model or "") or model.provider
            contender += f"+{_last_part(name).removesuffix('.md')}" if len(names) > 1 else ""
            if any(entry.contender.casefold() == contender.casefold() for entry in entries):
                raise InputError(
                    f"{source}: two entries would be called {contender}; give each model and prompt its own name"
                )
            entries += [
                Entry(contender, f"repeat-{n + 1}", model.replace(seed=model.seed + n), prompts[name])
                for n in range(file.repeats)
            ]
            if file.controls and not model.agent:
                entries += [
                    Entry(contender, control, model, as_control(prompts[name], control)) for control in CONTROLS
                ]
                # A second plain run shows how many actions change by chance alone.
                entries += [Entry(contender, "again", model, prompts[name])] * (file.repeats == 1)
    return entries
