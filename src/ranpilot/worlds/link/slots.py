"""Slots: the seeds and the conditions that every arm meets at one decision of one episode.

All of them are derived from the episode seeds with SHA-256, so they never depend on the arm.
"""

import itertools
import math
from statistics import NormalDist

from pydantic import Field

from ranpilot.link.settings import LinkSettings, Seeds
from ranpilot.records import Record
from ranpilot.storage.digests import sha256
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.notices.grammar import Notice, Story, write_story


class PublicContext(Record):
    noise_variance: float
    speed_kmh: float


class HiddenContext(Record):
    path_gain_db: float


class Slot(Record):
    episode: int
    decision: int
    seeds: Seeds
    public: PublicContext
    hidden: HiddenContext
    notices: list[Notice] = Field(default_factory=list)
    """All the notices that have been issued in the episode so far."""
    announced_shift_db: int = 0
    """The part of the hidden path gain that the notices announce."""
    notice_kind: str | None = None

    def link(self, base: LinkSettings) -> LinkSettings:
        """Return the link's settings with this slot's noise and speed."""
        return base.model_copy(update=dict(self.public))


def _derive(episode_seed: int, decision: int, purpose: str) -> int:
    return int(sha256(f"ranpilot/1/{episode_seed}/{decision}/{purpose}".encode())[:8], 16)


def _uniform(episode_seed: int, decision: int, purpose: str) -> float:
    return (_derive(episode_seed, decision, purpose) + 0.5) / 2**32


def _ranks(seeds: list[int], decision: int, purpose: str) -> dict[int, int]:
    return {seed: rank for rank, seed in enumerate(sorted(seeds, key=lambda seed: _derive(seed, decision, purpose)))}


def public_contexts(contract: LinkContract) -> list[PublicContext]:
    public, link = contract.contexts.public, contract.link
    pairs = itertools.product(public.noise_variance or [link.noise_variance], public.speed_kmh or [link.speed_kmh])
    return [PublicContext(noise_variance=noise, speed_kmh=speed) for noise, speed in pairs]


def story_of(contract: LinkContract, seed: int) -> Story | None:
    """Return an episode's shifts and notices, or None if the contract has none."""
    settings, draws = contract.contexts.notices, itertools.count()
    if settings is None:
        return None
    return write_story(settings, contract.schedule.decisions, lambda: _uniform(seed, next(draws), "notices"))


def _told(slot: Slot, story: Story) -> Slot:
    shift = story.shift_db[slot.decision]
    return slot.replace(
        hidden=HiddenContext(path_gain_db=round(slot.hidden.path_gain_db + shift, 4) + 0.0),
        notices=[notice for notice in story.notices if notice.issued_before_run <= slot.decision],
        announced_shift_db=shift,
        notice_kind=story.kinds[slot.decision],
    )


def plan_slots(contract: LinkContract) -> list[list[Slot]]:
    """Return every slot, by episode.

    Sampling is stratified, to reduce the variance of the mean. Each public context occurs equally often, and each
    episode's starting gain comes from its own quantile range of the stationary normal distribution.
    """
    seeds, hidden = contract.schedule.episode_seeds, contract.contexts.hidden
    cards = public_contexts(contract)
    deck = [cards[index] for index in sorted(range(len(cards)), key=lambda index: _derive(seeds[0], index, "deck"))]
    seats = [_ranks(seeds, decision, "context") for decision in range(contract.schedule.decisions)]
    strata, normal, rho = _ranks(seeds, 0, "stratum"), NormalDist(), hidden.path_gain_correlation
    episodes = []
    for episode, seed in enumerate(seeds):
        level = normal.inv_cdf((strata[seed] + _uniform(seed, 0, "gain")) / len(seeds))
        slots = []
        for decision, seat in enumerate(seats):
            if decision:
                level = rho * level + math.sqrt(1 - rho**2) * normal.inv_cdf(_uniform(seed, decision, "gain"))
            slots.append(
                Slot(
                    episode=episode,
                    decision=decision,
                    seeds=Seeds(channel=_derive(seed, decision, "channel"), csi=_derive(seed, decision, "csi")),
                    public=deck[(decision * len(seeds) + seat[seed]) % len(deck)],
                    hidden=HiddenContext(path_gain_db=round(level * hidden.path_gain_std_db, 4) + 0.0),
                )
            )
        story = story_of(contract, seed)
        episodes.append([_told(slot, story) for slot in slots] if story else slots)
    return episodes
