import pytest

from ranpilot.agent.settings import ModelSettings
from ranpilot.report.campaigns import present
from support.campaigns import events, play, small_contract

LENIENT = {"constraint": {"metric": "predicted_bler", "operator": "<=", "threshold": 0.4}}


def static(name, policy, budget):
    return {"name": name, "supervisor": "static", "params": {"policy": policy, "power_budget": budget}}


def ranks(summary):
    return {arm.name: arm.rank for arm in summary.arms}


def test_a_model_that_always_fails_has_no_rank_and_the_report_says_so(tmp_path):
    arms = [static("same", "fixed", 1.4), static("weak", "fixed", 0.4)]
    contract = small_contract(objective=LENIENT, comparators=arms)
    summary = play(contract, tmp_path, ModelSettings(model="always-fail"), report=True)
    assert ranks(summary) == {"agent": None, "same": 1, "weak": None}
    assert (summary.arms[0].fallback_rate, summary.arms[0].failure_classes) == (1.0, {"no_call": 4})
    assert "always fails would tie" in present(summary).cautions()[0]
    assert "always fails would tie" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        ({}, {"low": 1, "high": 2}),
        ({"direction": "maximize", "metric": "expected_goodput_bps_hz"}, {"low": 2, "high": 1}),
        ({"constraint": {"metric": "power_budget", "operator": ">=", "threshold": 1.0}}, {"low": None, "high": 1}),
    ],
)
def test_the_ranking_follows_the_objective(tmp_path, objective, expected):
    anything = {"constraint": {"metric": "predicted_bler", "aggregation": "max", "operator": "<=", "threshold": 1}}
    contract = small_contract(
        objective=anything | objective, comparators=[static("low", "fixed", 0.4), static("high", "fixed", 1.0)]
    )
    found = ranks(play(contract, tmp_path))
    ordered = sorted(rank for name, rank in found.items() if rank and name != "agent")
    assert {name: found[name] and ordered.index(found[name]) + 1 for name in expected} == expected


def test_ties_in_power_go_to_goodput(tmp_path):
    arms = [static("stale", "observed_csi_water_filling", 1.4), static("robust", "robust_csi_water_filling", 1.4)]
    found = ranks(play(small_contract(objective=LENIENT, comparators=arms), tmp_path))
    assert found["robust"] < found["stale"]


def test_arms_meet_the_same_channels_and_the_rule_follows_its_feedback(tmp_path):
    contract = small_contract(link={"noise_variance": 0.1}, schedule={"decisions": 3})
    play(contract, tmp_path)
    by_slot = {}
    for run in events(tmp_path, "run"):
        by_slot.setdefault((run["episode"], run["decision"]), set()).add(run["observed_csi"]["mean_gain"])
    assert [len(gains) for gains in by_slot.values()] == [1] * 6
    assert len(set.union(*by_slot.values())) == 6
    runs = events(tmp_path, "run", "rule")
    for before, run in zip([None, *runs], runs, strict=False):
        cautious = run["decision"] == 0 or before["metrics"]["predicted_bler"] > 0.2
        assert run["action"]["power_budget"] == (1.4 if cautious else 0.8)
    assert {run["action"]["power_budget"] for run in runs} == {0.8, 1.4}


def test_the_prompt_stays_text_in_the_report(tmp_path):
    play(small_contract(), tmp_path, prompt="<script>alert(1)</script> {{observation}}", report=True)
    html = (tmp_path / "report.html").read_text()
    assert "<script>alert" not in html
    assert "&lt;script&gt;" in html
    assert 'src="http' not in html
