"""The tutorial campaign: in a new home, with a used home but an empty cache, and from the cache."""

from measure import megabytes, ranpilot, scratch


def main() -> None:
    with scratch() as folder:
        print("first run in a new home:", ranpilot("campaign", "run", "--out", "first"))
        print("empty cache:", ranpilot("campaign", "run", "--out", "second", "--cache", "other"))
        print("from the cache:", ranpilot("campaign", "run", "--out", "third"))
        print(f"evidence: {megabytes(folder / 'first'):.2f} MB")
        print("verify:", ranpilot("campaign", "verify", "first"))
        print("replay:", ranpilot("campaign", "replay", "first"))


if __name__ == "__main__":
    main()
