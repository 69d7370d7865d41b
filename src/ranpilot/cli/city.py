"""The `ranpilot city` commands."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from ranpilot.cli import common
from ranpilot.cli.terminal import Terminal

app = Typer(help="Ray-traced cities, in which the true effect of a change is known.", no_args_is_help=True)


@app.command()
def trace(
    scene: Annotated[
        str, Argument(help="munich, etoile, san_francisco, a Mitsuba XML file, or a shipped city to rebuild.")
    ],
    sites: Annotated[int | None, Option(help="The number of sites to place.", show_default="7")] = None,
    street_share: Annotated[
        float | None, Option(help="The share of the sites below the roofs, in narrow streets.", show_default="0")
    ] = None,
    cells: Annotated[str | None, Option(help="A cell table that gives the sites instead.")] = None,
    origin: Annotated[str | None, Option(metavar="LON,LAT", help="Where the scene's origin lies.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the sites, the route and the rays.", show_default="0")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Another setting of the trace; repeatable.")
    ] = None,
    out: Annotated[str | None, Option(help="The city's file.", show_default="a new one")] = None,
    sim_device: common.SimDevice = "auto",
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    cache: common.CacheFolder = None,
    as_json: common.Json = False,
) -> None:
    """Trace the radio paths of a city with Sionna RT. Run it again to continue a trace that was stopped."""
    from ranpilot.api.city import trace_city
    from ranpilot.report.city import site_table

    terminal, place = Terminal(as_json), common.numbers(origin, "--origin", "LON,LAT") if origin else None
    result = trace_city(
        scene,
        sites=sites,
        street_share=street_share,
        cells=cells,
        origin=(place[0], place[1]) if place else None,
        seed=seed,
        settings=common.assignments(set_, "--set"),
        out=out,
        sim_device=sim_device,
        storage=storage,
        cluster=cluster,
        cache=cache,
        announce=terminal.dashboard,
    )
    terminal.data(result.plain())
    terminal.table(site_table(result))
    terminal.say(
        f"Traced with {result.header.traced_with}; {result.cached_sites} of the sites came from the cache.",
        f"The route is {result.route_km:g} km long, and no site reaches {result.unreached_pct:g}% of the points.",
        f"City: {result.file} ({result.size_bytes / 1000:.0f} kB)",
    )


@app.command()
def drive(
    city: Annotated[str, Argument(help="A shipped city's name, or a file from `city trace`.")],
    seed: Annotated[int, Option(help="The seed of the network, its faults and its subscribers.")] = 0,
    changes: Annotated[str | None, Option(help="A list in the form of changes.csv, to make before the drive.")] = None,
    run: Annotated[
        int | None, Option(help="The drive's number, which sets its day and noise.", show_default="0; 1 with --changes")
    ] = None,
    fault: Annotated[
        list[str] | None, Option(metavar="KIND", help="A fault to plant, such as crossed_feeders; repeatable.")
    ] = None,
    poor_share: Annotated[float, Option(help="The share of sectors with a poor tilt, power or A3 offset.")] = 0.2,
    tuned: Annotated[bool, Option("--tuned", help="Optimise the network before any fault is planted.")] = False,
    bands: Annotated[int, Option(help="1, or 2 for a second band on the same antennas.")] = 1,
    antenna: Annotated[str | None, Option(help="An MSI file, or a folder with one for each tilt.")] = None,
    out: Annotated[str | None, Option(help="The tables' folder.", show_default="a new one; none with --json")] = None,
    as_json: common.Json = False,
) -> None:
    """Write a drive, a cell table, counters and signalling from a city's network, and show its true KPIs."""
    from ranpilot.api.city import drive_city
    from ranpilot.report.city import kpi_table
    from ranpilot.storage.workspace import fresh_folder

    terminal, folder = Terminal(as_json), out or (None if as_json else fresh_folder("cities", "drive"))
    found = drive_city(
        city,
        seed=seed,
        changes=changes,
        run=run,
        faults=fault or (),
        poor_share=poor_share,
        tuned=tuned,
        bands=bands,
        antenna=antenna,
        out=folder,
    )
    shown = {name: getattr(found, name) for name in ("before", "after", "without_effect", "files")}
    terminal.data(shown | {"faults": list(map(asdict, found.faults))})
    terminal.say(*(f"Planted {item.kind} on {' and '.join(item.cells)}. {item.detail}" for item in found.faults))
    terminal.table(kpi_table(found.before, found.after if changes else None))
    terminal.say(*(f"No effect in a city: {row}" for row in found.without_effect))
    if found.files:
        terminal.say(f"Wrote {', '.join(found.tables)} in {found.files[-1].rpartition('/')[0]}")


@app.command("list")
def list_cities(as_json: common.Json = False) -> None:
    """List the cities that come with ranpilot."""
    from ranpilot.city.catalog import OPENSTREETMAP
    from ranpilot.report.city import shipped_table

    terminal, table = Terminal(as_json), shipped_table()
    terminal.data([dict(zip(table.header, row, strict=True)) for row in table.rows])
    terminal.table(table)
    terminal.say(f"{OPENSTREETMAP}.")
