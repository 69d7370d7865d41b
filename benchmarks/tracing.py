"""The time to trace a shipped city again, and how far its levels lie from the shipped ones. It needs the extra `rt`."""

import sys

import numpy as np
from measure import ranpilot, scratch

from ranpilot.city.file import load_city, shipped_city, unpack_bundles


def main(name: str = "munich-dense") -> None:
    with scratch():
        measured = ranpilot("city", "trace", name, "--out", "traced.npz")
        traced, shipped = load_city("traced.npz"), shipped_city(name)
    print(f"{name}, {len(traced.header.sites)} sites, {traced.header.traced_with}: {measured}")
    new, old = (unpack_bundles(city.bundles)[0].sum(axis=-1).max(axis=0) + 1e-16 for city in (traced, shipped))
    median, p90, p99 = np.quantile(abs(10 * np.log10(new / old)), [0.5, 0.9, 0.99])
    print(f"the best site's level differs by {median:.2f} dB at the median, {p90:.2f} at 90% and {p99:.2f} at 99%")


if __name__ == "__main__":
    main(*sys.argv[1:])
