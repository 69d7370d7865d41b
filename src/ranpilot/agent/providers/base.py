"""The interface that every provider implements."""

from abc import ABC, abstractmethod

from ranpilot.agent.form import Form, FormChoices
from ranpilot.agent.messages import ModelIdentity, Reply, Request, ToolCall
from ranpilot.agent.settings import ModelSettings

MAX_NAME_CHARACTERS = 300


class Provider(ABC):
    """One way to reach a model. To add one, subclass this and list it in `PROVIDERS` in `registry.py`."""

    choices: FormChoices | None = None
    """The forms of request that a trial may try, or None if no trial is needed."""
    is_remote = False
    """Whether the model is on a server, which may serve several calls at once."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.form = Form()
        """The form of request that the trial found."""
        self.unlisted: str | None = None
        """The message for the user if the server lists its models and this one is not among them."""

    @abstractmethod
    def check(self) -> ModelIdentity:
        """Return the model's identity without asking it anything. Raise InputError if it clearly cannot be used."""

    def warm(self) -> None:  # noqa: B027
        """Load the weights, so that the time for it counts against no deadline."""

    @abstractmethod
    def complete(self, request: Request, timeout_s: float) -> Reply:
        """Make one request in `request.form`. Raise CallError on failure, and stop working at the timeout."""

    def checks_model_names(self, request: Request, timeout_s: float) -> bool:
        """Return whether the server refuses this request when it names a model that does not exist."""
        return False

    def abandon(self) -> None:  # noqa: B027
        """Take note that a request has outlived its deadline."""

    def close(self) -> None:  # noqa: B027
        """Release open connections."""

    def redact(self, text: str) -> str:
        """Return the text with the provider's key removed."""
        return text

    def clean(self, text: str) -> str:
        """Return the text with no key and no lone surrogate, so that it can be stored."""
        return self.redact(text).encode(errors="replace").decode()

    def storable(self, reply: Reply) -> Reply:
        """Return the reply in the form that is judged and stored: cleaned, and with Unix line ends."""

        def name(text: str | None) -> str | None:
            return text and self.clean(text)[:MAX_NAME_CHARACTERS]

        return reply.replace(
            text=self.clean(reply.text).replace("\r\n", "\n"),
            reasoning=self.clean(reply.reasoning).replace("\r\n", "\n"),
            tool_calls=[
                ToolCall(
                    name=self.clean(call.name), arguments=self.clean(call.arguments), id=call.id and self.clean(call.id)
                )
                for call in reply.tool_calls
            ],
            rejection=reply.rejection and self.clean(reply.rejection),
            fingerprint=name(reply.fingerprint),
            served_model=name(reply.served_model),
        )
