import random
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

import ranpilot


def test_the_example_passes(battery):
    assert ranpilot.check_world(battery.Battery(), steps=30) == ["cost", "grid_kwh"]


def faulty_worlds(battery):
    class Unseeded(battery.Battery):
        def reset(self, seed):
            return super().reset(random.SystemRandom().getrandbits(32))

    class StateInTheWorld(battery.Battery):
        def reset(self, seed):
            self.hour = 0
            return super().reset(seed)

        def step(self, state, action):
            self.hour += 1
            return super().step(replace(state, hour=self.hour), action)

    class QueryWrites(battery.Battery):
        def tools(self, state):
            def forecast(query):
                object.__setattr__(state, "stored_kwh", 5.0)

            return [ranpilot.Tool("set", battery.SetBattery), ranpilot.Tool("see", battery.Forecast, answer=forecast)]

    class RefusesItsOwnAction(battery.Battery):
        def step(self, state, action):
            if action.mode == "discharge":
                raise KeyError(action.mode)
            return super().step(state, action)

    class NoAction(battery.Battery):
        def tools(self, state):
            return super().tools(state)[1:]

    class Lossy(BaseModel):
        secret: int = Field(default=0, exclude=True)

    class LosesAField(battery.Battery):
        def observe(self, state):
            return Lossy(secret=7)

    class NotJson(battery.Battery):
        def observe(self, state):
            return {"state": object()}

    class NotFinite(battery.Battery):
        def step(self, state, action):
            return state, {"cost": float("nan")}

    return locals()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Unseeded", "differs when it is played again"),
        ("StateInTheWorld", "keep all that changes in the state|episodes must share nothing"),
        ("QueryWrites", "a query must not change the state"),
        ("RefusesItsOwnAction", "KeyError: 'discharge'"),
        ("NoAction", "no legal action"),
        ("LosesAField", "not the same after it has been stored"),
        ("NotJson", "cannot be stored as JSON"),
        ("NotFinite", "metrics must be finite"),
    ],
)
def test_each_fault_is_named(battery, name, message):
    with pytest.raises(ranpilot.InputError, match=f"^{name}, seed .*({message})"):
        ranpilot.check_world(faulty_worlds(battery)[name]())


def test_a_missing_method_is_named():
    with pytest.raises(ranpilot.InputError, match="has no method reset"):
        ranpilot.check_world(object())
