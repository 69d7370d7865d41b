"""Identifying and loading Hugging Face weights."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location

MODEL_FILE_SUFFIXES = (".safetensors", ".json", ".jinja", ".model", ".txt")
SHA256_DIGITS = 64


@dataclass(frozen=True)
class Weights:
    tokenizer: Any
    model: Any
    vocabulary: Any
    """The tokenizer as llguidance needs it."""
    end_tokens: list[int]


def identify(settings: ModelSettings) -> str:
    """Return a hub model's commit, or the digest of a folder's weights, configuration and tokenizer."""
    folder, wanted = Path(settings.model or "").expanduser(), settings.model_revision
    if not folder.is_dir():
        if wanted is None:
            raise InputError(
                f"model {settings.model} is no folder, and a hub model needs its commit's 40 or 64 hex digits in "
                "--model-revision"
            )
        return wanted
    files = [Location.of(path) for path in sorted(folder.iterdir()) if path.suffix in MODEL_FILE_SUFFIXES]
    found = digest({file.name: _file_digest(file, file.stamp()) for file in files if file.kind() == "file"})
    if wanted and len(wanted) == SHA256_DIGITS and wanted != found:
        raise InputError(f"the folder {folder} has digest {found}, not {wanted}; correct or drop --model-revision")
    return found


@lru_cache(maxsize=1024)
def _file_digest(file: Location, stamp: str) -> str:
    """Return a file's SHA-256. `stamp` is part of the cache's key, so that a changed file is read again."""
    return file.sha256()


@lru_cache(maxsize=1)
def load(name: str, revision: str, device_name: str) -> Weights:
    """Load a model and its tokenizer. Only safetensors are read, and no remote code is run."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import llguidance.hf
        import torch
        import transformers
    except ImportError as error:
        raise InputError(f"{error.name} is not installed; in the checkout run: pip install '.[transformers]'") from None
    source, pinned = str(Path(name).expanduser()), {"revision": revision, "trust_remote_code": False}
    try:
        device = torch.device(device_name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **pinned)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            source, use_safetensors=True, dtype=torch.float32 if device.type == "cpu" else "auto", **pinned
        ).to(device)
        ends = model.generation_config.eos_token_id or tokenizer.eos_token_id
        end_tokens = ends if isinstance(ends, list) else [ends]
        vocabulary = llguidance.hf.from_tokenizer(tokenizer, eos_token=end_tokens)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load {name} at {revision}: {reason} Check the model, revision and device") from None
    if not tokenizer.chat_template:
        raise InputError(f"model {name} has no chat template; choose an instruction-tuned model")
    return Weights(tokenizer, model, vocabulary, end_tokens)
