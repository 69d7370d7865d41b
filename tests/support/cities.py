"""Networks on the project's ray-traced cities, whose truth shares no code with the twin."""

import pandas as pd

import ranpilot
from ranpilot.city import export
from ranpilot.city.changes import with_changes
from ranpilot.drivetest.change_rows import read_change_rows


def frame(changes):
    return pd.DataFrame(changes, columns=["cell", "parameter", "proposed"])


def changed(network, changes):
    """The network after a list's settings. Its wiring faults stay."""
    rows = [row for row in read_change_rows(changes).rows if row.parameter != "site_check"]
    return with_changes(network, rows)[0]


def true_gain_pct(network, changes):
    return 100 * (changed(network, changes).typical_mbps / network.typical_mbps - 1)


def write(network, folder, run=0, edit=None):
    """Write a drive through a network. `edit` may change its tables first."""
    tables = export.tables(network, run)
    if edit:
        edit(tables)
    for name, content in export.file_contents(network, tables).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def network_of(city="munich-dense", **options):
    return ranpilot.drive_city(city, **options).network
