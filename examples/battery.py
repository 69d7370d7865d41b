"""A world of your own: a base station's battery, which can buy power while it is cheap.

In this folder, run: ranpilot campaign run battery.yaml
"""

import math
import random
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from ranpilot import Tool, Toolkit

HOURS, LOAD_KW = 24, 2.0


@dataclass(frozen=True)
class State:
    prices: tuple[float, ...]  # Hidden: an agent sees this hour's price, and must ask for a forecast.
    hour: int = 0
    stored_kwh: float = 0.0


class Observation(BaseModel):
    hour: int
    price_per_kwh: float
    stored_kwh: float


class SetBattery(BaseModel):
    """Charge the battery, discharge it or leave it idle for one hour."""

    mode: Literal["idle", "charge", "discharge"]


class Forecast(BaseModel):
    """Get the price of power for each of the coming hours."""

    hours: int = Field(ge=1, le=6)


class Battery:
    """You run the battery of a base station that draws 2 kW. It charges at 2 kW, and loses a tenth of what it takes in.
    The price of power changes every hour."""

    def __init__(self, capacity_kwh: float = 8.0) -> None:
        self.capacity_kwh = capacity_kwh

    def reset(self, seed: int) -> State:
        rng = random.Random(seed)
        phase = rng.uniform(0, 2 * math.pi)
        return State(
            tuple(round(0.3 + 0.2 * math.sin(h / 2 + phase) + rng.gauss(0, 0.02), 3) for h in range(HOURS + 7))
        )

    def observe(self, state: State) -> Observation:
        return Observation(hour=state.hour, price_per_kwh=state.prices[state.hour], stored_kwh=state.stored_kwh)

    def tools(self, state: State) -> list[Tool]:
        def forecast(query: Forecast) -> tuple[float, ...]:
            return state.prices[state.hour + 1 : state.hour + 1 + query.hours]

        return [Tool("set_battery", SetBattery), Tool("forecast", Forecast, answer=forecast)]

    def step(self, state: State, action: SetBattery) -> tuple[State, dict[str, float]]:
        bought = min(LOAD_KW, (self.capacity_kwh - state.stored_kwh) / 0.9) if action.mode == "charge" else 0.0
        drawn = min(LOAD_KW, state.stored_kwh) if action.mode == "discharge" else 0.0
        grid_kwh = LOAD_KW + bought - drawn
        after = replace(state, hour=state.hour + 1, stored_kwh=round(state.stored_kwh + 0.9 * bought - drawn, 6))
        return after, {"cost": grid_kwh * state.prices[state.hour], "grid_kwh": grid_kwh}

    def is_over(self, state: State) -> bool:
        return state.hour == HOURS

    def features(self, observation: Observation) -> list[float]:
        return [observation.price_per_kwh, observation.stored_kwh / self.capacity_kwh]


class Trader:
    """A supervisor or an agent that charges before prices rise, and discharges before they fall."""

    def decide(self, observation: Observation, toolkit: Toolkit) -> SetBattery:
        ratio = observation.price_per_kwh / (sum(toolkit.query("forecast", hours=6)) / 6)
        return SetBattery(mode="charge" if ratio < 0.7 else "discharge" if ratio > 1.3 else "idle")
