"""The object through which campaigns and troubleshooting ask a model."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeAlias, TypeVar

from pydantic import SecretStr

from ranpilot.agent.attempts import Budget, CallResult
from ranpilot.agent.call import Call
from ranpilot.agent.channel import Channel
from ranpilot.agent.checkpoint import Checkpoint
from ranpilot.agent.errors import RetryError
from ranpilot.agent.form import Form
from ranpilot.agent.messages import Reply, Request
from ranpilot.agent.providers.base import Provider
from ranpilot.agent.registry import PROVIDERS
from ranpilot.agent.settings import ModelSettings

T = TypeVar("T")
CallRunner: TypeAlias = Callable[[Call[Any]], CallResult[Any]]
"""Takes a call through its tries. A flow gives one that makes each call a Prefect task run."""


def create_provider(settings: ModelSettings, key: SecretStr | None = None) -> Provider:
    """Return the provider that the settings name. Without `key`, it is read from the variable that they name."""
    registration = PROVIDERS[settings.provider]
    arguments = [key or settings.key()] if "api_key_env" in registration.options else []
    provider: Provider = pkgutil.resolve_name(registration.path)(settings, *arguments)
    return provider


def run_here(call: Call[T]) -> CallResult[T]:
    """Take a call through its tries on this thread."""
    while True:
        with suppress(RetryError):
            return call.try_once()


class ModelClient(Channel):
    """A model, the form of request that its server takes, and the way in which its calls are run."""

    def __init__(
        self, provider: Provider, notify: Callable[[str], None] = lambda message: None, run_call: CallRunner = run_here
    ) -> None:
        super().__init__(provider, notify)
        self.run_call = run_call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.provider.close()

    @property
    def form(self) -> Form:
        return self.provider.form

    def ask(
        self,
        name: str,
        request: Request,
        budget: Budget,
        judge: Callable[[Reply], T],
        *,
        fallback: str = "none",
        checkpoint: Checkpoint | None = None,
        is_trial: bool = False,
    ) -> CallResult[T]:
        """Make one call, and charge it to the budget.

        Args:
            name: What the call is for, as logs show it.
            request: The request, in the server's form.
            budget: The time and the calls that are left.
            judge: Turns a reply into a value, and raises CallError to refuse it.
            fallback: What takes the place of a failed answer, as logs show it.
            checkpoint: Where the reply is saved, and where it is looked for first.
            is_trial: Whether the call only tests a form of request.

        Raises:
            OutageError: The server cannot be used. Nothing is charged.
        """
        call = Call(self, name, request, budget, judge, fallback, is_trial)
        if checkpoint and budget.calls_left > 0 and (saved := checkpoint.get(request)):
            return call.finish(saved)
        result: CallResult[T] = self.run_call(call)
        if checkpoint and result.attempt.reply:
            checkpoint.put(request, result.attempt.reply, result.attempt.cost.latency_s)
        return result
