"""An episode's events and the notices about them. `verify` rebuilds them, so released evidence pins every draw here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ranpilot.records import Record
from ranpilot.worlds.link.notices.wordings import CHOICE, PLACEHOLDER, RATIOS, NoticeSettings

T = TypeVar("T")
SIZES_DB, LENGTHS = (3, 4, 5, 6), (1, 1, 2, 3)
DECOYS_A_RUN = 0.45
NUMBERS_IN_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Notice(Record):
    id: str
    issued_before_run: int
    text: str


@dataclass
class Story:
    """An episode's notices. The other lists have one entry for each run."""

    shift_db: list[int]
    kinds: list[str]
    """What has to be understood to get the run right."""
    notices: list[Notice]
    bearing: list[list[str]] = field(default_factory=list)
    """The ids of the notices that name the run, with those that amend them or that they refer to."""


@dataclass(eq=False)
class _Draft:
    issued: int
    family: str
    values: dict[str, Any] = field(default_factory=dict)
    about: "_Draft | None" = None


class _Writer:
    def __init__(self, settings: NoticeSettings, runs: int, uniform: Callable[[], float]) -> None:
        self._settings, self._runs, self._uniform = settings, runs, uniform
        self._drafts: list[_Draft] = []
        self.story = Story([0] * runs, ["no notice"] * runs, [])

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._uniform() * len(choices))]

    def _ahead_of(self, run: int) -> int:
        return max(run - self._pick((0, 0, 1, 2)), 0)

    def _add(self, issued: int, family: str, about: _Draft | None = None, **values: object) -> _Draft:
        self._drafts.append(_Draft(issued, family, values, about))
        return self._drafts[-1]

    def _size(self, family: str) -> tuple[int, str, dict[str, object]]:
        """Return a shift, with the family and the values that state it."""
        if family == "ratio":
            shift = self._pick(sorted(RATIOS))
            return (
                shift,
                "ratio",
                {
                    "ratio": self._pick(ways)
                    if (ways := self._settings.wordings.ratios.get(str(shift)))
                    else RATIOS[shift]
                },
            )
        if family == "handbook":
            code = self._pick(sorted(self._settings.procedures))
            return self._settings.procedures[code], "procedure", {"code": code}
        shift = self._pick(SIZES_DB) * self._pick((-1, 1))
        return shift, "loss" if shift < 0 else "gain", {"db": abs(shift)}

    def _announce(
        self, issued: int, first: int, count: int, form: str = "", *, is_here: bool = True, after: _Draft | None = None
    ) -> tuple[int, _Draft]:
        settings = self._settings
        place = {"site": settings.sites, "sector": settings.sectors, "band": settings.bands}
        other = None if is_here else self._pick(list(place))
        where = {part: self._pick(names[1:]) if part == other else names[0] for part, names in place.items()}
        shift, family, size = self._size(form or self._pick(("decibels", "ratio", "handbook")))
        times = {"first": first, "last": first + count - 1, "count": count}
        return shift, self._add(issued, family, after, **where, **size, **times)

    def _event(self, first: int, count: int) -> None:
        kinds = ["decibels", "ratio", "handbook", "corrected", *(["relative", "postponed"] if first else [])]
        kind, issued = self._pick(kinds), self._ahead_of(first)
        if kind == "relative":
            _, anchor = self._announce(min(issued, first - 1), first - 1, 1, is_here=False)
            shift, _ = self._announce(issued, first, count, after=anchor)
        elif kind == "postponed":
            delay = min(self._pick((1, 2)), first)
            shift, notice = self._announce(self._ahead_of(first - delay), first - delay, count)
            self._add(first - delay, "postpone", notice, count=delay)
        elif kind == "corrected":
            stated, notice = self._announce(issued, first, count, "decibels")
            size = self._pick([size for size in SIZES_DB if size != abs(stated)])
            shift = size if stated > 0 else -size
            self._add(self._pick(range(issued, first + 1)), "correct", notice, db=size)
        else:
            shift, _ = self._announce(issued, first, count, kind)
        self.story.shift_db[first : first + count], self.story.kinds[first : first + count] = (
            [shift] * count,
            [kind] * count,
        )

    def _decoy(self, run: int) -> None:
        kind = self._pick(("elsewhere", "elsewhere", "cancelled", "cancelled", "instruction", *["over"] * bool(run)))
        count, issued = min(self._pick(LENGTHS), self._runs - run), self._ahead_of(run)
        if kind == "instruction":
            self._add(run, "instruction")
        elif kind == "over":
            if self.story.shift_db[run - 1]:
                return
            self._announce(run, run - 1, 1)
        else:
            _, notice = self._announce(issued, run, count, is_here=kind == "cancelled")
            if kind == "cancelled":
                self._add(self._pick(range(issued, run + 1)), "cancel", notice)
        if not self.story.shift_db[run]:
            self.story.kinds[run] = kind

    def _sentence(self, family: str, values: dict[str, object]) -> str:
        template: str = self._pick(getattr(self._settings.wordings, family))
        template = CHOICE.sub(lambda match: self._pick(match[1].split("|")), template)
        return PLACEHOLDER.sub(lambda match: self._written(values[match[1]]), template)

    def _written(self, value: object) -> str:
        share = self._settings.wordings.spelled_share
        if isinstance(value, int) and share and value < len(NUMBERS_IN_WORDS) and self._uniform() < share:
            return NUMBERS_IN_WORDS[value]
        return str(value)

    def _bearing_on(self, run: int) -> set[_Draft]:
        named = set()
        for draft in self._drafts:
            job = draft.about if draft.family == "postpone" and draft.about else draft
            delay = draft.values["count"] if job is not draft else 0
            if "site" in job.values and job.values["first"] + delay <= run <= job.values["last"] + delay:
                named.add(job)
        amendments = {draft for draft in self._drafts if draft.about in named and "site" not in draft.values}
        orders = {draft for draft in self._drafts if draft.family == "instruction" and draft.issued == run}
        late = {draft for draft in self._drafts if draft.issued == run and draft.values.get("last", run) < run}
        return named | amendments | orders | late | {draft.about for draft in named if draft.about}

    def write(self) -> Story:
        share, run = self._settings.event_share, 0
        chance = share / (sum(LENGTHS) / len(LENGTHS) * (1 - share) + share)
        while run < self._runs:
            count = min(self._pick(LENGTHS), self._runs - run) if self._uniform() < chance else 0
            if count:
                self._event(run, count)
            run += count or 1
        for run in range(self._runs):
            if self._uniform() < DECOYS_A_RUN:
                self._decoy(run)
        # Among a run's notices the order is random, so that it does not tell an event from a decoy.
        turns = {draft: (draft.issued, draft.about is not None, self._uniform()) for draft in self._drafts}
        ids = {draft: f"N{number}" for number, draft in enumerate(sorted(turns, key=turns.__getitem__), 1)}
        for draft, name in ids.items():
            values = draft.values | ({"id": ids[draft.about]} if draft.about else {})
            if "site" in values:
                timing = "after" if draft.about else "run" if values["count"] == 1 else "span"
                values |= {"where": self._sentence("where", values), "when": self._sentence(timing, values)}
            self.story.notices.append(
                Notice(id=name, issued_before_run=draft.issued, text=self._sentence(draft.family, values))
            )
        for run in range(self._runs):
            bearing = self._bearing_on(run)
            self.story.bearing.append([name for draft, name in ids.items() if draft in bearing and draft.issued <= run])
        return self.story


def write_story(settings: NoticeSettings, runs: int, uniform: Callable[[], float]) -> Story:
    """Return an episode's story. Before each run, the notices issued so far state its shift exactly."""
    return _Writer(settings, runs, uniform).write()
