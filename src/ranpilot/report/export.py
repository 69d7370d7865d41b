"""Campaigns as files for a paper, for analysis elsewhere, and for fine-tuning."""

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ranpilot.campaign.adapter import Example
from ranpilot.campaign.analysis import frames
from ranpilot.campaign.analysis.compare import model_names
from ranpilot.campaign.analysis.leaderboard import Leaderboard, leaderboard
from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.prompt import placeholders
from ranpilot.report.campaign.leaderboard import headline, standings_frame, standings_plot, standings_table, terms
from ranpilot.report.campaigns import present
from ranpilot.report.latex import latex_table
from ranpilot.report.page import laid_out
from ranpilot.storage.tabular import frame_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VARIANT = re.compile(r"repeat-\d+|again|blind|reversed")
"""The name of a campaign's folder within a suite."""


def _vectors(figure: "Figure") -> dict[str, bytes]:
    import matplotlib

    found = {}
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
            laid_out(figure).savefig(buffer := io.BytesIO(), format=suffix, metadata=metadata)
        found[suffix] = buffer.getvalue()
    return found


def _chat(example: Example) -> str:
    """Return a request and its right answers as one line of OpenAI's format for fine-tuning."""
    messages: list[dict[str, Any]] = [{"role": item.role, "content": item.content} for item in example.request.messages]
    for number, (action, answer) in enumerate(example.calls, 1):
        function = {"name": action.tool, "arguments": json.dumps(action.arguments)}
        messages.append(
            {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}
        )
        if answer is not None:
            messages.append({"role": "tool", "tool_call_id": f"call_{number}", "content": answer})
    tools = [{"type": "function", "function": tool.plain()} for tool in example.request.tools]
    return json.dumps({"messages": messages, "tools": tools})


def _models(campaigns: Mapping[str, Evidence]) -> dict[str, tuple[str, str]]:
    """Return each campaign's model and its role: a repeat or a control. In a suite, the folders name both."""
    found = {}
    for (key, evidence), model in zip(campaigns.items(), model_names(list(campaigns.values())), strict=True):
        used, (*_, parent, folder) = placeholders(evidence.header.prompt), evidence.folder.url.rstrip("/").split("/")
        own = "blind" if "observation" not in used else "reversed" if "actions_reversed" in used else "repeat-1"
        found[key] = (parent, folder) if VARIANT.fullmatch(folder) else (model, own)
    counts = Counter(found.values())
    return {key: (key, "repeat-1") if counts[pair] > 1 else pair for key, pair in found.items()}


def _leaderboards(campaigns: Mapping[str, Evidence], models: Mapping[str, tuple[str, str]]) -> Iterator[Leaderboard]:
    """Yield a leaderboard for each group of campaigns that met the same contract and the same world."""
    left = dict(campaigns)
    while left:
        first, group = next(iter(left.values())), defaultdict[str, dict[str, Evidence]](dict)
        for key, evidence in list(left.items()):
            if evidence.header.contract == first.header.contract and not first.adapter.unpaired(evidence.adapter):
                group[models[key][0]][models[key][1]] = left.pop(key)
        if (board := leaderboard(first.header.contract.name, group, {})).standings:
            yield board


def _of_all(board: Leaderboard) -> dict[str, bytes]:
    table = standings_table(board)
    meanings = (f"{term.capitalize()}: {meaning}" for term, meaning in terms(table).items())
    key = [headline(board), "Brackets hold 95% intervals over episodes.", *meanings]
    return {"tex": latex_table(table, key), "csv": frame_csv(standings_frame(board)), **standings_plot(board, _vectors)}


def _of_one(evidence: Evidence, model: str) -> dict[str, bytes]:
    """Return one campaign's table and figures, in which the arm under test has its model's name."""
    model += " (agent)" * (model in evidence.header.contract.arms[1:])
    arms = {model if name == AGENT else name: rows for name, rows in rows_by_arm(evidence.rows).items()}
    named = [arm.replace(name=name) for arm, name in zip(evidence.summary.arms, arms, strict=True)]
    presenter = present(evidence.summary.replace(arms=named), is_for_print=True)
    table = presenter.ranking_table(intervals=True).only(
        *presenter.short_ranking_table().header, "gap closed", "reading", "share of oracle", "harm rate"
    )
    files = {"ranking.tex": latex_table(table, presenter.key())}
    for kind, (_, forms) in presenter.figures(evidence.adapter, arms, _vectors).items():
        files |= {f"{kind}.{suffix}": content for suffix, content in forms.items()}
    return files


def exported(campaigns: Mapping[str, Evidence]) -> dict[str, bytes]:
    """Return the export's files by name. Each campaign's key must be safe to use in a file name."""
    files, tables = dict[str, bytes](), dict[str, list[pd.DataFrame]]()
    models = _models(campaigns)
    for name, evidence in campaigns.items():
        own = {
            "arms": frames.arms_frame(evidence.summary),
            "runs": frames.runs_frame(evidence),
            "decisions": frames.decisions_frame(evidence),
        }
        own |= {name: pd.DataFrame(rows) for name, rows in evidence.adapter.further_tables().items()}
        for kind, frame in own.items():
            frame.insert(0, "campaign", name)
            frame.insert(1, "model", evidence.header.provider.identity.model)
            tables.setdefault(kind, []).append(frame)
        files |= {f"{name}-{suffix}": content for suffix, content in _of_one(evidence, models[name][0]).items()}
    for number, board in enumerate(_leaderboards(campaigns, models), 1):
        files |= {
            f"models{f'-{number}' * (number > 1)}.{suffix}": content for suffix, content in _of_all(board).items()
        }
    for kind, parts in tables.items():
        whole = pd.concat(parts, ignore_index=True)
        for column in {"observation", "arguments", "failure_classes", "reading_by_kind", "by_kind"}.intersection(whole):
            whole[column] = whole[column].map(json.dumps)
        files |= {f"{kind}.parquet": whole.to_parquet(index=False), f"{kind}.csv": frame_csv(whole)}
    sighted = (item for item in campaigns.values() if "observation" in placeholders(item.header.prompt))
    lines = dict.fromkeys(line for item in sighted for line in map(_chat, item.adapter.examples(item)))
    return files | {"finetune.jsonl": "".join(f"{line}\n" for line in lines).encode()}
