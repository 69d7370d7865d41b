"""Drawing a ticket from its seed: a tuned network, a trouble, the logs and notes around it, and the oracle's answer."""

from collections import Counter
from itertools import islice

import numpy as np

from ranpilot.campaign.world import ToolAction
from ranpilot.errors import InputError
from ranpilot.radio.geometry import offsets_m
from ranpilot.worlds.network.actions import ACTIONS, Action, Visit
from ranpilot.worlds.network.contract import TRAINING_SEEDS, TicketTerms
from ranpilot.worlds.network.meaning import LoggedChange, Meaning, Restrictions, SiteWork
from ranpilot.worlds.network.oracle import best_actions
from ranpilot.worlds.network.ticket import DAYS, Case, Kind, Ticket, date_of
from ranpilot.worlds.network.troubles import Trouble, Troubles
from ranpilot.worlds.network.tuned import TunedNetwork
from ranpilot.worlds.network.wording import messages_for
from ranpilot.worlds.network.work import Work

KINDS: tuple[Kind, ...] = (
    *("harmful_change", "wrong_table", "site_off", "crowd", "handover", "healthy"),
    *("harmful_change", "wrong_table", "healthy", "site_off", "crowd", "handover"),
    *("harmful_change", "wrong_table", "healthy"),
)
"""Consecutive seeds go through these in turn, so that any 15 have the same mix."""
LOGGED_CHANGES, SITE_WORKS, RESTRICTED_SHARE = 4, 3, 0.5
NETWORKS_TRIED, TROUBLES_TRIED = 60, 4


def _dates(first: str, count: int, rng: np.random.Generator) -> list[str]:
    """Return a date followed by some random ones of the past week."""
    return [first, *map(date_of, rng.integers(1, DAYS, count - 1).tolist())]


def _log(tuned: TunedNetwork, trouble: Trouble, date: str, rng: np.random.Generator) -> list[LoggedChange]:
    """Return the last remote steps of the tuning, with any harmful change. One shares its date with the trouble."""
    times = Counter((step.new.cell, step.new.parameter) for step in tuned.history)
    barred = {tuned.cells[cell] for cell in trouble.cells if trouble.fault}
    harmful = [trouble.change] if trouble.change else []
    times.update((item.cell, item.parameter) for item in harmful)
    steps = [
        s for s in tuned.history if s.is_remote and times[s.new.cell, s.new.parameter] == 1 and s.new.cell not in barred
    ]
    log = [
        LoggedChange(
            date=day, cell=step.new.cell, parameter=step.new.parameter, before=step.before, after=step.new.value
        )
        for step, day in zip(steps[len(harmful) - LOGGED_CHANGES :], _dates(date, LOGGED_CHANGES, rng), strict=False)
    ]
    return sorted([*log, *harmful], key=lambda item: (item.date, item.cell))


def _works(tuned: TunedNetwork, trouble: Trouble, date: str, rng: np.random.Generator) -> list[SiteWork]:
    """Return the recent tower work. A wiring fault comes from one such visit, and the others did no harm."""
    sites = rng.permutation(tuned.sites).tolist()
    if isinstance(trouble.repair, Visit):
        sites = list(dict.fromkeys([trouble.repair.site, *sites]))
    works = (SiteWork(date=day, site=site) for day, site in zip(_dates(date, SITE_WORKS, rng), sites, strict=False))
    return sorted(works, key=lambda item: (item.date, item.site))


def _nearby_sites(tuned: TunedNetwork, trouble: Trouble, rng: np.random.Generator) -> list[str]:
    """Return the sites by their distance from the trouble, or from a random site if there is none."""
    header = tuned.network.city.header
    xy = np.array([[site.x_m, site.y_m] for site in header.sites])
    centre = xy[tuned.network.site_of(trouble.cells[0]) if trouble.cells else rng.integers(len(xy))]
    if trouble.crowd:
        centre = np.array(offsets_m(*header.origin, trouble.crowd.longitude, trouble.crowd.latitude))
    return [tuned.sites[site] for site in np.argsort(np.linalg.norm(xy - centre, axis=1), kind="stable")]


def _restrictions(trouble: Trouble, nearby: list[str], rng: np.random.Generator) -> Restrictions:
    """Return a restriction near the trouble, where it matters, but never one that forbids the true repair."""
    site = str(rng.choice(nearby[0 if trouble.crowd else 1 :][:3]))
    options = [Restrictions(frozen_site=site), Restrictions(power_capped_site=site)]
    options += [] if isinstance(trouble.repair, Visit) else [Restrictions(tower_visits=False)]
    return options[rng.integers(len(options))] if rng.random() < RESTRICTED_SHARE else Restrictions()


def _as_call(action: Action) -> ToolAction:
    tool = next(name for name, arguments in ACTIONS.items() if isinstance(action, arguments))
    return ToolAction(tool=tool, arguments=action.model_dump(mode="json", exclude_defaults=True))


def draw_ticket(seed: int, terms: TicketTerms) -> Ticket:
    """Return a seed's ticket. Raise InputError if the terms leave no ticket of its kind that is worth solving."""
    kind = KINDS[(seed - 1) % len(KINDS)]
    for attempt in range(NETWORKS_TRIED):
        rng = np.random.default_rng([seed, attempt])
        tuned = TunedNetwork(str(rng.choice(terms.cities)), rng)
        troubles = Troubles(tuned, kind, terms, rng)
        for trouble in islice(troubles, TROUBLES_TRIED):
            nearby = _nearby_sites(tuned, trouble, rng)
            meaning = Meaning(
                complaint_near=None if trouble.site_off or trouble.crowd else str(rng.choice(nearby[:2])),
                site_off=trouble.site_off,
                crowd=trouble.crowd,
                log=_log(tuned, trouble, troubles.date, rng),
                works=_works(tuned, trouble, troubles.date, rng),
                restrictions=_restrictions(trouble, nearby, rng),
            )
            ticket = tuned.ticket(seed, kind, meaning).replace(fault=trouble.fault)
            actions, gain = best_actions(Work.begin(Case(ticket, tuned.design), terms), trouble.repair)
            if troubles.is_clear(gain) and gain <= trouble.most_gain_pct:
                return ticket.replace(
                    messages=messages_for(meaning, nearby, rng, is_training=seed in TRAINING_SEEDS),
                    truth=trouble.truth,
                    truth_cells=[tuned.cells[cell] for cell in trouble.cells],
                    oracle_actions=list(map(_as_call, actions)),
                    oracle_gain_pct=gain,
                )
    raise InputError(
        f"tickets: seed {seed} has no ticket worth solving; use budgets and prices nearer the built-in ones"
    )
