"""Scores here are on ranpilot's own simulator, and say nothing of real data."""

import copy
import random
import re
import shutil
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.options import iou
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.experiment import training_input
from ranpilot.troubleshoot.ranker.features import featurise
from ranpilot.troubleshoot.ranker.training import assign_folds, make_dataset, metrics, validate_fold
from ranpilot.troubleshoot.scenarios import parse_scenarios
from ranpilot.troubleshoot.simulator.faults import FAULTS
from support.scenarios import scored, simulated, write


@pytest.mark.parametrize("phase", ["1", "2"])
def test_the_shipped_bundle_has_learned_the_simulator(phase):
    entries = simulated(250, phase)
    assert {fault for entry in entries for fault in entry["context"]["faults"]} == set(FAULTS)
    found = [
        iou(set(s.prior.prediction), set(e["answer"].split("|"))) for s, e in zip(scored(entries), entries, strict=True)
    ]
    assert sum(found) / len(found) >= 0.9


def test_the_shipped_bundle_matches_todays_features_and_names_its_source():
    index, features = load_bundle().index, featurise(parse_scenarios(simulated(1), "").scenarios[0])
    assert (tuple(index.scenario_features), tuple(index.option_features)) == (
        features.scenario_names,
        features.option_names,
    )
    assert (index.training_source.file, index.training_source.simulator_seed) == (None, 900_000)


def disguised(entry, rng):
    """Other option ids and site ids, other orders, and no answer or tag. Also returns how to undo the site ids."""
    entry = copy.deepcopy(entry)
    del entry["answer"], entry["tag"], entry["context"]
    header, *cells = entry["data"]["network_configuration_data"].splitlines()
    old = [row.partition("|")[0] for row in cells]
    new = dict(zip(old, map(str, rng.sample(range(10**7, 10**8), len(old))), strict=True))

    def renamed(text):
        return text and re.sub(rf"(?<![\d.])({'|'.join(old)})(?=[|_])", lambda match: new[match[1]], text)

    entry["data"]["network_configuration_data"] = "\n".join([header, *rng.sample(cells, len(cells))])
    for table in ("network_configuration_data", "traffic_data"):
        entry["data"][table] = renamed(entry["data"][table])
    options = rng.sample(entry["task"]["options"], len(entry["task"]["options"]))
    entry["task"]["options"] = [{"id": f"X{n}", "label": renamed(option["label"])} for n, option in enumerate(options)]
    entry["scenario_id"] = f"other-{rng.random()}"
    return entry, {f"X{n}": option["id"] for n, option in enumerate(options)}


def test_order_ids_answer_and_tag_change_no_choice():
    entries, rng = simulated(150), random.Random(0)
    others, original_ids = zip(*(disguised(entry, rng) for entry in entries), strict=True)
    for before, after, original in zip(scored(entries), scored(list(others)), original_ids, strict=True):
        assert {original[option_id] for option_id in after.prior.prediction} == set(before.prior.prediction)


@given(st.integers(0, 39), st.randoms(use_true_random=False))
def test_any_subset_of_columns_rows_and_options_gets_an_answer_or_a_named_reason(index, rng):
    entry = simulated(1, seed=index)[0]
    for name, text in entry["data"].items():
        rows = [line.split("|") for line in (text or "").splitlines()]
        columns = [column for column in range(len(rows[0])) if rng.random() < 0.8] if rows else []
        kept = rows[:1] + [row for row in rows[1:] if rng.random() < 0.7]
        entry["data"][name] = "\n".join("|".join(row[column] for column in columns) for row in kept)
    entry["task"]["options"] = rng.sample(entry["task"]["options"], rng.randint(1, 20))
    (result,) = scored([entry])
    if result.error:
        assert re.search("no header row|no rows|no samples|is missing|neither throughput", result.error)
    else:
        assert set(result.prior.prediction) <= {option["id"] for option in entry["task"]["options"]}


def test_a_table_with_no_useful_column_counts_as_absent():
    cut, absent = simulated(1)[0], simulated(1)[0]
    cut["data"]["mr_data"], absent["data"]["mr_data"] = "Call_ID|Serving ARFCN\nMR_1|504990\n", None
    assert scored([cut])[0].prior == scored([absent])[0].prior is not None


def test_an_amount_is_judged_by_its_effect():
    entry = next(e for e in simulated(200, "2") if e["context"]["faults"] == ["pdcch"] and "SYM" in str(e["data"]))
    right = next(option for option in entry["task"]["options"] if option["id"] == entry["answer"])
    idle = {"id": "C99", "label": re.sub(r"\dSYM", "1SYM", right["label"])}
    entry["task"]["options"].insert(0, idle)
    prior = scored([entry])[0].prior
    assert prior.prediction == [entry["answer"]]
    assert prior.options[0].evidence["gap_left"] > 0
    assert "CCE failure rate up to 0." in prior.reason


def test_folds_share_no_scenario_and_a_small_training_set_learns():
    loaded = parse_scenarios(simulated(300, "1"), "")
    del loaded.answers[loaded.scenarios[0].id]
    dataset = make_dataset(loaded.scenarios, loaded.answers)
    assert list(dataset.skipped) == [loaded.scenarios[0].id]
    assigned = assign_folds(dataset.examples, 3)
    assert assign_folds(dataset.examples[::-1], 3) == assigned[::-1]
    predictions = validate_fold(dataset.examples, assigned, 0)
    assert len(predictions) == assigned.count(0) == 100
    assert metrics(predictions)["iou"] > 0.8


def test_a_damaged_or_outdated_bundle_is_refused(tmp_path):
    folder = shutil.copytree(files("ranpilot.troubleshoot") / "shipped", tmp_path / "bundle")
    (folder / "selector.txt").write_text("tree")
    with pytest.raises(InputError, match=r"selector\.txt: does not match"):
        load_bundle(Location.of(folder))
    index = folder / "bundle.json"
    index.write_text(index.read_text().replace('"feature_version": 2', '"feature_version": 99'))
    with pytest.raises(InputError, match="feature_version is 99"):
        load_bundle(Location.of(folder))
    with pytest.raises(InputError, match=r"no bundle\.json"):
        load_bundle(Location.of(tmp_path))


def test_options_for_an_uninvolved_cell_change_no_feature_and_hardly_an_answer():
    entries, rng = simulated(300, "2"), random.Random(0)
    padded = copy.deepcopy(entries)
    for entry in padded:
        label = rng.choice([o["label"] for o in entry["task"]["options"] if len(re.findall(r"\d_\d", o["label"])) == 1])
        entry["task"]["options"].append({"id": "C99", "label": re.sub(r"\d+_\d+", "77_1", label)})
    plain, more = (featurise(parse_scenarios(items[:1], "").scenarios[0]) for items in (entries, padded))
    assert (plain.scenario.tobytes(), plain.by_option.tobytes()) == (
        more.scenario.tobytes(),
        more.by_option[:-1].tobytes(),
    )
    assert (
        sum(a.prior.prediction != b.prior.prediction for a, b in zip(scored(entries), scored(padded), strict=True)) < 3
    )


def test_of_a2_and_a5_the_one_that_is_wrong_is_lowered():
    entries = [
        e
        for e in simulated(600, "2")
        if e["context"]["faults"] == ["early_interfreq_handover"] and "|" not in e["answer"]
    ]
    right = [item.prior.prediction == [entry["answer"]] for item, entry in zip(scored(entries), entries, strict=True)]
    assert len(right) > 25
    assert sum(right) >= 0.85 * len(right)


def test_a_file_is_trained_with_the_shipped_bundle_s_scenarios_and_validated_alone(tmp_path):
    labelled, source = training_input(Location.of(write(tmp_path / "train.json", simulated(12, "1"))), None, None)
    shipped = load_bundle().index.training_source
    assert (source.simulated_scenarios, source.simulator_seed) == (shipped.simulated_scenarios, shipped.simulator_seed)
    added = parse_scenarios(simulated(8, "2"), "test")
    examples = make_dataset(labelled.scenarios, labelled.answers).examples
    folds = assign_folds(examples + make_dataset(added.scenarios, added.answers, is_simulated=True).examples, 2)
    assert (set(folds[:12]), set(folds[12:])) == ({0, 1}, {-1})
