"""The allocation policies of a contract, the user's own included."""

from collections.abc import Mapping

from ranpilot.link.policies import POLICIES, Policy
from ranpilot.plugins import load_plugin, plugin_digest
from ranpilot.worlds.link.contract import Actions


def policies_of(actions: Actions, carried: Mapping[str, str] | None = None) -> dict[str, Policy]:
    """Return each policy's function by name. `carried` holds those that were sent to a worker as objects."""
    custom = {name: load_plugin(path, carried) for name, path in actions.custom_policies.items()}
    return {name: custom[name] if name in custom else POLICIES[name] for name in actions.policies}


def plugin_digests(actions: Actions) -> dict[str, str]:
    """Return a digest of the code of each of the user's own policies, by its import path."""
    return {path: plugin_digest(path) for path in actions.custom_policies.values()}
