"""The time to plan one city and ten, and how fast the report of 100 one-hour drives opens."""

import shutil
import time
from pathlib import Path

from large_networks import write_network
from measure import ranpilot, scratch
from playwright.sync_api import sync_playwright


def plan(copies: int) -> float:
    run = ranpilot("diagnose", write_network(Path(f"cities-{copies}"), copies, copies), "--out", f"plan-{copies}")
    print(f"{30 * copies} cells and {1200 * copies} samples: {run}")
    return run.seconds


def open_a_large_report() -> None:
    folder = write_network(Path("drives"), copies=10, drives=100, passes=3)
    run, report = ranpilot("diagnose", folder, "--out", "large"), Path("large/report.html").absolute()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("main[data-ready]")
        seconds = time.perf_counter() - started
    print(f"100 one-hour drives: {run}; the page has {report.stat().st_size / 1e6:.1f} MB and opens in {seconds:.1f} s")


def main() -> None:
    with scratch():
        small, large = plan(1), plan(10)
        print(f"ratio {large / small:.1f}")
        open_a_large_report()


if __name__ == "__main__":
    main()
