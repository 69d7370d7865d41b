"""A scenario's answer may not depend on the others in its file."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ranpilot.drivetest.readers.batches import read_together
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.errors import InputError
from support.scenarios import simulated

HEADER = "Timestamp|Longitude|Latitude|PCI|RSRP (dBm)|SINR (dB)|Comment"
ODD_VALUES = ["", "-", "N/A", "1,5", "1,234", "12 dB", "x", '"7"', "2147483647", "1|2", "\r", "1e2"]
ODD_ROWS = ["", "Total|1|2|3|4|5|6", "# note", HEADER, "|deg|deg||dBm|dB|", "2025-05-07 10:00:59|11"]


def contents(sheet):
    def numbers(key):
        try:
            return np.nan_to_num(sheet.numbers(key), nan=-1e9).tolist()
        except InputError as error:
            return str(error)

    values = {key: numbers(key) for key in sheet.found if key != "time"}
    return values, sheet.labels("time").rows(), sheet.lines.tolist(), sheet.notes()


def table(rng):
    rows = [
        [f"2025-05-07 10:00:0{n}", "11.5", "48.25", "7", f"-{80 + n}", "9.5", "ok"] for n in range(rng.randint(0, 4))
    ]
    if rows and rng.random() < 0.3:
        rng.choice(rows)[rng.randrange(7)] = rng.choice(ODD_VALUES)
    lines = list(map("|".join, rows))
    if rng.random() < 0.3:
        lines.insert(rng.randint(0, len(lines)), rng.choice(ODD_ROWS))
    end = rng.choice(["\n", "\r\n"])
    return end.join([HEADER, *lines]) + end * rng.randint(0, 2)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_a_table_reads_the_same_among_others_as_alone(rng):
    texts = [table(rng) for _ in range(4)]
    for text, sheet in zip(texts, read_together(texts, "drive", "log"), strict=True):
        if sheet is not None:
            assert contents(sheet) == contents(sheet_from_text(text, "drive", "log")), texts


def test_ordinary_tables_are_all_read_together():
    texts = [entry["data"]["user_plane_data"] for entry in simulated(20)]
    assert all(read_together(texts, "drive", "log"))
