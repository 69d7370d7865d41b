"""A Hugging Face model in this process, decoded under the answer's schema."""

import threading
import time
from typing import Any

from ranpilot.agent.errors import CallError
from ranpilot.agent.form import FormChoices
from ranpilot.agent.messages import ModelIdentity, Reply, Request, split_thoughts
from ranpilot.agent.providers.base import Provider
from ranpilot.agent.providers.weights import Weights, identify, load
from ranpilot.agent.settings import ModelSettings

OPEN_THOUGHT, CLOSE_THOUGHT = "<think>", "</think>"
# One spelling of the JSON, so that no token is spent on white space.
JSON_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
TOKENS_IN_A_TAG = 8
# Torch's seed is process-wide, so generations take turns, an abandoned one included.
_SEED_LOCK = threading.Lock()


class _SchemaMask:
    """A logits processor that leaves the reasoning free, and then allows only tokens that continue a valid answer."""

    def __init__(self, weights: Weights, schema: dict[str, Any], is_thinking: bool) -> None:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(schema, defaults=JSON_LAYOUT)
        self._matcher, self._weights = LLMatcher(weights.vocabulary, grammar, log_level=0), weights
        self._is_thinking, self._is_first, self._is_answering = is_thinking, True, False

    def __call__(self, tokens: Any, scores: Any) -> Any:
        import torch

        decode = self._weights.tokenizer.decode
        if self._is_first:
            self._is_first = False
            self._is_thinking = self._is_thinking or decode(scores[0].argmax()) == OPEN_THOUGHT
        elif self._is_thinking:
            self._is_thinking = CLOSE_THOUGHT not in decode(tokens[0, -TOKENS_IN_A_TAG:])
        if self._is_thinking:
            return scores
        if self._is_answering:
            self._matcher.consume_token(int(tokens[0, -1]))
        self._is_answering = True
        bias = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)[: scores.shape[1]]
        allowed = torch.zeros(scores.shape[1], dtype=torch.bool)
        allowed[: len(bias)] = bias > 0
        return scores.masked_fill(~allowed.to(scores.device), -torch.inf)


class TransformersProvider(Provider):
    """Runs a model with the transformers package.

    A thread cannot be killed, so after one missed deadline it refuses all further calls.
    """

    choices = FormChoices(calls=("json_schema", "text"), thinking_switches=("chat_template_kwargs", "none"))

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._weights: Weights | None = None
        self._quarantined = False

    def check(self) -> ModelIdentity:
        name, revision = self.settings.model or "", identify(self.settings)
        self._weights = load(name, revision, self.settings.device or "cpu")
        return ModelIdentity(provider="transformers", model=name, revision=revision)

    def abandon(self) -> None:
        self._quarantined = True

    def complete(self, request: Request, timeout_s: float) -> Reply:
        if self._quarantined:
            raise CallError("quarantined", "an earlier generation missed its deadline, so no other is started")
        if (weights := self._weights) is None:
            raise RuntimeError("check() loads the weights, and must come first")
        deadline, tokenizer = time.monotonic() + timeout_s, weights.tokenizer
        prompt = tokenizer.apply_chat_template(
            [{"role": message.role, "content": message.content} for message in request.messages],
            add_generation_prompt=True,
            tokenize=False,
            **({} if request.form.thinking_switch == "none" else {"enable_thinking": False}),
        )
        inputs = tokenizer(prompt, return_tensors="pt", add_special_tokens=False).to(weights.model.device)
        opened = OPEN_THOUGHT if prompt.rstrip().endswith(OPEN_THOUGHT) else ""
        prompt_tokens = inputs["input_ids"].shape[1]
        tokens = _generate(weights, inputs, request, bool(opened), timeout_s)[0, prompt_tokens:].tolist()
        if time.monotonic() >= deadline:
            self.abandon()
            raise CallError("timeout", f"no complete reply within {timeout_s:.3g} s")
        is_finished = tokens[-1] in weights.end_tokens
        reasoning, text = split_thoughts(opened + tokenizer.decode(tokens[:-1] if is_finished else tokens))
        return Reply(
            text=text,
            reasoning=reasoning,
            calls_in_text=True,
            truncated=not is_finished,
            prompt_tokens=prompt_tokens,
            completion_tokens=len(tokens),
        )


def _generate(weights: Weights, inputs: Any, request: Request, is_thinking: bool, timeout_s: float) -> Any:
    import torch

    schema, device = request.text_schema, weights.model.device
    sampling = {"temperature": request.temperature} if request.temperature else {}
    with _SEED_LOCK, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(request.seed or 0)
        return weights.model.generate(
            **inputs,
            max_new_tokens=request.token_limit,
            max_time=timeout_s,
            eos_token_id=weights.end_tokens,
            logits_processor=[_SchemaMask(weights, schema, is_thinking)] if schema else [],
            do_sample=bool(sampling),
            **sampling,
        )
