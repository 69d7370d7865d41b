"""Tracing a city, and driving through its network, from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import pandas as pd

from ranpilot.api.running import Announce, PathLike, path_text, run_flow
from ranpilot.city import export
from ranpilot.city.antenna import read_measured_antenna
from ranpilot.city.changes import with_changes
from ranpilot.city.design import design_network
from ranpilot.city.drive import route_kpis
from ranpilot.city.faults import with_faults
from ranpilot.city.file import load_city
from ranpilot.city.network import CityNetwork, Fault
from ranpilot.city.records import NetworkSettings
from ranpilot.city.tracing.result import TraceResult
from ranpilot.city.tuning import tuned as tuned_network
from ranpilot.drivetest.change_rows import read_change_rows
from ranpilot.link.engine import DeviceRequest
from ranpilot.records import parse
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import write_outputs


def trace_city(
    scene: PathLike,
    *,
    sites: int | None = None,
    street_share: float | None = None,
    cells: PathLike | None = None,
    origin: tuple[float, float] | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> TraceResult:
    """Trace the radio paths from each site of a city to its streets with Sionna RT, and write the city's file.

    Args:
        scene: One of Sionna RT's scenes, a Mitsuba XML file, or the name of a shipped city to rebuild.
        sites: The number of sites to place. By default there are 7.
        street_share: The share of them, from 0 to 1, that stand below the roofs in narrow streets.
        cells: A cell table that gives the sites' positions, heights and azimuths instead.
        origin: The longitude and latitude of the scene's origin. A cell table on your own scene needs it.
        seed: The seed of the sites, the route and the rays.
        settings: Further settings of the trace, such as `rays` or `frequency_ghz`. docs/cities.md lists them.
        out: The city's file. By default it is `city.npz` in a new folder under `results`.
        sim_device: `auto`, `cpu` or `gpu`.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The file's path and size, its sites, and the share of the streets that each site reaches.

    Raises:
        InputError: The scene cannot be loaded, a site is inside a building, or the extra `rt` is not installed.

    Example:
        >>> ranpilot.trace_city("munich", sites=8, out="my-munich.npz")
    """
    from ranpilot.city.tracing.job import TraceJob
    from ranpilot.city.tracing.raytracer import require_tracer
    from ranpilot.storage.workspace import Workspace

    named = {"sites": sites, "street_share": street_share, "seed": seed}
    given = {name: value for name, value in named.items() if value is not None} | dict(settings or {})
    if storage is None:  # Bad input is refused before a server is started.
        TraceJob.of(Workspace(), path_text(scene), given, path_text(cells), origin)
    if cluster is None:
        require_tracer()
    result: TraceResult = run_flow(
        "trace",
        announce,
        scene=path_text(scene),
        out=path_text(out),
        cells=path_text(cells),
        origin=origin,
        settings=given,
        sim_device=sim_device,
        storage=storage,
        cluster=cluster,
        cache=path_text(cache),
    )
    return result


@dataclass(frozen=True)
class CityDriveView:
    """One drive through a city's network, and the truth behind it."""

    network: CityNetwork = field(repr=False)
    """The network that was driven, which is the one after the changes."""
    tables: dict[str, pd.DataFrame] = field(repr=False)
    """The drive, the cell table, the counters and the signalling, by the name of each one's file."""
    before: dict[str, float]
    after: dict[str, float]
    """The true KPIs without the changes and with them."""
    faults: list[Fault]
    """What was wrong with the network before the changes. No file shows this."""
    without_effect: list[str]
    """The rows of the change list that a city cannot act on."""
    files: list[str]

    @property
    def kpis(self) -> pd.DataFrame:
        """The true KPIs as a table, with one row for each and the columns `before` and `after`."""
        return pd.DataFrame({"before": self.before, "after": self.after})


def _true_kpis(network: CityNetwork) -> dict[str, float]:
    return {name: round(value, 3) for name, value in (asdict(network.kpis()) | asdict(route_kpis(network))).items()}


def drive_city(
    city: PathLike,
    *,
    seed: int = 0,
    changes: PathLike | pd.DataFrame | None = None,
    run: int | None = None,
    faults: Sequence[str] = (),
    poor_share: float = 0.2,
    tuned: bool = False,
    bands: int = 1,
    antenna: PathLike | None = None,
    out: PathLike | None = None,
) -> CityDriveView:
    """Put a network on a traced city, make some changes to it, drive through it, and return its true KPIs.

    Args:
        city: The name of a shipped city, or a file that `trace_city` wrote.
        seed: The seed of the network's antennas, faults, subscribers and model of traffic.
        changes: A file or a frame in the form of changes.csv.
        run: The number of the drive. Only its day and its noise depend on it. By default it is 0, or 1 with changes.
        faults: Kinds of fault to plant, such as `crossed_feeders`. docs/cities.md lists them.
        poor_share: The share of the sectors, from 0 to 1, that have a poor tilt, power or A3 offset.
        tuned: Whether to optimise the network with the truth before any fault is planted.
        bands: 1 for 100 MHz at 3.5 GHz alone, or 2 to add 20 MHz at 1.8 GHz on the same antennas.
        antenna: An MSI file, or a folder with one for each electrical tilt. By default the seed draws a panel.
        out: A folder for the four tables. By default nothing is written.

    Returns:
        The tables, the planted faults, and the true KPIs before and after the changes.

    Raises:
        InputError: The city is unknown, or a change names no cell of the network or passes a physical limit.

    Example:
        >>> ranpilot.drive_city("munich-dense", seed=1, out="first")
        >>> plan = ranpilot.diagnose("first")
        >>> ranpilot.drive_city("munich-dense", seed=1, changes=plan.changes).kpis
    """
    given = {"seed": seed, "run": int(changes is not None) if run is None else run, "poor_share": poor_share}
    settings = parse(NetworkSettings, given | {"bands": bands, "faults": list(faults)}, "settings")
    listed = None
    if changes is not None:
        listed = read_change_rows(changes if isinstance(changes, pd.DataFrame) else Location.of(changes))
    model = read_measured_antenna(Location.of(antenna)) if antenna else None
    sound = design_network(load_city(path_text(city)), settings.seed, settings.bands, model)
    found = with_faults(tuned_network(sound) if tuned else sound, settings.poor_share, settings.faults)
    changed, without_effect = with_changes(found, listed.rows if listed else [])
    frames, before = export.tables(changed, settings.run), _true_kpis(found)
    files = write_outputs(Location.of(out), export.file_contents(changed, frames)) if out else []
    return CityDriveView(
        changed,
        frames,
        before,
        before if changed is found else _true_kpis(changed),
        list(found.faults),
        without_effect + (listed.unread if listed else []),
        list(map(str, files)),
    )
