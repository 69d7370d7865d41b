"""The trial: finding the form of request that works on a server, from nothing but what the server answers.

A server that takes the usual form is asked once. Otherwise the trial finds the barest request that is accepted, and
adds one part at a time. It does not rely on the wording of an error, which differs from server to server. An error
that may pass counts as a refusal only if it recurs while the server answers other requests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ranpilot.agent.attempts import Attempt, Budget
from ranpilot.agent.client import ModelClient
from ranpilot.agent.errors import OutageError
from ranpilot.agent.form import CallMode, Form, FormChoices, ReasoningLimits
from ranpilot.agent.judge import single_call
from ranpilot.agent.messages import Message, Reply, Request, ToolSpec
from ranpilot.agent.providers.base import Provider
from ranpilot.errors import InputError

# It invites prose, so that only a server which enforces the tool or the schema gets a call out of the model.
# It also takes a little thought, so that a model which thinks only when it needs to shows that it does.
QUESTION = "This is a test of the connection. What is 17 * 23 - 96 / 8? Answer in one short sentence."
INSTRUCTION = "This is a test of the connection. Call {tool} once, with any allowed values."
MIN_OUTPUT_TOKENS = 160
MIN_TIMEOUT_S = 60.0
MAX_SEARCH_CALLS = 40
"""After this many calls no further form is begun, so that a trial ends within 60."""
ENFORCED: tuple[CallMode, ...] = ("tool", "json_schema")
ALLOWANCE_FRACTIONS = (1, 4, 16)
"""A server with a short context refuses the whole allowance, so a quarter and a sixteenth are tried."""
_FIXES = {
    "HTTP 401": "check the key, whose variable --api-key-env names",
    "HTTP 403": "check the key, whose variable --api-key-env names",
    "HTTP 404": "check the URL and the model: an OpenAI-compatible URL usually ends in /v1, and Ollama's has no path",
}


@dataclass(frozen=True)
class ModelTask:
    """What the model will be asked for, and within which limits."""

    tools: list[ToolSpec]
    output_tokens: int
    timeout_s: float
    reasoning: ReasoningLimits
    temperature: float = 0.0
    answer_schema: dict[str, Any] | None = None
    """The JSON schema of the text that follows a tool's result, if the task ends in text."""
    is_conversation: bool = False
    """Whether the model will be given the results of its calls."""

    def trial_request(self, form: Form, *, instructed: bool = False) -> Request:
        text = INSTRUCTION.format(tool=self.tools[0].name) if instructed else QUESTION
        request = Request(
            messages=[Message(role="user", content=text)],
            max_output_tokens=max(self.output_tokens, MIN_OUTPUT_TOKENS),
            tool=self.tools[0],
            other_tools=self.tools[1:],
            temperature=self.temperature,
            form=form,
        )
        return request.in_form(form) if instructed else request

    def trial_timeout_s(self, form: Form) -> float:
        return max(self.timeout_s, MIN_TIMEOUT_S) + form.reasoning_timeout_s

    def try_out(self, client: ModelClient, request: Request) -> Attempt:
        """Make one trial call, which counts as no decision."""
        budget = Budget(self.trial_timeout_s(request.form), 1)

        def judge(reply: Reply) -> object:
            return single_call(reply, self.tools) if request.tool else reply.text

        return client.ask("trial call", request, budget, judge, is_trial=True).attempt


def shows_thought(reply: Reply | None) -> bool:
    """Return whether a reply involved reasoning. One that used all its tokens and shows nothing did so unseen."""
    if reply is None:
        return False
    is_spent = reply.truncated and not reply.text.strip() and not reply.tool_calls
    return bool(reply.reasoning or reply.reasoning_tokens or is_spent)


def find_form(client: ModelClient, task: ModelTask) -> Form:
    """Return the best form that the server accepts. A model that answers badly in every form is still run.

    Raises:
        InputError: The server accepts no form.
        OutageError: The server stays down, or the account has no credit.
    """
    choices = client.provider.choices
    return Form() if choices is None else _Trial(client, task, _narrowed(choices, client.provider)).run()


def confirm_form(client: ModelClient, task: ModelTask, form: Form) -> Form:
    """Check that the form of a run that is being continued still works, so that all its decisions are asked alike."""
    if client.provider.choices and (attempt := task.try_out(client, task.trial_request(form))).reply is None:
        raise OutageError(f"the server of model {client.provider.settings.model} still fails ({attempt.detail})")
    return form


def _narrowed(choices: FormChoices, provider: Provider) -> FormChoices:
    settings, switches = provider.settings, choices.thinking_switches
    if settings.call and settings.call not in choices.calls:
        raise InputError(f"call: provider {settings.provider} takes one of {', '.join(choices.calls)}")
    if settings.thinking_switch != "auto":
        # A provider with a single way to turn thinking off takes any switch to mean that one.
        switches = (settings.thinking_switch if settings.thinking_switch in switches else switches[0],)
    return FormChoices(
        calls=(settings.call,) if settings.call else choices.calls,
        thinking_switches=switches,
        token_limit_fields=(settings.token_limit_field,) if settings.token_limit_field else choices.token_limit_fields,
    )


def _refusal(provider: Provider, attempts: list[Attempt]) -> InputError:
    last = attempts[-1]
    words = "; then ".join(dict.fromkeys(item.detail or "" for item in (attempts[0], last)))
    if provider.unlisted:
        return InputError(f"{provider.unlisted}. It answered: {words}")
    if last.failure_class == "timeout":
        return InputError(f"model {provider.settings.model} does not answer ({words}); check its server")
    fix = _FIXES.get((last.detail or "").partition(":")[0], "see docs/models.md for the settings")
    return InputError(f"the server of model {provider.settings.model} accepts no form of request: {words}; {fix}")


@dataclass
class _Trial:
    client: ModelClient
    task: ModelTask
    choices: FormChoices
    attempts: list[Attempt] = field(default_factory=list)
    broken: set[CallMode] = field(default_factory=set)
    """The ways of calling in which the first turn works, but the server refuses the rest of the conversation."""

    @property
    def provider(self) -> Provider:
        return self.client.provider

    def run(self) -> Form:
        settings = self.provider.settings
        usual = Form(
            call=self.choices.calls[0],
            token_limit_field=self.choices.token_limit_fields[0],
            thinking_switch=self.choices.thinking_switches[0],
            send_temperature=settings.send_temperature is not False,
            seed=settings.seed,
        )
        usual = self._with_allowance(usual) if settings.thinks else usual
        bare = usual.replace(
            call="text", send_temperature=settings.send_temperature is True, seed=None, forbid_parallel_calls=False
        )
        self.client.health.add_controls([self.task.trial_request(bare)])
        first = self._try(usual)
        base = usual if first.reply else self._barest(bare, first)
        self._require_the_model_asked_for(base)
        form = self._working(base) or self._merely_accepted()
        for name in ("send_temperature", "seed", "forbid_parallel_calls"):
            if getattr(form, name) != getattr(usual, name):
                fuller = form.replace(**{name: getattr(usual, name)})
                form = fuller if self._try(fuller).reply else form
        return form

    def _send(self, request: Request) -> Attempt:
        """Make a trial call, unless the same request has had a reply already."""
        for earlier in self.attempts:
            if earlier.reply and earlier.request == request:
                return earlier
        self.attempts.append(self.task.try_out(self.client, request))
        return self.attempts[-1]

    def _try(self, form: Form, *, instructed: bool = False) -> Attempt:
        return self._send(self.task.trial_request(form, instructed=instructed))

    def _with_allowance(self, form: Form, fraction: int = 1) -> Form:
        limits = self.task.reasoning
        return form.replace(
            reasoning_tokens=limits.reasoning_tokens // fraction, reasoning_timeout_s=limits.reasoning_timeout_s
        )

    def _barest(self, bare: Form, first: Attempt) -> Form:
        """Return a form with no tool and nothing optional. If even that is refused, the model cannot be used."""
        if first.status == "server_error":
            for name in self.choices.token_limit_fields:
                if self._try(form := bare.replace(token_limit_field=name)).reply:
                    return form
        raise _refusal(self.provider, self.attempts)

    def _require_the_model_asked_for(self, form: Form) -> None:
        """Accept an unlisted name, such as an alias or a deployment, unless the server answers to any name at all."""
        reply, asked = self.attempts[-1].reply, self.provider.settings.model or ""
        served = (reply and reply.served_model) or ""
        if not self.provider.unlisted or asked.removesuffix("-latest").casefold() in served.casefold():
            return
        self.client.requests += 1
        if not self.provider.checks_model_names(self.task.trial_request(form), self.task.trial_timeout_s(form)):
            raise InputError(f"{self.provider.unlisted}. If the name is right, add --model-option check_model=false")

    def _candidates(self, base: Form) -> Iterator[tuple[Form, bool]]:
        """Yield forms from the best to the worst, each with whether the model is told to call the tool."""
        calls = self.choices.calls
        for instructed in (False, True):
            modes = calls if instructed else [call for call in calls if call in ENFORCED]
            for plain_schema in (False, True):
                for call in modes:
                    if not plain_schema or self._was_always_refused(call):
                        yield base.replace(call=call, plain_schema=plain_schema), instructed

    def _was_always_refused(self, call: CallMode) -> bool:
        return not any(item.reply and item.request and item.request.form.call == call for item in self.attempts)

    def _working(self, base: Form) -> Form | None:
        for form, instructed in self._candidates(base):
            if len(self.attempts) >= MAX_SEARCH_CALLS:
                break
            if form.call in self.broken:
                continue
            if found := self._without_thinking(form, instructed) or self._with_thinking(form, instructed):
                if whole := self._with_follow_up(found, self._try(found, instructed=instructed)):
                    return whole
                self.broken.add(form.call)
        return None

    def _without_thinking(self, form: Form, instructed: bool) -> Form | None:
        for switch in self.choices.thinking_switches:
            attempt = self._try(switched := form.replace(thinking_switch=switch), instructed=instructed)
            thought = self.provider.settings.thinks is None and shows_thought(attempt.reply)
            if attempt.status == "accepted" and not thought:
                return switched
            if attempt.reply and not thought and switch == "none":
                break
        return None

    def _with_thinking(self, form: Form, instructed: bool) -> Form | None:
        """Try the form with an allowance for reasoning, if the model may need one.

        Reasoning with no opening tag looks like prose that was cut off, so a cut-off reply to an instruction counts.
        """
        replies = [item.reply for item in self.attempts if item.reply]
        may_think = any(map(shows_thought, replies)) or (instructed and replies[-1].truncated)
        if self.provider.settings.thinks is not None or not may_think:
            return None
        # Servers keep thoughts apart from the answer best when they are not told to have none.
        for switch in sorted(self.choices.thinking_switches, key=lambda switch: switch != "none"):
            for fraction in ALLOWANCE_FRACTIONS:
                allowed = self._with_allowance(form.replace(thinking_switch=switch), fraction)
                attempt = self._try(allowed, instructed=instructed)
                if attempt.status != "server_error":
                    return allowed if attempt.status == "accepted" else None
        return None

    def _merely_accepted(self) -> Form:
        """Return the best form that got a reply, with the allowance for reasoning if the model used it."""
        answered = [(item.request.form, item.reply) for item in self.attempts if item.request and item.reply]
        usable = [(form, reply) for form, reply in answered if form.call in set(self.choices.calls) - self.broken]
        if not usable:
            raise _refusal(self.provider, self.attempts)
        best = min((form.call for form, _ in usable), key=self.choices.calls.index)
        forms = [form for form, reply in usable if form.call == best]
        return max(forms, key=lambda form: form.reasoning_tokens if any(shows_thought(r) for _, r in usable) else 0)

    def _with_follow_up(self, form: Form, first: Attempt) -> Form | None:
        """Return the form in which the turn after the tool's result works too, or None if it works in none."""
        request, reply = first.request, first.reply
        if not (self.task.is_conversation and request and reply):
            return form
        messages = [*request.messages, reply.as_message(), reply.tool_result('{"test": "passed"}')]
        if not self.task.answer_schema:
            return form if self._send(request.replace(messages=messages)).reply else None
        follow_up = request.replace(
            messages=messages, tool=None, other_tools=self.task.tools, answer_schema=self.task.answer_schema
        )
        for lists_tools in (False,) if form.calls_in_text else (False, True):
            for constrain_text in (True, False):
                candidate = form.replace(lists_tools_throughout=lists_tools, constrain_text=constrain_text)
                if answer := self._send(follow_up.replace(form=candidate)).reply:
                    thinks = self.provider.settings.thinks is None and shows_thought(answer)
                    return self._with_allowance(candidate) if thinks and not form.reasoning_tokens else candidate
        return None
