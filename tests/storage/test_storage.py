import csv
import errno
import fcntl
import io
import os

import pytest

from ranpilot.errors import InputError, StorageError
from ranpilot.report.page import Table
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import code_digest, deterministic_gzip
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from ranpilot.storage.tabular import to_csv
from ranpilot.storage.workspace import Workspace
from support.commands import invoke, invoke_json


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def pieces():
        yield b"new"
        raise OSError("disk trouble")

    target = Location.of(tmp_path / "a [1] *.txt")
    target.write(b"old")
    with pytest.raises(StorageError, match="disk trouble"):
        target.write(pieces())
    with pytest.raises(FileExistsError):
        target.write(b"new", exclusive=True)
    assert target.read() == b"old"
    assert Location.of(tmp_path).files() == ["a [1] *.txt"]


@pytest.mark.parametrize(
    "damage", [lambda text: text[:20], lambda text: text.replace("0.25", "0.75"), lambda text: "[]"]
)
def test_a_damaged_cache_entry_is_a_miss(tmp_path, damage):
    cache = Cache(Location.of(tmp_path))
    cache.put("abc", {"bler": 0.25})
    assert cache.get("abc") == {"bler": 0.25}
    (entry,) = tmp_path.rglob("*.json")
    entry.write_text(damage(entry.read_text()))
    assert cache.get("abc") is None


def test_bad_paths_are_refused_without_echoing_credentials(tmp_path):
    with pytest.raises(InputError, match="must not hold credentials") as caught:
        Location.of("s3://key:hunter2@bucket/x")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(InputError, match="nosuch"):
        Location.of("nosuch://x")
    with pytest.raises(InputError, match="is a folder"):
        Location.of(tmp_path).read_input(10)


def test_gzip_carries_no_time():
    assert deterministic_gzip(b"x")[4:8] == bytes(4)


def test_formulas_stay_text_in_csv_and_markup_stays_text_in_markdown():
    rows = list(csv.reader(io.StringIO(to_csv(["a"] * 4, [["=1+1", " @x", -3.5, "ok"]]).decode())))
    assert rows[1] == ["'=1+1", "' @x", "-3.5", "ok"]
    assert Table(["h"], [["![x](y)|<b>\n"]]).markdown().splitlines()[2] == r"| \!\[x\](y)\|\<b\> |"


def test_a_code_digest_covers_subpackages(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name, value in [("digested_a", 1), ("digested_b", 1), ("digested_c", 2)]:
        (tmp_path / name / "inner").mkdir(parents=True)
        (tmp_path / name / "__init__.py").touch()
        (tmp_path / name / "inner/__init__.py").write_text(f"VALUE = {value}")
    assert code_digest("digested_a") == code_digest("digested_b") != code_digest("digested_c")


def test_the_lock_is_one_that_nfs_grants_and_leaves_nothing(tmp_path, monkeypatch):
    real = fcntl.flock

    def as_on_nfs(descriptor, operation):
        if operation & fcntl.LOCK_EX and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        real(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    folder = Location.of(tmp_path)
    with sole_writer(folder), pytest.raises(InputError, match="another run is writing"), sole_writer(folder):
        pass
    assert not list(tmp_path.iterdir())


def test_the_cache_is_trimmed_shown_and_cleared(tmp_path, monkeypatch):
    cache = Workspace(cache_url=str(tmp_path)).cache("slots")
    for age, key in enumerate(["aa", "bb", "cc"]):
        cache.put(key, "x" * 400_000)
        os.utime(tmp_path / f"slots/{key}/{key}.json", (1000 - age,) * 2)
    (tmp_path / "slots/notes.txt").write_text("mine")
    assert cache.get("cc")
    monkeypatch.setenv("RANPILOT_CACHE_MB", "1")
    Workspace(cache_url=str(tmp_path)).cache("slots")
    assert [bool(cache.get(key)) for key in ("aa", "bb", "cc")] == [True, False, True]
    assert invoke_json("cache", "show", "--cache", tmp_path)["bytes"]["slots"] == pytest.approx(800_000, rel=0.01)
    invoke("cache", "clear", "--cache", tmp_path)
    assert Location.of(tmp_path).files() == ["slots/notes.txt"]
