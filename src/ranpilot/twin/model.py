"""The twin: a network as its drives show it, audited and fitted, from which Monte Carlo draws are made."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.rate import linear
from ranpilot.threads import in_threads
from ranpilot.twin.antennas import ASSUMED, Antennas, Settings
from ranpilot.twin.audit import audit
from ranpilot.twin.fit import fit_radio
from ranpilot.twin.handover import Handovers
from ranpilot.twin.levels import LevelModel
from ranpilot.twin.links import Links
from ranpilot.twin.places import lay_out
from ranpilot.twin.rates import Rates, fit_rates
from ranpilot.twin.records import Crowd
from ranpilot.twin.route import Route
from ranpilot.twin.service import Ensemble, follow
from ranpilot.twin.subscribers import INDOOR_SHARE, USUAL_USERS, WALL_LOSS_DB, draw_subscribers, usual_load
from ranpilot.twin.support import obstacle

SEARCH_DRAWS, EVALUATION_DRAWS = 12, 16


class Twin:
    """A model of the network that is fitted to a route. First check with `support.obstacle` that it can be."""

    def __init__(self, route: Route, crowds: Sequence[Crowd] = ()) -> None:
        self.route, self.antennas = route, Antennas(route.cells)
        past = replace(route, today=route.earlier[0], earlier=route.earlier[1:]) if route.earlier else None
        self.earlier = Twin(past) if past and not obstacle(past) else None
        """The twin of the drives that were made under the previous settings."""
        earlier = (
            self.earlier.states if self.earlier else [self.antennas.settings_of(item.cells) for item in route.earlier]
        )
        self.places = lay_out(route, self.antennas, crowds)
        self._links = Links.of(self.places)
        self.fit = fit_radio(self._links, self.antennas, [self.antennas.listed, *earlier])
        self.audit = audit(self._links, self.places, self.antennas, self.fit.radio)
        self.today: Settings = replace(self.antennas.listed, azimuth_deg=self.audit.azimuth_deg)
        """Today's settings, with the azimuths that the drive shows."""
        self.states: list[Settings] = [self.today, *earlier]
        if self.audit.suspect:
            self.fit = fit_radio(self._links, self.antennas, self.states, self.fit)

    @cached_property
    def heard(self) -> list[int]:
        """The cells that today's drives heard."""
        heard = self.route.samples.heard
        return list(np.unique(heard[heard != NO_CELL]).tolist())

    @property
    def has_counters(self) -> bool:
        """Whether any cell's load is known."""
        return bool(np.isfinite(self.route.today.counters["dl_prb_pct"]).any())

    @cached_property
    def cell_share(self) -> float:
        """The share of the subscribers that an average cell has."""
        return 1 / max(len(np.unique(self.route.samples.heard[:, 0])), 10)

    @cached_property
    def _levels(self) -> LevelModel:
        return LevelModel(self.places, self._links, self.antennas, self.states, self.fit.radio)

    @cached_property
    def rates(self) -> Rates:
        samples, places = self.route.samples, self.places
        level = self._levels.draw([self.fit.radio], np.random.default_rng(5), is_coherent=False).level_mw[
            ..., : places.driven
        ]
        serving = samples.heard[None, :, 0], linear(samples.heard_dbm[None, :, 0])
        loaded = places.interference_mw(level, usual_load(self.route.today.counters)[None], *serving)[0]
        carrier = np.unique(places.carrier[: places.driven], return_inverse=True)[1]
        return fit_rates(samples, loaded, carrier, len(self.route.cells) + 1)

    def _ensemble(self, count: int, seed: int, *, is_coherent: bool) -> Ensemble:
        rng, samples = np.random.default_rng(seed), self.route.samples
        levels = self._levels.draw(self.fit.draw(rng, count), rng, is_coherent=is_coherent)
        handovers = Handovers(self.places.cells[:, : len(samples)], samples.starts_a_run)
        serving, _ = follow(handovers, levels, self.today, levels.level_mw)
        subscribers = draw_subscribers(
            levels, self.rates, self.route.today.counters, serving, rng, is_coherent=is_coherent
        )
        return Ensemble(levels, subscribers, self.rates, handovers, samples.cap_mbps.astype(np.float32))

    @cached_property
    def for_search(self) -> Ensemble:
        """The draws on which changes are chosen."""
        return self._ensemble(SEARCH_DRAWS, 6, is_coherent=False)

    @cached_property
    def for_evaluation(self) -> Ensemble:
        """The draws on which changes are judged. Separate draws avoid selection bias."""
        return self._ensemble(EVALUATION_DRAWS, 7, is_coherent=True)

    def draw_both(self) -> None:
        """Make the draws for the search and those for the evaluation at the same time, in two threads."""
        _ = self.rates  # Both sets need the rates, so those are fitted first.
        in_threads(lambda name: getattr(self, name), ["for_evaluation", "for_search"])

    def fitted(self) -> dict[str, float]:
        """Return the quantities that were fitted to the drives."""
        curve, rates = asdict(self.rates.curve), self.rates
        names = ["interference_factor", "noise_dbm"] * rates.has_sinr + [
            "shannon_gap_db",
            "top_sinr_db",
        ] * rates.follows_sinr
        values = self.fit.radio._asdict() | {name: curve[name] for name in names}
        return {name: round(float(value), 2) for name, value in values.items()}

    def assumed(self) -> list[str]:
        """Return what the twin had to assume, as sentences."""
        cells, counters, heard = self.route.cells, self.route.today.counters, np.array(self.heard)
        placed, (low, high) = heard[self.antennas.is_placed[heard]], WALL_LOSS_DB
        assumed = [
            f"{INDOOR_SHARE:.0%} of subscribers are indoors, {low:g} to {high:g} dB below the street on average."
        ]
        if count := int(np.isnan(counters["dl_prb_pct"][placed]).sum()):
            assumed.append(
                f"{count} cells have no PRB counter, so their load is estimated from their area and the drive."
            )
        if self.places.extra and np.isnan(counters["users"]).all():
            assumed.append(f"With no `users` counter, the crowd is set against {USUAL_USERS:g} connected users a cell.")
        if not self.rates.has_sinr:
            assumed.append("The log has no SINR, so interference is worked out from the levels alone.")
        if not self.rates.follows_sinr:
            assumed.append("The log has no full-buffer throughput that follows SINR, so a usual rate curve is used.")
        for name, value in ASSUMED.items():
            if count := int(np.isnan(getattr(cells, name)[placed]).sum()):
                assumed.append(f"{count} cells have no {name}, which is taken as {value:g}.")
        if count := int((np.isfinite(cells.tilt_deg) & np.isnan(cells.max_electrical_tilt_deg))[placed].sum()):
            assumed.append(f"{count} cells have no max_electrical_tilt_deg. Check each remote tilt's reach.")
        if sites := sorted((cells.site_names[cell] or (cells.name[cell],))[-1] for cell in self.audit.undecided):
            assumed.append(
                "The feeders of these sites are taken to be right, but the drives can neither confirm that nor show a "
                f"fault: {', '.join(sites)}. Check them at the next visit."
            )
        if len(placed) < len(heard):
            assumed.append(f"{len(heard) - len(placed)} cells have no position, and count only where they were heard.")
        if self.route.left_out:
            assumed.append(f"Drives under still older settings are left out: {', '.join(self.route.left_out)}.")
        return assumed
