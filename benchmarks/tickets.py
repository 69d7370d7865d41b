"""The contract `tickets`: its time, and each arm's score on its own seeds and on three sets that were never tuned on.

With a model's flags, that model plays the quick form instead.
"""

import json
import sys
from pathlib import Path

from measure import ranpilot, scratch

UNSEEN_FIRST_SEEDS = (113_001, 114_001, 115_001)


def show(output: str) -> None:
    for arm in json.loads(output)["arms"]:
        kinds = {
            kind: round(scores["net_gain_pct"]["mean"] if kind == "healthy" else scores["share_of_oracle"], 2)
            for kind, scores in arm["by_kind"].items()
        }
        print(
            f"  {arm['name']}: share {arm['share_of_oracle']:.3f}, harm {arm['harm_rate']:.3f}, "
            f"{arm['broken_restrictions']} restrictions broken, {arm['fallbacks']} fallbacks, {kinds}",
            flush=True,
        )


def main() -> None:
    with scratch():
        quick = ranpilot("campaign", "run", "tickets-quick", "--cache", "quick", "--json", *sys.argv[1:])
        print(f"the quick form, in a new home: {quick}")
        if sys.argv[1:]:
            show(quick.output)
            return
        print("from an empty cache:", first := ranpilot("campaign", "run", "tickets", "--out", "own", "--json"))
        show(first.output)
        print("a second script:", ranpilot("campaign", "run", "tickets", "--model", "second"))
        print("verify:", ranpilot("campaign", "verify", "own"))
        ranpilot("campaign", "init", "copy", "--from", "tickets")
        for seed in UNSEEN_FIRST_SEEDS:
            text = Path("copy/contract.yaml").read_text().replace("{first: 1,", f"{{first: {seed},")
            Path("unseen.yaml").write_text(text)
            print(f"seeds from {seed}:", run := ranpilot("campaign", "run", "unseen.yaml", "--json"))
            show(run.output)


if __name__ == "__main__":
    main()
