"""The toolbox over an engineer's own files, through the official MCP client."""

import json
import os
import shutil
import sys

import anyio
import pandas as pd
import pytest
from mcp import Client, StdioServerParameters

import ranpilot as api
from support.commands import ROOT, invoke

EXAMPLE, IMEIS = ROOT / "examples/drive", ("356938035643809", "490154203237518")


def ask(arguments, calls, cwd):
    async def work():
        command = ["-m", "ranpilot", "mcp", *map(str, arguments)]
        async with Client(
            StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ), cwd=cwd)
        ) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return anyio.run(work)


def rows(table):
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def test_the_answers_are_short_and_agree_with_diagnose_and_nothing_is_written(tmp_path):
    change = {"cell": "1001_1", "parameter": "power_dbm", "value": 15}
    crowd = {"longitude": 11.5759, "latitude": 48.1377, "radius_m": 150, "users": 800}
    limits = {"without": ["1007"], "locked": ["1010"], "power_capped": ["1008", "1009"], "tower_visits": False}
    calls = [(name, {}) for name in ("cells", "counters", "problems", "plan")]
    calls += [("whatif", {"changes": [change], "crowd": crowd}), ("plan", limits), ("counters", {"cell": "1001"})]
    wrong = [("whatif", {}), ("plan", {"locked": ["10100"]}), ("plan", {"max_changes": 0}), ("apply", {})]
    tools, results = ask([shutil.copytree(EXAMPLE, tmp_path / "drive")], calls + wrong, tmp_path)
    assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)
    assert [item.is_error for item in results] == [False] * len(calls) + [True] * len(wrong)
    assert max(len(item.content[0].text) for item in results) < 2500
    assert "did you mean '1010'" in results[-3].content[0].text
    assert sorted(path.name for path in tmp_path.rglob("*")) == sorted(
        ["drive", *(path.name for path in EXAMPLE.iterdir())]
    )

    cells, _, problems, plan, whatif, limited, _ = (item.structured_content for item in results[: len(calls)])
    own = api.diagnose(EXAMPLE, max_changes=6)
    assert (cells["pages"], rows(problems["wiring_faults"])[0]["cells"]) == (3, own.audit.cells[0])
    assert rows(problems["stretches"])[0]["cause"] == own.diagnoses[0].primary_cause
    assert plan["subscribers_gain_pct"] == own.plan.subscribers_gain_pct
    listed = pd.DataFrame([change]).rename(columns={"value": "proposed"})
    expected = api.whatif(EXAMPLE, listed, crowd=list(crowd.values())).plan
    assert whatif["subscribers_interval_pct"] == list(expected.subscribers_interval_pct)
    assert rows(limited["changes"])
    for row in rows(limited["changes"]):
        is_louder = row["parameter"] == "power_dbm" and row["value"] > row["present"]
        assert row["cost"] == "remote"
        assert row["cell"][:4] not in ("1007", "1010", *("1008", "1009") * is_louder)


def test_it_sees_only_its_paths_and_passes_on_no_handsets_identity(tmp_path):
    log = pd.read_csv(EXAMPLE / "drive.csv")
    pd.concat([log.assign(IMEI=imei) for imei in IMEIS]).to_csv(file := tmp_path / f"log_{IMEIS[0]}.csv", index=False)
    shutil.copy(EXAMPLE / "cells.csv", tmp_path)
    _, (cells, problems, plan) = ask([file], [("cells", {}), ("problems", {}), ("plan", {})], tmp_path)
    assert (cells.is_error, plan.is_error, "--cells" in cells.content[0].text) == (True, True, True)
    assert "Drives read: 2." in problems.structured_content["summary"]
    assert rows(problems.structured_content["stretches"])
    assert not any(imei[-8:] in json.dumps(problems.structured_content) for imei in IMEIS)


@pytest.mark.parametrize(
    "arguments", [[], ["missing.csv"], [EXAMPLE, "--ticket", 1], ["--ticket", 1, "--contract", "study"]]
)
def test_bad_input_ends_before_anything_is_served(arguments):
    finished = invoke("mcp", *arguments, status=2)
    assert (finished.stdout, finished.stderr[:7]) == ("", "error: ")


def test_every_tool_knows_a_site_by_its_name_as_well_as_by_its_id(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "drive")
    cells = pd.read_csv(folder / "cells.csv")
    cells.assign(site_id=cells["site_name"], site_name="Tower " + cells["name"].str[:4]).to_csv(
        folder / "cells.csv", index=False
    )
    queries = ("cells", "near"), ("counters", "cell"), ("problems", "cell")
    _, results = ask(
        [folder], [(tool, {key: name}) for tool, key in queries for name in ("1004", "tower 1004")], tmp_path
    )
    answers = [item.structured_content for item in results]
    assert all(answers) and answers[::2] == answers[1::2]
