"""Making a model ready for a run: its identity, the form that it takes, and how many calls it serves at once."""

from collections.abc import Iterable

from pydantic import Field

from ranpilot.agent.capacity import find_capacity
from ranpilot.agent.client import ModelClient
from ranpilot.agent.form import Form
from ranpilot.agent.gate import Gate
from ranpilot.agent.messages import ModelIdentity, Request
from ranpilot.agent.settings import ModelSettings
from ranpilot.agent.trial import ModelTask, confirm_form, find_form
from ranpilot.records import Record

FEW_CALLS = 4
"""Up to this many calls are made one at a time, because measuring the server would take longer than it saves."""
_MAY_CHANGE = {"base_url", "api_version", "api_key_env", "concurrency", "max_wait_s", "on_server_error"}


class Connection(Record):
    """The settings that a model was given, and what the trial found out about it."""

    settings: ModelSettings
    identity: ModelIdentity
    form: Form = Form()
    concurrency: int = Field(default=1, ge=1)
    trial_calls: int | None = Field(default=None, ge=0)
    """How many requests the trial and the measurement of concurrency took."""

    def has_settings(self, settings: ModelSettings) -> bool:
        """Return whether these settings ask for the same model. Its server may have moved, or have more room."""
        return self.settings.model_dump(exclude=_MAY_CHANGE) == settings.model_dump(exclude=_MAY_CHANGE)

    def __str__(self) -> str:
        calls = f" Finding that out took {self.trial_calls} trial call{'s' * (self.trial_calls != 1)}."
        return f"{self.identity.model} {self.form}, and is asked {self.concurrency} at a time." + (
            calls if self.trial_calls else ""
        )


def connect(
    client: ModelClient,
    task: ModelTask,
    jobs: int,
    calls_each: int,
    samples: Iterable[Request],
    form: Form | None = None,
) -> Connection:
    """Run the trial, and set the client's form and concurrency.

    Args:
        client: The model, whose provider has been checked.
        task: What the model will be asked for.
        jobs: How many independent jobs there are, such as episodes.
        calls_each: How many calls a job makes, one after another.
        samples: First requests of a few jobs. They test the server if a real request fails before any has worked.
        form: The form of a run that is being continued. It is only confirmed.

    Raises:
        InputError: The server accepts no form of request.
        OutageError: The server stays down, or the account has no credit.
    """
    provider, settings = client.provider, client.provider.settings
    provider.warm()
    provider.form = confirm_form(client, task, form) if form else find_form(client, task)
    concurrency = settings.concurrency or 1
    if provider.is_remote and settings.concurrency is None and jobs > 1 and jobs * calls_each > FEW_CALLS:
        concurrency = find_capacity(client, task, jobs)
    client.gate = Gate(concurrency)
    client.health.add_controls(request.in_form(provider.form) for request in samples)
    # The identity is read only now that the server is known to be up, since a failed list of models has no digest.
    identity = provider.check()
    return Connection(
        settings=settings, identity=identity, form=provider.form, concurrency=concurrency, trial_calls=client.requests
    )
