"""One run of the link from Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ranpilot.campaign.analysis.intervals import binomial_interval
from ranpilot.errors import InputError
from ranpilot.link.channel import load_sionna
from ranpilot.link.engine import DeviceRequest, describe_engine
from ranpilot.link.measurement import calibrate, measure
from ranpilot.link.policies import POLICIES, Policy
from ranpilot.link.settings import DEFAULT_BUDGETS, DEFAULT_SEEDS, LinkSettings, Seeds, machine_memory_bytes
from ranpilot.link.simulation import simulate
from ranpilot.plugins import providing
from ranpilot.records import parse
from ranpilot.worlds.link.contract import Actions
from ranpilot.worlds.link.policies import policies_of
from ranpilot.worlds.objects import with_objects

if TYPE_CHECKING:
    import pandas as pd

MAX_CODEWORDS = 200_000
Policies = Sequence[str] | Mapping[str, Policy] | None


def link_rows(
    policies: Policies,
    budgets: Sequence[float] | None,
    seeds: Mapping[str, int],
    settings: Mapping[str, object],
    sim_device: DeviceRequest,
    codewords: int | None = None,
    load_engine: Callable[[], object] = load_sionna,
) -> list[dict[str, Any]]:
    """Return a row for each policy and budget. `load_engine` takes seconds, so it runs after the input is checked."""
    link = parse(LinkSettings, dict(settings), "--set")
    link.require_fit(machine_memory_bytes(), "--set: ")
    paths = [] if isinstance(policies, Mapping) else policies or list(POLICIES)
    named = {path.rpartition(":")[2]: path for path in paths}
    wanted = {
        "policies": list(named),
        "power_budgets": list(dict.fromkeys(budgets or DEFAULT_BUDGETS)),
        "custom_policies": {name: path for name, path in named.items() if name != path},
    }
    data, objects = with_objects({"actions": wanted}, policies if isinstance(policies, Mapping) else {}, {})
    actions = parse(Actions, data["actions"], "--policy and --power")
    with providing(objects):
        functions = policies_of(actions)
    drawn_with, device = parse(Seeds, dict(seeds), "seeds"), describe_engine(sim_device).device
    if codewords is not None:
        link.require_a_code("--set: ")
        if not 1 <= codewords <= MAX_CODEWORDS:
            raise InputError(f"--codewords: give 1 to {MAX_CODEWORDS}")
    load_engine()
    calibration = calibrate(link, device) if codewords else None
    table = simulate(link, drawn_with, functions, actions.power_budgets, device=device, calibration=calibration)
    rows = [
        item.action.plain() | item.metrics.model_dump(exclude_none=True) | table.csi_quality.plain()
        for item in table.outcomes
    ]
    decoded = measure(link, drawn_with, functions, actions.grid(), codewords, device=device) if codewords else []
    for row, item in zip(rows, decoded, strict=False):
        found = binomial_interval(item.errors, item.codewords)
        row |= {"measured_bler": found.mean, "measured_bler_low": found.low, "measured_bler_high": found.high}
    return rows


def simulate_link(
    policies: Policies = None,
    budgets: Sequence[float] | None = None,
    *,
    channel_seed: int = DEFAULT_SEEDS["channel"],
    csi_seed: int = DEFAULT_SEEDS["csi"],
    sim_device: DeviceRequest = "auto",
    decode: bool = False,
    codewords: int = 2048,
    **settings: object,
) -> "pd.DataFrame":
    """Simulate one run of the link in this process, under each policy and power budget.

    Args:
        policies: Built-in names and `module:function` paths, or your own functions by name. By default all built-in
            policies are used.
        budgets: Mean linear powers per subcarrier. By default they are 0.4, 0.6, 0.8, 1.0 and 1.4.
        channel_seed: The seed of the channel.
        csi_seed: The seed of the channel estimation noise.
        sim_device: Where Sionna runs: `auto`, `cpu` or `gpu`.
        decode: Whether to also measure the BLER of a 5G LDPC decoder.
        codewords: The number of codewords to decode for each row.
        settings: Link settings, such as `speed_kmh=30`.

    Returns:
        A pandas frame with one row for each policy and budget. BLER is a fraction, and rates are in bit/s/Hz.

    Raises:
        InputError: A setting is wrong, a policy breaks the power constraint, or Sionna is not installed.

    Example:
        >>> ranpilot.simulate_link(["fixed", "wiener_water_filling"], [1.0], speed_kmh=30).predicted_bler
    """
    import pandas as pd

    seeds = {"channel": channel_seed, "csi": csi_seed}
    return pd.DataFrame(link_rows(policies, budgets, seeds, settings, sim_device, codewords if decode else None))
