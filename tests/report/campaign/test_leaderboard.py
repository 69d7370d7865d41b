"""The leaderboard, `compare` and the export tell one story."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest

import ranpilot
from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.analysis.leaderboard import leaderboard
from ranpilot.campaign.prompt import as_control
from ranpilot.report.campaign.leaderboard import findings, headline, write_leaderboard
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import adapter_for, verify
from support.campaigns import play, small_notices

pytestmark = pytest.mark.slow
LONG = "a-laboratory_Model-Name.Instruct-2507_AWQ-with-a-longsuffixwithoutanybreaksinit"


def answer(budget):
    return json.dumps({"expected_shift_db": 0, "policy": "wiener_water_filling", "power_budget": budget})


@pytest.fixture
def suite(model_server, tmp_path):
    """A careful model whose control meets server errors, a lavish one, an infeasible one, and one that never
    answers.
    """
    contract, folder = small_notices(), tmp_path / "suite"
    prompt, campaigns = adapter_for(contract.plain()).default_prompt().decode(), {}

    def flaky(exchange):
        return exchange.answer(answer(2.2)) if len(model_server.requests) % 3 else exchange.send(400, "No")

    plans = {
        "careful": {"repeat-1": 2.2, "repeat-2": 2.2, "reversed": flaky, "blind": 2.2},
        LONG: {"repeat-1": 4.5},
        "stingy": {"repeat-1": 0.2},
        "mute": {"repeat-1": None},
    }
    for name, variants in plans.items():
        for variant, how in variants.items():
            model_server.behaviour = how if callable(how) else lambda exchange, how=how: exchange.answer(answer(how))
            model = model_server.settings(model=name, check_model=False) if how else ModelSettings(model="always-fail")
            text = prompt if variant.startswith("repeat") else as_control(prompt, variant)
            play(contract, folder / name / variant, model, text, report=True)
            campaigns.setdefault(name, {})[variant] = verify(Location.of(folder / name / variant))
    board = leaderboard("notices", campaigns, {})
    write_leaderboard(Location.of(folder), board)
    return folder, board


def check_the_ranking(folder, board):
    assert [(item.name, item.rank) for item in board.standings] == [
        ("careful", 1),
        (LONG, 2),
        ("stingy", None),
        ("mute", None),
    ]
    assert re.match(r"careful wins, .* is significant\.", headline(board))
    assert (board.standings[0].changed_by_order, board.standings[0].changed_by_repeat) == (0, 0)
    assert any(note.startswith("mute fell back in 100%") for note in findings(board))
    compared = ranpilot.compare_campaigns(*(folder / item.name / "repeat-1" for item in board.standings)).summary.arms
    assert [(arm.rank, arm.objective_value) for arm in compared] == [
        (item.rank, item.objective_value) for item in board.standings
    ]


def check_the_export(folder, board, paper):
    ranpilot.export_campaigns(folder, out=paper)
    exported, own = pd.read_csv(paper / "models.csv"), pd.read_csv(folder / "leaderboard.csv")
    pd.testing.assert_frame_equal(exported.drop(columns="campaigns"), own.drop(columns="campaigns"))
    table, arms = (paper / "models.tex").read_text(), pd.read_csv(paper / "arms.csv")
    assert all(f"{item.objective_value:.3f}" in table for item in board.standings)
    assert not any("agent" in path.read_text() for path in paper.glob("*.tex"))
    assert (arms.filter(like="_low").drop(columns="gap_closed_low").min().min(), arms.bler_high.max() <= 1) == (0, True)
    inputs = "".join(rf"\input{{{path.name}}}\clearpage " for path in paper.glob("*.tex"))
    (paper / "main").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed")
    log = subprocess.run(
        ["pdflatex", "-halt-on-error", "./main"], cwd=paper, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert (log.returncode, "Overfull" in log.stdout) == (0, False), log.stdout


def check_the_links(folder, page):
    page.goto((folder / "leaderboard.html").as_uri())
    row = page.locator("#ranking tr", has_text="careful")
    assert row.locator("a").all_inner_texts() == ["repeat-1", "repeat-2", "reversed", "blind", "worst decision"]
    assert page.locator("#ranking tr", has_text="literal_reader").inner_text().startswith("reference")
    for link, is_a_control in (("repeat-2", False), ("reversed", True), ("blind", True)):
        row.get_by_text(link).click()
        page.wait_for_selector("#decisions a")
        assert ("This is a control" in page.inner_text("body")) is is_a_control
        page.click("#decisions a")
        page.wait_for_selector("#decision h3")
        assert ("hid from the model" in page.inner_text("#decision")) is (link == "blind")
        page.click("text=Back to the leaderboard")
    page.locator("#ranking tr", has_text="mute").get_by_text("worst decision").click()
    page.wait_for_selector("#decision h3")
    shown = page.inner_text("#decision")
    assert all(text in shown for text in ("fallback: ", "Notices that bear on this run", "The right reading is"))


def test_the_ranking_the_pages_and_the_export_agree(suite, page, tmp_path):
    folder, board = suite
    check_the_ranking(folder, board)
    check_the_links(folder, page)
    check_the_export(folder, board, tmp_path / "paper")
