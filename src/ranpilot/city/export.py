"""The files that an engineer would have of a city's network. They show the listed settings, and never the truth."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ranpilot.city.antenna import MeasuredAntenna
from ranpilot.city.drive import NO_CELL, Pass, drive
from ranpilot.city.equipment import A3_HYSTERESIS_DB, BANDS
from ranpilot.city.network import CityNetwork
from ranpilot.radio.geometry import moved
from ranpilot.storage.tabular import frame_csv

FIRST_DAY = datetime(2026, 3, 2, 10)
NEIGHBORS, DETECTION_DB, WEAKEST_DBM = 6, 19.0, -127.0
"""A handset reports a neighbour that is within this much of all that it receives on the carrier."""
USERS_A_SUBSCRIBER, COUNTER_NOISE = 2.0, 0.04
PATTERN_FOLDER = "antennas"


def start_of(run: int) -> datetime:
    """Return when a run begins. Each is on a day of its own."""
    return FIRST_DAY + timedelta(days=run)


def cell_table(network: CityNetwork) -> pd.DataFrame:
    """Return the cell table."""
    rows = []
    for cell in network.cells:
        antenna, band = network.antennas[cell.antenna], BANDS[cell.band]
        site, model = network.city.header.sites[antenna.site], antenna.model
        longitude, latitude = moved(*network.city.header.origin, site.x_m, site.y_m)
        rows.append(
            {
                "name": cell.name,
                "site_name": site.name,
                "longitude": round(longitude, 6),
                "latitude": round(latitude, 6),
                "height_m": site.height_m,
                "pci": cell.pci,
                "arfcn": band.arfcn,
                "bandwidth_mhz": band.bandwidth_mhz,
                "antenna_id": antenna.name,
                "azimuth_deg": antenna.azimuth_deg,
                "mechanical_tilt_deg": antenna.mechanical_tilt_deg,
                "electrical_tilt_deg": antenna.electrical_tilt_deg,
                "min_electrical_tilt_deg": model.tilt_range_deg[0],
                "max_electrical_tilt_deg": model.tilt_range_deg[1],
                "power_dbm": cell.power_dbm,
                "max_power_dbm": cell.max_power_dbm,
                "a3_offset_db": cell.a3_offset_db,
                "a3_hysteresis_db": A3_HYSTERESIS_DB,
            }
        )
        if isinstance(model, MeasuredAntenna):
            rows[-1]["antenna_pattern"] = f"{PATTERN_FOLDER}/{model.nearest(antenna.electrical_tilt_deg)}"
    return pd.DataFrame(rows)


def drive_log(network: CityNetwork, driven: Pass, run: int) -> pd.DataFrame:
    """Return a drive's log, with the strongest neighbours on the serving carrier."""
    route, level, serving = network.city.route_m, driven.measured_dbm, driven.serving
    every, has_service, band = np.arange(len(route)), serving != NO_CELL, network.band[serving]
    pci, (longitude, latitude) = (
        np.array([c.pci for c in network.cells]),
        moved(*network.city.header.origin, *route.T[:2]),
    )

    def whole(values: np.ndarray, is_known: np.ndarray = has_service) -> pd.Series:
        return pd.Series(values).round().astype("Int64").where(is_known)

    step_m = np.linalg.norm(np.diff(route, axis=0), axis=1)
    log = {
        "time": start_of(run) + pd.to_timedelta(every, "s"),
        "longitude": longitude.round(6),
        "latitude": latitude.round(6),
        "speed_kmh": (3.6 * np.append(step_m[0], step_m)).round().astype(int),
        "pci": whole(pci[serving]),
        "arfcn": whole(np.array([item.arfcn for item in BANDS])[band]),
        "rsrp_dbm": np.where(has_service, level[serving, every].clip(-140, -31), np.nan).round(1),
        "sinr_db": np.where(has_service, driven.sinr_db.clip(-23, 40), np.nan).round(1),
        "throughput_mbps": driven.mbps.round(1),
        "rbs": whole(driven.share * np.array([item.resource_blocks for item in BANDS])[band]),
    }
    heard = np.where(network.band[:, None] == band, level, -np.inf)
    floor = np.maximum(10 * np.log10((10 ** (heard / 10)).sum(axis=0)) - DETECTION_DB, WEAKEST_DBM)
    heard[serving, every] = -np.inf
    for number, cell in enumerate(np.argsort(-heard, axis=0)[:NEIGHBORS], 1):
        is_heard = has_service & (heard[cell, every] >= floor)
        log[f"neighbor_{number}_pci"] = whole(pci[cell], is_heard)
        log[f"neighbor_{number}_rsrp_dbm"] = np.where(is_heard, level[cell, every].clip(-140, -31), np.nan).round(1)
    return pd.DataFrame(log)


def signaling_log(network: CityNetwork, driven: Pass, run: int) -> pd.DataFrame:
    """Return a drive's signalling. The messages of one second follow each other at 20 ms."""
    rows, previous, place = [], -1, 0
    for sample, event, cell, other in driven.events:
        place, previous = place + 1 if sample == previous else 0, sample
        time = start_of(run) + timedelta(seconds=sample, milliseconds=20 * place)
        stamp = time.isoformat(" ", "milliseconds")
        rows.append([stamp, event, network.cells[cell].name, "" if other == NO_CELL else network.cells[other].name])
    return pd.DataFrame(rows, columns=["time", "event", "source_cell", "other_cell"])


def counters(network: CityNetwork, run: int) -> pd.DataFrame:
    """Return each cell's counters for the hour of a run."""
    service, count = network.service, len(network.cells)
    noise = 1 + np.random.default_rng([network.seed, 3, run]).normal(0, COUNTER_NOISE, (4, count))
    users, total_mbps = (np.bincount(service.serving, values, count) for values in (service.is_served, service.mbps))
    user_mbps, is_on = total_mbps / np.maximum(users, 1), np.array([cell.is_on for cell in network.cells])
    return pd.DataFrame(
        {
            "time": start_of(run),
            "name": [cell.name for cell in network.cells],
            "dl_prb_pct": (100 * service.load * noise[0] * is_on).clip(0, 100).round(1),
            "users": (USERS_A_SUBSCRIBER * users * noise[1]).round(1),
            "dl_volume_gb": (user_mbps / service.share * service.load * 3600 / 8000 * noise[2]).round(1),
            "user_throughput_mbps": (user_mbps * noise[3]).round(1),
        }
    )


def tables(network: CityNetwork, run: int) -> dict[str, pd.DataFrame]:
    """Return the four tables of one run, by the name of each one's file."""
    driven = drive(network, run)
    return {
        "cells.csv": cell_table(network),
        "traffic.csv": counters(network, run),
        "signaling.csv": signaling_log(network, driven, run),
        "drive.csv": drive_log(network, driven, run),
    }


def file_contents(network: CityNetwork, frames: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    """Return the content of each file, with the MSI files that the cell table names."""
    models = {antenna.model for antenna in network.antennas if isinstance(antenna.model, MeasuredAntenna)}
    patterns = {f"{PATTERN_FOLDER}/{name}": content for model in models for name, content in model.files.items()}
    return patterns | {name: frame_csv(frame) for name, frame in frames.items()}
