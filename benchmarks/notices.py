"""`notices`: its result on its own seeds and on five further sets. With --smol, a suite of two small real models."""

import json
import sys
from pathlib import Path

import yaml
from measure import ranpilot, scratch
from study import FURTHER_SEEDS

from ranpilot.worlds.loading import built_in

SMOL = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
}


def smol_suite(contract: dict) -> None:
    contract["schedule"] = {"episode_seeds": {"first": 96001, "count": 4}, "decisions": 4}
    contract["limits"]["decision_timeout_s"] = 300
    models = [{"provider": "transformers", "model": name, "model_revision": commit} for name, commit in SMOL.items()]
    Path("suite.yaml").write_text(yaml.safe_dump({"contract": contract, "models": models}))
    print(ranpilot("campaign", "suite", "suite.yaml").output)


def main() -> None:
    contract = yaml.safe_load(built_in("notices"))
    with scratch():
        if "--smol" in sys.argv:
            return smol_suite(contract)
        for first in (96001, *FURTHER_SEEDS):
            contract["schedule"]["episode_seeds"]["first"] = first
            Path("contract.yaml").write_text(yaml.safe_dump(contract))
            run = ranpilot("campaign", "run", "contract.yaml", "--out", first, "--json")
            print(f"seeds from {first}: {run}")
            for arm in json.loads(run.output)["arms"][1:]:
                figures = ("mean_power_budget", "mean_predicted_bler", "matched_regret", "gap_closed")
                print(f"  {arm['name']}:", *(f"{name} {arm[name]:.3f}" for name in figures))
        print("a second scripted model:", ranpilot("campaign", "run", "notices", "--model", "second"))
        print("replay, which verifies too:", ranpilot("campaign", "replay", 96001))
    return None


if __name__ == "__main__":
    main()
