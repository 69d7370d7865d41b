"""A campaign from checked inputs to finished evidence. Scheduling is left to the caller."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from ranpilot.agent.client import ModelClient
from ranpilot.agent.connection import connect
from ranpilot.agent.errors import UnreachableError
from ranpilot.agent.messages import ModelIdentity, Request
from ranpilot.agent.trial import ModelTask
from ranpilot.campaign.adapter import NewSupervisor, WorldAdapter
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.deciders import CodeDecider, Decide, model_decider
from ranpilot.campaign.dialogue import DecisionDialogue
from ranpilot.campaign.episode import play_episode
from ranpilot.campaign.evidence.events import Position, Run
from ranpilot.campaign.evidence.folder import PROVIDER, other_campaign
from ranpilot.campaign.evidence.header import Header, ProviderRecord, stored_provider
from ranpilot.campaign.evidence.ledger import Track
from ranpilot.campaign.evidence.writer import EvidenceWriter, check_output
from ranpilot.campaign.supervisors import agent_identity, check_supervisor, new_supervisor
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer

Step: TypeAlias = Callable[[Track], Run]
Wrap: TypeAlias = Callable[[Decide, Step], tuple[Decide, Step]]
"""Lets a flow turn an arm's decisions and runs into its own tasks."""


@dataclass(frozen=True)
class Setup:
    """Inputs that have passed every check that needs neither a simulation nor a call to the model."""

    adapter: WorldAdapter[Any]
    prompt: str
    folder: Location
    client: ModelClient
    earlier: ProviderRecord | None
    """The model as an interrupted run in this folder found it."""

    @classmethod
    def check(
        cls, adapter: WorldAdapter[Any], prompt: str, folder: Location, client: ModelClient, was_reachable: bool = False
    ) -> "Setup":
        """Check the folder, the model's server and any agent of the user's.

        A server that cannot be reached is bad input, unless it has worked before. In that case it is waited for.
        """
        check_output(folder, adapter)
        earlier, settings = stored_provider(folder), client.provider.settings
        if earlier and not earlier.has_settings(settings):
            raise other_campaign(folder, PROVIDER)
        if settings.agent:
            check_supervisor(settings.agent, adapter.brief(), {}, "--agent")
        try:
            client.provider.check()
        except UnreachableError:
            if not (earlier or was_reachable):
                raise
        return cls(adapter, prompt, folder, client, earlier)

    def try_model(self) -> ProviderRecord:
        """Make the trial calls, which count as no decision."""
        contract, limits = self.adapter.contract, self.adapter.contract.limits
        samples = [self._opening(episode) for episode in sorted({0, contract.episodes - 1})]
        task = ModelTask(
            samples[0].tools,
            limits.output_tokens,
            limits.decision_timeout_s,
            limits,
            limits.temperature,
            is_conversation=limits.is_conversation,
        )
        if self.client.provider.settings.agent:  # It asks for text, so it needs only the first turn to work.
            task = replace(task, is_conversation=False)
        calls, form = contract.schedule.decisions * limits.model_calls, self.earlier.form if self.earlier else None
        # A user's agent need not be safe on several threads, so by default it plays one episode at a time.
        agent = self.client.provider.settings.agent
        found = ProviderRecord(
            **dict(connect(self.client, task, 1 if agent else contract.episodes, calls, samples, form))
        )
        identity: ModelIdentity = agent_identity(agent, found.identity) if agent else found.identity
        return found.replace(identity=identity)

    def _opening(self, episode: int) -> Request:
        adapter, world, position = self.adapter, self.adapter.world(), Position(AGENT, episode, 0)
        assert world is not None
        state = world.reset(adapter.contract.schedule.episode_seeds[episode])
        observation = adapter.stored_observation(adapter.present(world.observe(state), position))
        return DecisionDialogue(adapter, self.prompt, position, observation, world.tools(state)).first_request()


@dataclass(frozen=True)
class CampaignResult:
    """A finished campaign."""

    folder: str
    manifest_sha256: str
    summary: Summary
    model: ProviderRecord


class Campaign:
    """An open campaign. Call `prepare`, play every arm's episodes, and then call `evidence.finish`.

    The model's episodes may be played on several threads at once, while one thread plays the comparators'.
    """

    def __init__(self, client: ModelClient, evidence: EvidenceWriter) -> None:
        self.client, self.evidence, self.adapter = client, evidence, evidence.adapter
        self.header, self.contract, self.ledger = evidence.header, evidence.header.contract, evidence.ledger
        self._supervisors: dict[str, NewSupervisor] = {}

    def prepare(self) -> None:
        """Store what the world needs in the folder, and train the comparators."""
        adapter = self.adapter
        adapter.prepare()
        for item in self.contract.comparators:
            custom = partial(new_supervisor, item.supervisor, adapter.brief(), item.params)
            self._supervisors[item.name] = custom if item.is_custom else adapter.built_in_supervisor(item)
        self.client.provider.warm()

    def episodes_left(self, arm: str) -> list[int]:
        """Return the episodes that an arm has not finished."""
        return [episode for episode in range(self.contract.episodes) if self.ledger.tracks[episode, arm].position]

    def _decider(self, track: Track) -> Decide:
        settings = self.header.provider.settings
        if track.arm != AGENT:
            return CodeDecider(self._supervisors[track.arm](), track)
        if not settings.agent:
            return model_decider(self.client)
        client = None if settings.provider == "scripted" else self.client
        return CodeDecider(new_supervisor(settings.agent, self.adapter.brief(), {}), track, True, client)

    def play(self, episode: int, arm: str, wrap: Wrap = lambda decide, step: (decide, step)) -> None:
        """Play what is left of one arm's episode."""
        track = self.ledger.tracks[episode, arm]
        if track.position:
            decide, step = wrap(self._decider(track), Track.step)
            play_episode(track, decide, self.evidence.journal.save, step)


@contextmanager
def open_campaign(setup: Setup, model: ProviderRecord) -> Iterator[Campaign]:
    """Lock the folder, and pick up where an interrupted campaign in it stopped."""
    with sole_writer(setup.folder) as still_mine:
        header = Header(setup.adapter.contract, setup.prompt, model)
        yield Campaign(setup.client, EvidenceWriter(setup.folder, header, setup.adapter, still_mine))
