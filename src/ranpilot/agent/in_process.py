"""A Hugging Face model in this process."""

import json
import os
import time
from functools import lru_cache
from typing import Any

from ranpilot.agent.messages import Message, ModelIdentity, Reply, Request
from ranpilot.agent.outcome import CallError
from ranpilot.agent.provider import Provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError


@lru_cache(maxsize=1)
def _load(settings: ModelSettings) -> tuple[Any, Any]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import torch
        import transformers
    except ImportError:
        raise InputError("transformers is not installed; in the checkout run: pip install '.[transformers]'") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name, revision = settings.model, settings.model_revision
    pinned = {"revision": revision, "trust_remote_code": False}
    try:
        device = torch.device(settings.device or "cpu")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **pinned)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, use_safetensors=True, dtype=torch.float32 if device.type == "cpu" else "auto", **pinned
        ).to(device)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load {name} at {revision}: {reason} Check the model, revision and device") from None
    if not tokenizer.chat_template:
        raise InputError(f"model {name} has no chat template; choose an instruction-tuned model")
    return tokenizer, model


class TransformersProvider(Provider):
    """A thread cannot be killed, so a generation that misses its deadline quarantines the provider for good."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._tokenizer: Any = None
        self._model: Any = None
        self._quarantined = False

    def check(self) -> ModelIdentity:
        self.warm()
        settings = self._settings
        return ModelIdentity(provider="transformers", model=settings.model or "", revision=settings.model_revision)

    def warm(self) -> None:
        self._tokenizer, self._model = _load(self._settings)

    def abandon(self) -> None:
        self._quarantined = True

    def complete(self, request: Request, timeout_s: float) -> Reply:
        if self._quarantined:
            raise CallError("quarantined", "an earlier generation missed its deadline, so no other is started")
        deadline = time.monotonic() + timeout_s
        inputs = self._encode(request).to(self._model.device)
        sampling = {"temperature": request.temperature} if request.temperature else {}
        output = self._model.generate(
            **inputs, max_new_tokens=request.max_output_tokens, max_time=timeout_s, do_sample=bool(sampling), **sampling
        )
        if time.monotonic() >= deadline:
            self.abandon()
            raise CallError("timeout", f"no complete reply within {timeout_s:.3g} s")
        prompt_tokens = inputs["input_ids"].shape[1]
        tokens = output[0, prompt_tokens:].tolist()
        ends = self._model.generation_config.eos_token_id
        finished = tokens[-1] in (ends if isinstance(ends, list) else [ends])
        return Reply(
            text=self._tokenizer.decode(tokens, skip_special_tokens=True),
            calls_in_text=True,
            truncated=len(tokens) >= request.max_output_tokens and not finished,
            prompt_tokens=prompt_tokens,
            completion_tokens=len(tokens),
        )

    def _encode(self, request: Request) -> Any:
        """The tool goes in as text, so that every chat template gives the same JSON form of call."""
        messages = [_wire(message) for message in request.messages]
        if request.tool:
            messages[-1]["content"] += (
                f"\n\nTool: {json.dumps(request.tool.plain())}\nReply with its arguments alone, as one JSON object."
            )
        return self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True, enable_thinking=False
        )


def _wire(message: Message) -> dict[str, str]:
    content = json.dumps(message.tool_call.plain()) if message.tool_call else message.content
    return {"role": "user" if message.role == "tool" else message.role, "content": content}
