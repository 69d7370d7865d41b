"""Prompts: their placeholders, their controls, and filling them in."""

import re
import unicodedata
from collections.abc import Mapping

from ranpilot.errors import InputError, suggest

MAX_PROMPT_BYTES = 1 << 16
PLACEHOLDERS = ("objective", "actions", "observation", "actions_reversed", "observation_blank")
"""Every world fills these. The last two are for controls."""
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def placeholders(prompt: str) -> set[str]:
    """Return the names of the placeholders that a prompt uses."""
    return {name.lower() for name in _PLACEHOLDER.findall(prompt)}


def as_control(prompt: str, control: str) -> str:
    """Return the prompt with its options `reversed`, or `blind` to the observation."""
    swap = {"reversed": {"actions": "{{actions_reversed}}"}, "blind": {"observation": "{{observation_blank}}"}}[control]
    return _PLACEHOLDER.sub(lambda match: swap.get(match[1].lower(), match[0]), prompt)


def normalise_prompt(content: bytes, source: str, own_placeholders: tuple[str, ...]) -> str:
    """Return a prompt as NFC text with Unix line ends. Raise InputError for a placeholder that the world lacks."""
    try:
        text = unicodedata.normalize("NFC", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    used, known = placeholders(text), (*PLACEHOLDERS, *own_placeholders)
    for name in sorted(used - set(known)):
        raise InputError(f"{source}: unknown placeholder {{{{{name}}}}}; {suggest(name, known)}")
    if not used & {"observation", "observation_blank"}:
        raise InputError(f"{source}: the model would see nothing; add the placeholder {{{{observation}}}}")
    return "\n".join(line.rstrip() for line in text.strip().splitlines()) + "\n"


def fill(prompt: str, values: Mapping[str, str]) -> str:
    """Return the prompt with each placeholder replaced by its value."""
    every = {**values, "actions_reversed": values["actions"], "observation_blank": "{}"}
    return _PLACEHOLDER.sub(lambda match: every[match[1].lower()], prompt)
