"""Gymnasium environments from Python."""

from collections.abc import Iterable, Mapping
from typing import Any

from ranpilot.api.running import PathLike, path_text
from ranpilot.campaign.adapter import FIRST_TRAINING_SEED
from ranpilot.plugins import providing
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.gym import WorldEnv
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.environment import training_world
from ranpilot.worlds.loading import contract_data, load_contract
from ranpilot.worlds.objects import named_world

LINK_EPISODES, OTHER_EPISODES = 32, 10_000


def make_env(
    contract: PathLike | Mapping[str, Any] = "study",
    *,
    seeds: Iterable[int] | None = None,
    price: float | None = None,
    world: Any = None,
    cache: PathLike | None = None,
) -> WorldEnv:
    """Return a contract's world as a Gymnasium environment, on training seeds that the contract does not score.

    `gymnasium.make` calls this for `ranpilot/Link-v0` and `ranpilot/Network-v0`, and takes the same keyword arguments.
    On the link, slots that are not in the cache are simulated first. A ticket is drawn when an episode first needs it.

    Args:
        contract: A built-in contract's name, the path of a YAML file, or a dictionary of what such a file holds.
        seeds: The seeds of the training episodes. By default they start at 700001, with 32 on the link.
        price: What one unit of the constraint's metric costs, in units of the objective. On the link the default is
            the constraint's Lagrange multiplier on the training seeds, and elsewhere it is 1.
        world: Your own world as a class or an instance, in place of the contract's `world`.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.

    Returns:
        The environment. Its docstring states the reward and the spaces, and `as_agent` enters a policy in a campaign.

    Raises:
        InputError: The contract is wrong, or a training seed is one that it scores.

    Example:
        >>> env = ranpilot.make_env("study")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
    """
    workspace, objects = Workspace(cache_url=path_text(cache)), dict[str, Any]()
    source = dict(contract) if isinstance(contract, Mapping) else path_text(contract)
    if world is not None:
        source = contract_data(source, workspace) if isinstance(source, str) else source
        source["world"], objects = named_world(world)
    with providing(objects):
        adapter = load_contract(source, workspace)
    scored, count = (
        set(adapter.contract.schedule.episode_seeds),
        LINK_EPISODES if isinstance(adapter, LinkAdapter) else OTHER_EPISODES,
    )
    usual = (seed for seed in range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + count) if seed not in scored)
    training = list(dict.fromkeys(usual if seeds is None else seeds))
    adapter.check_training_seeds(training)
    playable, usual_price = adapter.world(), 1.0
    if isinstance(adapter, LinkAdapter):
        playable, usual_price = training_world(adapter.contract, training, workspace.cache("slots"))
    assert playable is not None
    return WorldEnv(adapter, playable, training, usual_price if price is None else price)
