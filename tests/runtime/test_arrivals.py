"""The inbox's rules, without Prefect around them."""

from ranpilot.runtime.arrivals import handle, items_in
from ranpilot.storage.inbox import Inbox
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from support.drives import found_in, road


def test_an_unforeseen_failure_stops_no_other_and_is_tried_again(tmp_path):
    for name in "ab":
        found_in(tmp_path / "inbox" / name, road())
    inbox, workspace = Inbox(Location.of(tmp_path / "inbox"), Location.of(tmp_path / "state")), Workspace(str(tmp_path))

    def poll(work):
        look = inbox.look(0)
        return [handle(item, inbox, look, workspace, "out", work)[0] for item in items_in(inbox.folder, look.names)]

    failed, done = poll(lambda item, out: str(1 / (item.name == "b")))
    assert (failed.startswith("failed: ZeroDivisionError"), done) == (True, "1.0")
    assert poll(lambda item, out: "done") == ["done", None]
