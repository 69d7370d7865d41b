"""Make every picture of the manual from real runs. This needs Sionna, Playwright and Chromium."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import httpx2
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).resolve().parent / "images"
RANPILOT = [sys.executable, "-m", "ranpilot"]
SOLVER = """
from ranpilot import Toolkit

def new():
    steps = iter([Toolkit.action("revert", cell="1006_1", parameter="power_dbm")])
    return lambda observation: next(steps, Toolkit.action("close"))
"""
"""An agent that makes the right repair on the first ticket."""


def run(command: str) -> None:
    subprocess.run([*RANPILOT, *command.split()], check=True, stdout=subprocess.DEVNULL)


def diagnosis(page: Page, report: str, view: str, top: int, height: int, name: str) -> None:
    page.goto(f"{Path(report).resolve().as_uri()}#{view}")
    page.wait_for_selector("main[data-ready]")
    page.screenshot(path=IMAGES / name, full_page=True, clip={"x": 0, "y": top, "width": 1200, "height": height})


def dashboard(page: Page, home: Path) -> None:
    with subprocess.Popen([*RANPILOT, "dashboard"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            run("campaign run")
            found = json.loads((home / "dashboard.json").read_text())
            origin, (user, _, password) = found["server"]["origin"], found["server"]["password"].partition(":")
            latest = {"sort": "START_TIME_DESC", "limit": 1}
            (flow_run,) = httpx2.post(f"{origin}/api/flow_runs/filter", json=latest, auth=(user, password)).json()
            page.goto(found["link"])
            # Wait for the sign-in to finish, because Prefect forgets the password if its check is interrupted.
            page.get_by_role("link", name="Runs", exact=True).wait_for()
            for tab, name in (("Task Runs", "dashboard-tasks.png"), ("Artifacts", "dashboard-artifacts.png")):
                page.goto(f"{origin}/v2/runs/flow-run/{flow_run['id']}")
                page.get_by_role("tab", name=tab).click()
                page.wait_for_timeout(3000)
                page.screenshot(path=IMAGES / name)
        finally:
            process.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        home = Path(os.environ.setdefault("RANPILOT_HOME", f"{folder}/home"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1200, "height": 1100})
        run("city drive munich-dense --seed 1 --fault crossed_feeders --out first")
        run("diagnose first --out plan")
        diagnosis(page, "plan/report.html", "plan", 0, 1140, "diagnosis.png")
        run("troubleshoot simulate --count 20 --seed 7 --out scenarios.json")
        run("diagnose scenarios.json --out look")
        diagnosis(page, "look/report.html", "drive/1", 740, 470, "scenario.png")

        Path("solver.py").write_text(SOLVER)
        run("campaign run tickets-quick --agent solver:new --out tickets")
        page.goto(f"{Path('tickets/report.html').resolve().as_uri()}#agent-e0-d0")
        page.locator("#decision img").screenshot(path=IMAGES / "ticket.png")

        run("campaign run study --out study")
        page.goto(Path("study/report.html").resolve().as_uri())
        for name, image in zip(("frontier", "choices"), page.locator("img").all(), strict=True):
            (IMAGES / f"study-{name}.png").write_bytes(base64.b64decode(image.get_attribute("src").partition(",")[2]))
        dashboard(page, home)


if __name__ == "__main__":
    main()
