"""`ranpilot diagnose` on large inputs, report included, beside the latest release. The logs are random numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measure import ranpilot, released, scratch

from ranpilot.radio.geometry import moved

ROWS_AT_ONCE = 100_000


def cell_table(count: int) -> pd.DataFrame:
    index, side = np.arange(count), round((count / 3) ** 0.5)
    longitude, latitude = moved(11, 48, 500 * (index // 3 % side), 500 * (index // 3 // side) + 200)
    place = {"Longitude": longitude.round(6), "Latitude": latitude.round(6), "Azimuth": index % 3 * 120}
    settings = {"Height": 30, "Mech Tilt": 6, "Tx Power": 18, "ARFCN": 633334}
    return pd.DataFrame({"gNodeB ID": index // 3, "Cell ID": index % 3, "PCI": index % 1008} | place | settings)


def log(rows: np.ndarray, unused_columns: int = 0) -> pd.DataFrame:
    """Return a log that drives up and down a road of 5 km, with 15 s of weak coverage in every ten minutes."""
    rng, east_m = np.random.default_rng(rows[0]), 10.0 * abs(rows % 1000 - 500)
    in_hole, pci = (rows + 300) % 600 < 15, 3 * np.round(east_m / 500).astype(int) + 1
    longitude, latitude = moved(11, 48, east_m, 0 * east_m)
    level = rng.normal(-85, 3, len(rows)) - 30 * in_hole
    columns = {
        "Time": np.datetime64("2025-05-20T09:00:00") + rows,
        "Longitude": longitude.round(6),
        "Latitude": latitude,
        "Serving PCI": pci,
        "Serving RSRP(dBm)": level.round(1),
        "Serving SINR(dB)": (level + 100).round(1),
        "Throughput(Mbps)": (rng.normal(400, 30, len(rows)) * np.where(in_hole, 0.05, 1)).round(1),
    }
    for place in range(1, 6):
        columns[f"Neighbor {place} PCI"] = pci + place
        columns[f"Neighbor {place} RSRP(dBm)"] = (level - 6 - 2 * place + rng.normal(0, 1, len(rows))).round(1)
    return pd.DataFrame(columns | {f"Counter {number}": rows % 97 for number in range(unused_columns)})


def write_log(path: Path, rows: int, unused_columns: int = 0) -> Path:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as stream:
        for start in range(0, rows, ROWS_AT_ONCE):
            part = pa.table(log(np.arange(start, min(start + ROWS_AT_ONCE, rows)), unused_columns))
            pyarrow.csv.write_csv(part, stream, pyarrow.csv.WriteOptions(include_header=not start))
    return path


def main() -> None:
    with scratch():
        cell_table(300).to_csv("cells.csv", index=False)
        for rows in (7200, 500_000):
            arguments = "diagnose", write_log(Path("log.csv"), rows), "--cells", "cells.csv"
            now, old = ranpilot(*arguments), ranpilot(*arguments, site=released())
            print(f"{rows} rows: {now}; the release {old}; ratio {now.seconds / old.seconds:.2f}")
        for unused in (0, 200):
            run = ranpilot("diagnose", write_log(Path("log.csv"), 2_000_000, unused), "--cells", "cells.csv")
            print(f"2000000 rows with {unused} unused columns: {run}")
        cell_table(100_000).to_csv("cells.csv", index=False)
        for number in range(20):
            write_log(Path(f"drives/{number}.csv"), 600)
        one, many = (ranpilot("diagnose", path, "--cells", "cells.csv") for path in ("drives/0.csv", "drives"))
        print(f"100000 cells: one drive {one}; 20 drives {many}; ratio {many.seconds / one.seconds:.2f}")


if __name__ == "__main__":
    main()
