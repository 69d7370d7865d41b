"""Writing results over earlier ones, without destroying what someone has edited or put there."""

import json
from collections.abc import Collection, Mapping

from ranpilot.errors import InputError
from ranpilot.storage.digests import sha256
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer

WRITTEN = ".written.json"
"""The file that holds the digest of each file that ranpilot wrote in a folder."""


def _digests(folder: Location) -> dict[str, list[str]]:
    try:
        return dict(json.loads((folder / WRITTEN).read()))
    except (FileNotFoundError, ValueError):
        return {}


def _is_ours(folder: Location, name: str, digests: Mapping[str, list[str]]) -> bool:
    return (folder / name).kind() == "file" and (folder / name).sha256() in digests.get(name, ())


def _require_untouched(folder: Location, names: Collection[str], digests: Mapping[str, list[str]]) -> None:
    if folder.kind() != "directory":
        return
    for name in names:
        if (folder / name).kind() and not _is_ours(folder, name, digests):
            raise InputError(
                f"{folder / name} has been edited, or ranpilot did not write it, so nothing was written; "
                "move it away or choose another --out"
            )


def write_outputs(folder: Location, contents: Mapping[str, bytes], optional: Collection[str] = ()) -> list[Location]:
    """Write files and return their locations.

    The last file is removed first and written last, so its presence shows that the set is complete. An `optional`
    file that an earlier run wrote and this one does not is removed, unless it has been edited.
    """
    with sole_writer(folder):
        digests = _digests(folder)
        _require_untouched(folder, contents, digests)
        new = {name: [sha256(content)] for name, content in contents.items()}
        # Both the old and the new content are ours until all is written, should the run be killed in between.
        (folder / WRITTEN).write(
            json.dumps(digests | {name: digests.get(name, []) + new[name] for name in new}).encode()
        )
        (folder / list(contents)[-1]).remove()
        for name in set(optional) - contents.keys():
            if _is_ours(folder, name, digests):
                (folder / name).remove()
        for name, content in contents.items():
            (folder / name).write(content)
        (folder / WRITTEN).write(json.dumps(digests | new).encode())
    return [folder / name for name in contents]
