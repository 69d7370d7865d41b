"""The tutorial campaign: in a new home, from an empty cache, from the cache, and with the dashboard running.

The last is measured in turns with the latest release, which has its own dashboard running too.
"""

from statistics import median

from measure import dashboard, megabytes, ranpilot, released, scratch

TURNS = 5


def main() -> None:
    with scratch() as folder:
        print("first run in a new home:", ranpilot("campaign", "run", "--out", "first"))
        print("empty cache:", ranpilot("campaign", "run", "--cache", "other"))
        print("from the cache:", ranpilot("campaign", "run"))
        print(f"evidence: {megabytes(folder / 'first'):.2f} MB")
        print("verify:", ranpilot("campaign", "verify", "first"))
        print("replay:", ranpilot("campaign", "replay", "first"))
        ranpilot("campaign", "run", site=released())
        with dashboard(), dashboard(released()):
            turns = [
                [ranpilot("campaign", "run", site=site).seconds for site in (None, released())] for _ in range(TURNS)
            ]
        new, old = map(median, zip(*turns, strict=True))
        print(f"from the cache, with the dashboard: {new:.1f} s against {old:.1f} s for 0.2.0, {new / old:.2f}")


if __name__ == "__main__":
    main()
