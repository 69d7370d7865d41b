"""The inbox flow on drive logs, against a real Prefect server."""

import errno
import shutil
import threading

import pandas as pd
import pytest
from fsspec.implementations.local import LocalFileSystem
from prefect.settings import PREFECT_API_URL, temporary_settings

from ranpilot.errors import IncompleteError
from ranpilot.flows.inbox import inbox as inbox_flow
from support.drives import write_short_drive

pytestmark = pytest.mark.slow


@pytest.fixture
def inbox(prefect_server, tmp_path, monkeypatch):
    """An inbox that holds one sound drive, `good`."""
    monkeypatch.chdir(tmp_path)
    write_short_drive(tmp_path / "inbox/good")
    with temporary_settings({PREFECT_API_URL: prefect_server.env["PREFECT_API_URL"]}):
        yield tmp_path / "inbox"


def poll(settle_s=0):
    """What became of each item: failed, left, waiting or diagnosed."""
    try:
        outcomes = inbox_flow(settle_s=settle_s)
    except IncompleteError as error:
        outcomes = error.result
    said = {name: text.partition(":")[0] for name, text in outcomes.items()}
    return {name: word if word in ("failed", "left", "waiting") else "diagnosed" for name, word in said.items()}


def test_two_logs_in_one_folder_fail_alone_until_one_goes(inbox):
    shutil.copytree(inbox / "good", inbox / "twice")
    pd.read_csv(inbox / "good/drive.csv", nrows=50).to_excel(inbox / "twice/drive.xlsx", index=False)
    assert poll() == {"good": "diagnosed", "twice": "failed"}
    assert poll() == {}
    (inbox / "twice/drive.xlsx").unlink()
    assert poll() == {"twice": "diagnosed"}


def test_a_broken_column_file_fails_alone(inbox):
    (inbox / "columns.yaml").write_text("a: [")
    assert poll() == {"good": "diagnosed", "columns.yaml": "failed"}
    assert poll() == {}


def test_a_file_that_may_not_be_read_fails_alone(inbox, monkeypatch):
    """File modes do not bind root, so the refusal is imitated."""
    shutil.copy(inbox / "good/drive.csv", inbox / "private.csv")
    real = LocalFileSystem._open

    def refusing(self, path, *rest, **options):
        if path.endswith("inbox/private.csv"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(self, path, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "_open", refusing)
        assert poll() == {"good": "diagnosed", "private.csv": "failed"}
    assert poll() == {"private.csv": "diagnosed"}


def test_all_that_diagnose_takes_is_taken_and_the_rest_is_listed(inbox):
    shutil.copytree(inbox / "good", inbox / "named")
    (inbox / "named/drive.csv").rename(inbox / "named/route 9.csv")
    shutil.make_archive(inbox / "packed", "zip", inbox / "good")
    shutil.copy(inbox / "good/cells.csv", inbox / "site list.csv")
    (inbox / "notes.txt").write_text("Drive on Monday.")
    found = poll()
    assert found.pop("site list.csv", "left") == "left"
    assert found == {"good": "diagnosed", "named": "diagnosed", "packed.zip": "diagnosed", "notes.txt": "left"}


def test_a_file_that_is_still_being_copied_waits(inbox):
    header, *rows = (inbox / "good/drive.csv").read_text().splitlines(keepends=True)
    (log := inbox / "log.csv").write_text(header)
    finished = threading.Event()

    def copy_slowly():
        with log.open("a") as stream:
            for row in rows:
                stream.write(row)
                stream.flush()
                finished.wait(0.2)

    (copying := threading.Thread(target=copy_slowly)).start()
    try:
        assert poll(settle_s=1.5) == {"good": "diagnosed", "log.csv": "waiting"}
    finally:
        finished.set()
        copying.join()
    assert poll() == {"log.csv": "diagnosed"}
