"""What a replay needs before it may run the code that evidence names."""

from collections.abc import Collection

from ranpilot.campaign.evidence.replay import (
    WORLD_TOLERANCE,
    ReplayReport,
    check_replay_output,
    replay_events,
    replay_report,
)
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import InputError
from ranpilot.plugins import OBJECTS, load_plugin
from ranpilot.storage.location import Location
from ranpilot.worlds.custom import CustomAdapter
from ranpilot.worlds.link.adapter import LinkAdapter


def check_replay(evidence: Evidence, out: Location, trusted: Collection[str]) -> None:
    """Raise InputError unless the replay can run. Evidence cannot make code run: the user must name each path again."""
    adapter, needed = evidence.adapter, {}
    if isinstance(adapter, LinkAdapter):
        needed = dict.fromkeys(adapter.contract.actions.custom_policies.values(), "policy")
    elif isinstance(adapter, CustomAdapter):
        needed = {adapter.contract.world: "world"}
    for path, kind in needed.items():
        if path not in trusted:
            fix = "give it again to replay_campaign" if path.startswith(OBJECTS) else f"add --{kind} {path}"
            raise InputError(f"this campaign used the custom {kind} {path}; to run that code {fix}")
        load_plugin(path)
    check_replay_output(evidence, out)


def replay_custom_world(evidence: Evidence) -> ReplayReport:
    """Import a user's world, and play the recorded actions in it."""
    adapter = evidence.adapter
    assert isinstance(adapter, CustomAdapter)
    adapter.load_world(str(evidence.folder))
    replayed = replay_events(evidence.header, adapter, evidence.format, evidence.events(), WORLD_TOLERANCE)
    then, now = ({"code_sha256": code} for code in (adapter.record.code_sha256, adapter.code_sha256()))
    return replay_report(evidence, [replayed], WORLD_TOLERANCE, then, now)
