"""A test handset's pass along a city's route: what it measures, its handovers, and its throughput."""

from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.city.equipment import A3_HYSTERESIS_DB, LEAVE_HIGH_BAND_DBM, RETURN_DB
from ranpilot.city.network import CityNetwork
from ranpilot.city.rates import LOWEST_RSRP_DBM, LOWEST_SINR_DB, link_mbps, sinr_db

VEHICLE_LOSS_DB = 5.0
SITE_SHADOW_DB, SECTOR_FADING_DB, SINR_NOISE_DB = 1.8, 1.1, 0.9
"""Passing vehicles and trees shade a whole site for some seconds, and fading differs between its sectors."""
FILTER_WEIGHT = 0.8
"""The weight of the newest measurement in the handset's layer 3 filter."""
HANDOVER_GAP_S, RECONNECTION_S, FAILING_S = 0.06, 0.8, 2
TRUE_RUNS = range(1000, 1006)
NO_CELL = -1


@dataclass(frozen=True, eq=False)
class Pass:
    """One pass along the route, with one sample each second."""

    measured_dbm: Floats
    """Each cell's measured RSRP, as [cell, sample]."""
    serving: Indices
    """The serving cell, or `NO_CELL` where there is no service."""
    sinr_db: Floats
    share: Floats
    """The share of the cell's resources that the handset got."""
    mbps: Floats
    events: list[tuple[int, str, int, int]]
    """Each signalling message, as its sample, its name, the serving cell and the other cell."""


@dataclass(frozen=True)
class RouteKpis:
    """What a drive along the route truly gets, as the mean of several passes."""

    route_mean_mbps: float
    route_p10_mbps: float
    route_weak_pct: float
    """The share of the samples with an RSRP under -110 dBm, or no service."""


def _smoothed(values: Floats, kernel: Floats) -> Floats:
    """Return each row as a weighted sum of its latest values."""
    padded = np.pad(values, ((0, 0), (len(kernel) - 1, 0)), mode="edge")
    return np.asarray(np.lib.stride_tricks.sliding_window_view(padded, len(kernel), axis=1) @ kernel[::-1])


def _follow(
    network: CityNetwork, filtered_dbm: Floats, quality_db: Floats
) -> tuple[Indices, Floats, list[tuple[int, str, int, int]]]:
    """Return the serving cells, the seconds lost at each sample, and the signalling."""
    best = [np.where(network.band[:, None] == band, filtered_dbm, -np.inf).argmax(axis=0).tolist() for band in (0, 1)]
    has_two_bands, cell, failing = bool(network.band.any()), NO_CELL, 0
    serving, lost, events = [], np.zeros(filtered_dbm.shape[1]), list[tuple[int, str, int, int]]()
    for now, (level, quality) in enumerate(zip(filtered_dbm.T.tolist(), quality_db.T.tolist(), strict=True)):
        high, low = best[0][now], best[1][now] if has_two_bands else best[0][now]
        wanted = high if level[high] >= min(LEAVE_HIGH_BAND_DBM, level[low]) else low
        if cell != NO_CELL:
            own = network.cells[cell]
            target, report = best[own.band][now], ""
            if own.band == 0 and wanted != high and level[cell] < LEAVE_HIGH_BAND_DBM:
                target, report = low, "Event A5"
            elif own.band == 1 and level[high] >= LEAVE_HIGH_BAND_DBM + RETURN_DB:
                target, report = high, "Event A4"
            elif target != cell and level[target] > level[cell] + own.a3_offset_db + A3_HYSTERESIS_DB:
                report = "Event A3"
            if report and level[target] >= LOWEST_RSRP_DBM:
                events.append((now, report, cell, target))
                if target not in own.missing_neighbors:
                    events += [(now, "Handover Command", cell, target), (now, "Handover Complete", target, cell)]
                    cell, lost[now] = target, HANDOVER_GAP_S
            failing = failing + 1 if quality[cell] < LOWEST_SINR_DB or level[cell] < LOWEST_RSRP_DBM - 3 else 0
            if failing >= FAILING_S:
                events.append((now, "Radio Link Failure", cell, NO_CELL))
                cell = NO_CELL
        if cell == NO_CELL and level[wanted] >= LOWEST_RSRP_DBM:
            steps = (
                ("Reestablishment Request", "Reestablishment Complete")
                if failing
                else ("Setup Request", "Setup Complete")
            )
            events += [(now, f"RRC {step}", wanted, NO_CELL) for step in steps]
            cell, lost[now] = wanted, RECONNECTION_S * (now > 0)
        failing *= cell != NO_CELL and lost[now] < RECONNECTION_S
        serving.append(cell)
    return np.array(serving), lost, events


def drive(network: CityNetwork, run: int = 0) -> Pass:
    """Return one pass with a download that takes all that it is given. Only the noise differs between runs."""
    rng, service, band = np.random.default_rng([network.seed, 2, run]), network.service, network.band
    count, site = len(network.city.route_m), [network.site_of(cell) for cell in range(len(band))]
    shadow = _smoothed(rng.normal(0, SITE_SHADOW_DB, (len(network.city.header.sites), count)), np.full(6, 6**-0.5))
    level = network.levels_mw(network.to_route) * 10 ** ((shadow[site] - VEHICLE_LOSS_DB) / 10)
    loaded = level * service.load[:, None]
    quality = sinr_db(level, np.maximum((band[:, None] == band) @ loaded - loaded, 0), band[:, None])
    measured = 10 * np.log10(level) + rng.normal(0, SECTOR_FADING_DB, level.shape)
    kernel = (1 - FILTER_WEIGHT) ** np.arange(4)
    serving, lost, events = _follow(network, _smoothed(measured, kernel / kernel.sum()), quality)
    sinr = quality[serving, np.arange(count)] + rng.normal(0, SINR_NOISE_DB, count)
    share = np.minimum(service.share[serving] * rng.gamma(80, 1 / 80, count), 1) * (serving != NO_CELL)
    mbps = link_mbps(sinr, band[serving]) * share * (1 - lost) * (sinr >= LOWEST_SINR_DB)
    return Pass(measured, serving, sinr, share, mbps, events)


def route_kpis(network: CityNetwork) -> RouteKpis:
    """Return the route's true KPIs. Every network gets the same noise, so a difference is the effect of a change."""
    passes = [drive(network, run) for run in TRUE_RUNS]
    mbps = np.concatenate([item.mbps for item in passes])
    is_weak = [
        (item.serving == NO_CELL) | (item.measured_dbm[item.serving, np.arange(len(item.mbps))] < -110)
        for item in passes
    ]
    return RouteKpis(float(mbps.mean()), float(np.quantile(mbps, 0.1)), 100 * float(np.mean(is_weak)))
