"""The part of a contract that says how notices are written."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from ranpilot.records import Record

PLACEHOLDER = re.compile(r"\{(\w+)\}")
CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
"""A list of alternatives in a template, such as `{a|b}`."""
Templates = Annotated[list[Annotated[str, Field(min_length=1, max_length=500)]], Field(min_length=1, max_length=200)]
Word = Annotated[str, Field(min_length=1, max_length=100)]
PLACEHOLDERS = {
    **dict.fromkeys(("loss", "gain"), "where when db"),
    "ratio": "where when ratio",
    "procedure": "where when code",
    "cancel": "id",
    "postpone": "id count",
    "correct": "id db",
    "instruction": "",
    "where": "site sector band",
    "run": "first",
    "span": "first last",
    "after": "id count",
}
RATIOS = {-6: "a quarter of", -5: "a third of", -3: "half of", 3: "twice", 5: "three times", 6: "four times"}
"""Power ratios, by the nearest whole decibel."""


class Wordings(Record):
    """Families of sentences. `PLACEHOLDERS` says what each must hold."""

    loss: Templates
    gain: Templates
    ratio: Templates
    procedure: Templates
    cancel: Templates
    postpone: Templates
    correct: Templates
    """It changes a notice's size, and not its direction."""
    instruction: Templates
    where: Templates
    run: Templates
    span: Templates
    after: Templates
    """A time that is given as the runs that directly follow an earlier notice's."""
    ratios: dict[str, Templates] = Field(default_factory=dict)
    """Other ways to say each power ratio, by its whole decibels."""
    spelled_share: float = Field(default=0.0, ge=0, le=1)
    """The share of the numbers that are written as words."""

    @model_validator(mode="after")
    def _each_says_all_that_it_must(self) -> Self:
        for family, names in PLACEHOLDERS.items():
            for text in getattr(self, family):
                if set(PLACEHOLDER.findall(text)) != set(names.split()):
                    wanted = ", ".join(f"{{{name}}}" for name in names.split()) or "none"
                    raise ValueError(f"{family}: {text[:60]!r} must have exactly these placeholders: {wanted}")
        for shift in self.ratios.keys() - set(map(str, RATIOS)):
            raise ValueError(f"ratios: {shift} is none of {', '.join(map(str, RATIOS))}")
        return self


class NoticeSettings(Record):
    event_share: float = Field(default=0.4, gt=0, le=0.6)
    """About this share of the runs has a shift."""
    sites: list[Word] = Field(min_length=2, max_length=50)
    sectors: list[Word] = Field(min_length=2, max_length=50)
    bands: list[Word] = Field(min_length=2, max_length=50)
    """The link is on the first of each of these three."""
    procedures: dict[Word, Annotated[int, Field(ge=-20, le=20)]] = Field(min_length=1, max_length=50)
    """The handbook: each procedure's shift in decibels."""
    ask_for_shift: bool = False
    """Whether the model must also state the shift that it expects."""
    wordings: Wordings
    training_wordings: Wordings
    """The wordings on a supervisor's training seeds, so that it cannot learn the scored sentences by heart."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for name in ("sites", "sectors", "bands"):
            if len(set(getattr(self, name))) < len(getattr(self, name)):
                raise ValueError(f"{name}: has a name twice; remove one")
        return self

    def handbook(self) -> str:
        """Return the text that is needed to read the notices."""
        return "\n".join(
            [
                f"Your link is on site {self.sites[0]}, sector {self.sectors[0]}, band {self.bands[0]}. "
                "Work elsewhere does not affect it. Runs are numbered as `decision`, from 0. "
                "A later notice overrides the one that it names.",
                *(
                    f"- {code}: the path gain changes by {shift:+d} dB."
                    for code, shift in sorted(self.procedures.items())
                ),
            ]
        )
