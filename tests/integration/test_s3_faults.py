import os

import pytest

from ranpilot.errors import InputError, StorageError
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from support.remote import BUCKET, CREDENTIALS, seaweed
from support.s3_proxy import s3_proxy
from support.soak import soak

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("store")) as relay:
        # A new store takes seconds over its first write, which would use up a retry.
        Location.of(f"s3://{BUCKET}/first", {"endpoint_url": relay.url, **CREDENTIALS}).write(b"1")
        yield relay


@pytest.fixture
def proxy(store):
    with s3_proxy(store.url) as server:
        server.at = lambda path: Location.of(f"s3://{BUCKET}/{path}", {"endpoint_url": server.url, **CREDENTIALS})
        yield server


def test_an_error_that_passes_costs_nothing_and_one_that_lasts_is_named(proxy):
    faults = iter([500, 503, None] * 50)
    proxy.fault = lambda method, path: next(faults)
    folder = proxy.at("flaky")
    (folder / "a").write(b"1")
    assert (folder.files(), (folder / "a").read()) == (["a"], b"1")
    proxy.fault = lambda method, path: 403
    with pytest.raises(StorageError, match="cannot write"):
        (folder / "a").write(b"2")


def test_a_conditional_write_that_lost_its_reply_is_ours(proxy):
    target, seen = proxy.at("once/a"), set()
    proxy.fault = lambda method, path: None if method != "PUT" or path in seen else seen.add(path) or "lose the reply"
    target.write(b"ours", exclusive=True)
    with pytest.raises(FileExistsError):
        target.write(b"theirs", exclusive=True)
    with sole_writer(proxy.at("once")):
        assert target.read() == b"ours"


def test_keys_that_are_limited_to_a_prefix(proxy):
    proxy.fault = lambda method, path: None if "team/" in path or "team%2F" in path else 403
    (proxy.at("team/run") / "a").write(b"1")
    assert proxy.at("team/run").files() == ["a"]
    with pytest.raises(InputError, match="credentials"):
        proxy.at("others/run")


def test_a_soak_of_the_inbox(store, prefect_server):
    arrivals = int(os.environ.get("RANPILOT_SOAK_ARRIVALS", "10"))
    left, wanted = soak(store.url, prefect_server.env, arrivals, kills=1 + arrivals // 50)
    assert left == wanted
