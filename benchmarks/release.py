"""The tutorial and the study from an empty cache, in turns with the latest release, and `notices` beside them."""

from statistics import median

from measure import Measured, ranpilot, released, scratch

TURNS = 3


def middle(runs: list[Measured]) -> Measured:
    return Measured(median(run.seconds for run in runs), median(run.gigabytes for run in runs), "")


def main() -> None:
    with scratch():
        for site in (None, released()):
            ranpilot("campaign", "run", site=site)
        for contract in ("tutorial", "study"):
            runs = [
                ranpilot("campaign", "run", contract, "--cache", f"{contract}-{turn}", site=site)
                for turn, site in enumerate([None, released()] * TURNS)
            ]
            new, old = middle(runs[::2]), middle(runs[1::2])
            ratios = f"{new.seconds / old.seconds:.2f} of the time, {new.gigabytes / old.gigabytes:.2f} of the memory"
            print(f"{contract}: {new} against {old} for 0.2.0: {ratios} ({'; '.join(map(str, runs))})", flush=True)
        notices = ranpilot("campaign", "run", "notices", "--out", "notices")
        print(f"notices: {notices}, {notices.seconds / new.seconds:.2f} of the study's time")


if __name__ == "__main__":
    main()
