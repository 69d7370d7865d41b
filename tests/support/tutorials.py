"""Following a tutorial as its reader would."""

import re
import subprocess

from support.commands import ROOT

TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))


def _without_numbers(text):
    return " ".join(re.sub(r"[-+]?\d+(\.\d+)?", "0", text).split())


def follow(tutorial, folder, env):
    """Save its files, run its `sh` blocks, and require each line that it shows to be in the output."""
    folder.mkdir()
    output, commands = "", 0
    for language, title, body in re.findall(r'(?ms)^```(\w+)(?: title="(.+?)")?\n(.*?)^```', tutorial.read_text()):
        if title:
            (folder / title).write_text(body)
        elif language == "sh":
            result = subprocess.run(["bash", "-ec", body], cwd=folder, env=env, capture_output=True, text=True)
            assert result.returncode == 0, f"{body}\n{result.stderr}"
            output, commands = result.stdout, commands + 1
        elif language == "text":
            for part in re.split(r"\.\.\.|\n", body):
                assert _without_numbers(part) in _without_numbers(output), f"{part!r} is not in:\n{output}"
    assert commands
