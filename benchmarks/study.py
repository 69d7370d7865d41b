"""The study: its cost, its result on five further seed sets, and with --scale its cost at ten times the episodes."""

import json
import sys
from pathlib import Path

from measure import megabytes, ranpilot, scratch

from ranpilot.worlds.loading import built_in

FURTHER_SEEDS = (110_001, 111_001, 112_001, 113_001, 114_001)


def contract(first: int, count: int) -> str:
    text = built_in("study").decode().replace("first: 96001, count: 32", f"first: {first}, count: {count}")
    Path(name := f"study-{first}-{count}.yaml").write_text(text)
    return name


def describe(label: str, output: str) -> None:
    summary = json.loads(output)
    print(f"{label}: hindsight optimum {summary['hindsight_optimum']:.3f}")
    for arm in summary["arms"][1:]:
        regret = "infeasible" if arm["regret"] is None else f"regret {arm['regret']:.1%}"
        print(f"  {arm['name']}: power {arm['mean_power_budget']:.3f}, BLER {arm['mean_predicted_bler']:.4f}, {regret}")
    print("  lightgbm minus an always-failing model, power:", summary["comparisons"][-1]["power_difference"])


def main() -> None:
    with scratch() as folder:
        first = ranpilot("campaign", "run", "study", "--out", "study", "--json")
        print(f"study: {first}, {megabytes(folder / 'study'):.1f} MB of evidence")
        if "--scale" in sys.argv:
            print("ten times the episodes:", ranpilot("campaign", "run", contract(200_001, 320), "--cache", "other"))
            return
        print("a second scripted model:", ranpilot("campaign", "run", "study", "--model", "second"))
        print("verify:", ranpilot("campaign", "verify", "study"))
        print("replay:", ranpilot("campaign", "replay", "study"))
        describe("own seeds", first.output)
        for seed in FURTHER_SEEDS:
            describe(f"seeds from {seed}", ranpilot("campaign", "run", contract(seed, 32), "--json").output)


if __name__ == "__main__":
    main()
