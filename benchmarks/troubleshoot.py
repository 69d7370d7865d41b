"""The shipped ranker's score and speed, on simulated Phase 2 scenarios from a seed that it never saw."""

import time
from statistics import fmean

from ranpilot.troubleshoot.options import iou
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.scenarios import parse_scenarios
from ranpilot.troubleshoot.simulator import simulate_scenario

COUNT = SEED = 5000


def main() -> None:
    file = parse_scenarios([simulate_scenario(SEED, index, "2") for index in range(COUNT)], "the simulator")
    ranker, started = load_bundle().models.ranker(), time.perf_counter()
    scored = score_scenarios(file.scenarios, ranker)
    print(f"parsing and scoring: {1e3 * (time.perf_counter() - started) / COUNT:.1f} ms a scenario")
    answers = {item.scenario_id: set(item.prior.prediction if item.prior else ()) for item in scored}
    print(f"IoU {fmean(iou(answers[key], right) for key, right in file.answers.items()):.4f}")


if __name__ == "__main__":
    main()
