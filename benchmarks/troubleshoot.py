"""The shipped ranker's score on simulated Phase 2 scenarios that it never saw, and its speed beside the
latest release.
"""

from measure import python, ranpilot, released, scratch

COUNT, SEED = 3000, 5000
SCORING = """
import time
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.scenarios import load_scenarios

scenarios, ranker = load_scenarios(Location.of("in.json")).scenarios, load_bundle().models.ranker()
started = time.perf_counter()
score_scenarios(scenarios, ranker)
print(time.perf_counter() - started)
"""


def main() -> None:
    with scratch():
        ranpilot("troubleshoot", "simulate", "--count", COUNT, "--seed", SEED, "--out", "in.json")
        now, old = (float(python("-c", SCORING, site=site).output) for site in (None, released()))
        print(f"parsing and scoring: {1e3 * now / COUNT:.1f} ms a scenario; ratio to the release {now / old:.2f}")
        for attempt in range(2):  # The first run in a home also makes its database.
            command = ("troubleshoot", "run", "--input", "in.json", "--no-llm", "--cache")
            run, before = ranpilot(*command, f"now-{attempt}"), ranpilot(*command, f"old-{attempt}", site=released())
        print(f"the command: {run}; the release {before}; ratio {run.seconds / before.seconds:.2f}")
        print(*(line for line in run.output.splitlines() if "IoU" in line))


if __name__ == "__main__":
    main()
