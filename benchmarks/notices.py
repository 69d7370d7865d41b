"""`notices` on its own seeds and on five further sets.

Given a model's flags, it plays that model and its blind control.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import yaml
from measure import ranpilot, scratch
from study import FURTHER_SEEDS

from ranpilot.campaign.prompt import as_control
from ranpilot.worlds.loading import built_in
from ranpilot.worlds.registry import adapter_for


def real_model(contract: dict, flags: list[str]) -> None:
    contract["schedule"]["episode_seeds"]["count"], contract["limits"]["decision_timeout_s"] = 8, 300
    Path("contract.yaml").write_text(yaml.safe_dump(contract))
    Path("blind.md").write_text(as_control(adapter_for(contract).default_prompt().decode(), "blind"))
    for variant, prompt in (("repeat-1", []), ("blind", ["--prompt", "blind.md"])):
        print(ranpilot("campaign", "run", "contract.yaml", "--out", f"suite/model/{variant}", *prompt, *flags).output)
    ranpilot("campaign", "export", "suite", "--out", "paper")
    print(pd.read_csv("paper/models.csv").T.to_string())


def main() -> None:
    contract = yaml.safe_load(built_in("notices"))
    with scratch():
        if sys.argv[1:]:
            return real_model(contract, sys.argv[1:])
        for first in (96001, *FURTHER_SEEDS):
            contract["schedule"]["episode_seeds"]["first"] = first
            Path("contract.yaml").write_text(yaml.safe_dump(contract))
            run = ranpilot("campaign", "run", "contract.yaml", "--out", first, "--json")
            print(f"seeds from {first}: {run}")
            runs = pd.read_csv(f"{first}/runs.csv")
            given_up = (runs["predicted_bler"] > 0.9).groupby(runs["arm"]).mean()
            for arm in json.loads(run.output)["arms"][1:]:
                figures = ("objective_value", "mean_predicted_bler", "matched_regret", "gap_closed", "reading_accuracy")
                print(
                    f"  {arm['name']}:",
                    *(f"{name} {arm[name]:.3f}" for name in figures if arm[name] is not None),
                    f"BLER over 0.9 in {given_up[arm['name']]:.1%}",
                )
        print("a second scripted model:", ranpilot("campaign", "run", "notices", "--model", "second"))
        print("replay, which verifies too:", ranpilot("campaign", "replay", 96001))
    return None


if __name__ == "__main__":
    main()
