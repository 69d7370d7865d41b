"""The cached study against imitated model servers on loopback, beside a script and beside the latest release."""

import json
import sys
from pathlib import Path

from measure import ranpilot, released, scratch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.hosted import Hosted
from support.model_server import ModelServer

SERVERS = {
    "1 s, 32 at once": {"latency_s": 1.0, "slots": 32},
    "0.2 s, one at a time": {"latency_s": 0.2, "slots": 1},
    "1 s, 429 past 4": {"latency_s": 1.0, "refuses_past": 4},
}


def against(label: str, quirks: dict[str, float], script_s: float, site: Path | None = None) -> None:
    with ModelServer() as server:
        server.imitate(Hosted(**quirks))
        run = ranpilot("campaign", "run", "study", *server.flags, "--json", site=site)
    agent = json.loads(run.output)["arms"][0]
    print(
        f"{label}: {run}, {run.seconds - script_s:+.1f} s over the script; {agent['fallbacks']} fallbacks, "
        f"mean latency {agent['mean_latency_s']:.2f} s, {len(server.trials)} trial calls"
    )


def main() -> None:
    with scratch():
        ranpilot("campaign", "run", "study")
        print("a script:", script := ranpilot("campaign", "run", "study"))
        for label, quirks in SERVERS.items():
            against(label, quirks, script.seconds)
        if "--released" in sys.argv:
            ranpilot("campaign", "run", "study", site=released())
            print("0.2.0, a script:", script := ranpilot("campaign", "run", "study", site=released()))
            against("0.2.0, 1 s, 32 at once", SERVERS["1 s, 32 at once"], script.seconds, released())


if __name__ == "__main__":
    main()
