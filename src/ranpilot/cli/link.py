"""The `ranpilot link` command."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ranpilot.cli.common import Json, SimDevice, assignments
from ranpilot.cli.terminal import Terminal
from ranpilot.report.page import Table


def _load_sionna_quietly() -> None:
    """Import Sionna with standard error hidden, because TensorFlow writes notices there whatever its log level is."""
    from ranpilot.link.channel import load_sionna
    from ranpilot.link.engine import engine_name

    engine_name()
    terminal = os.dup(2)
    with Path(os.devnull).open("wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            load_sionna()
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


def link(
    policy: Annotated[
        list[str] | None, Option(help="A policy or module:function; repeatable.", show_default="all")
    ] = None,
    power: Annotated[list[float] | None, Option(help="A power budget; repeatable.", show_default="0.4 to 1.4")] = None,
    channel_seed: int = 195101,
    csi_seed: int = 295101,
    set_: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A link setting; repeatable.")] = None,
    decode: Annotated[bool, Option("--decode", help="Also measure BLER with a 5G LDPC decoder.")] = False,
    codewords: Annotated[int, Option(help="With --decode, for each policy and budget.")] = 2048,
    sim_device: SimDevice = "auto",
    as_json: Json = False,
) -> None:
    """Simulate one run of the link under each policy and budget."""
    from ranpilot.api.link import link_rows
    from ranpilot.link.engine import describe_engine

    seeds, settings = {"channel": channel_seed, "csi": csi_seed}, assignments(set_, "--set")
    found = link_rows(policy, power, seeds, settings, sim_device, codewords if decode else None, _load_sionna_quietly)
    terminal = Terminal(as_json)
    terminal.data(found)
    shown = ("predicted_bler", "expected_goodput_bps_hz", "p5_goodput_bps_hz", "mean_capacity_bps_hz")
    rows = [[row["policy"], f"{row['power_budget']:g}", *(f"{row[name]:.5f}" for name in shown)] for row in found]
    header = ["policy", "power", "predicted BLER", "goodput", "5% goodput", "capacity"]
    if decode:
        header[3:] = "estimated BLER", "measured BLER", "95% interval"
        for cells, row in zip(rows, found, strict=True):
            low, high = row["measured_bler_low"], row["measured_bler_high"]
            cells[3:] = f"{row['estimated_bler']:.3f}", f"{row['measured_bler']:.3f}", f"{low:.3f} to {high:.3f}"
    terminal.table(Table(header, rows))
    if not as_json:
        terminal.say(f"{describe_engine(sim_device)}. Rates are in bit/s/Hz; predicted BLER is a normal approximation.")
