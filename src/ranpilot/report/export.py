"""Campaigns as files for a paper, for analysis elsewhere, and for fine-tuning."""

import io
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ranpilot.campaign.adapter import Example
from ranpilot.campaign.analysis import frames
from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.prompt import placeholders
from ranpilot.report.campaigns import present
from ranpilot.report.page import Table
from ranpilot.storage.tabular import frame_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPELLED = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def _latex(table: Table) -> str:
    """Return a table as LaTeX that uses the package booktabs."""

    def line(cells: list[str]) -> str:
        escaped = (
            re.sub(r"[\\~^&%$#_{}]", lambda m: _SPELLED.get(m[0], f"\\{m[0]}"), " ".join(c.split())) for c in cells
        )
        return " & ".join(escaped) + r" \\"

    start = rf"\begin{{tabular}}{{ll{'r' * (len(table.header) - 2)}}}"
    return "\n".join(
        [
            start,
            r"\toprule",
            line(table.header),
            r"\midrule",
            *map(line, table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )


def _vectors(figure: "Figure") -> dict[str, bytes]:
    import matplotlib

    found = {}
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
            figure.savefig(buffer := io.BytesIO(), format=suffix, metadata=metadata)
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


def exported(campaigns: Mapping[str, Evidence]) -> dict[str, bytes]:
    """Return the export's files by name. Each campaign's key must be safe to use in a file name."""
    files, tables = {}, dict[str, list[pd.DataFrame]]()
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
        presenter = present(evidence.summary)
        files[f"{name}-ranking.tex"] = _latex(presenter.ranking_table(intervals=True)).encode()
        for kind, (_, forms) in presenter.figures(evidence.adapter, rows_by_arm(evidence.rows), _vectors).items():
            files |= {f"{name}-{kind}.{suffix}": content for suffix, content in forms.items()}
    for kind, parts in tables.items():
        whole = pd.concat(parts, ignore_index=True)
        for column in {"observation", "arguments", "failure_classes"}.intersection(whole):
            whole[column] = whole[column].map(json.dumps)
        files |= {f"{kind}.parquet": whole.to_parquet(index=False), f"{kind}.csv": frame_csv(whole)}
    sighted = (item for item in campaigns.values() if "observation" in placeholders(item.header.prompt))
    lines = dict.fromkeys(line for item in sighted for line in map(_chat, item.adapter.examples(item)))
    return files | {"finetune.jsonl": "".join(f"{line}\n" for line in lines).encode()}
