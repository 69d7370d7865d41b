import json

from ranpilot.storage.digests import canonical_json
from ranpilot.troubleshoot.ranker.keys import features_key, training_key
from ranpilot.troubleshoot.ranker.stored_features import dataset_from_json, dataset_to_json
from ranpilot.troubleshoot.ranker.training import Dataset, make_dataset
from ranpilot.troubleshoot.scenarios import ScenarioFile, parse_scenarios
from support.scenarios import simulated


def stored(dataset):
    return dataset_from_json(json.loads(canonical_json(dataset_to_json(dataset))))


def test_a_stored_dataset_trains_like_the_original_and_keeps_what_was_skipped():
    entries = simulated(6)
    del entries[1]["answer"]
    entries[2]["task"]["options"] = [
        option for option in entries[2]["task"]["options"] if option["id"] in entries[2]["answer"].split("|")
    ]
    file = parse_scenarios(entries, "")
    dataset = make_dataset(file.scenarios, file.answers)
    again = stored(dataset)
    assert training_key(again.examples) == training_key(dataset.examples)
    assert [item.template for item in again.examples] == [item.template for item in dataset.examples]
    assert (len(again.examples), list(again.skipped)) == (5, [entries[1]["scenario_id"]])
    assert stored(Dataset([], dataset.skipped)) == Dataset([], dataset.skipped)


def test_the_key_of_features_changes_with_all_that_they_depend_on():
    first, answered, logged = (simulated(2) for _ in range(3))
    answered[0]["answer"] = "C99"
    logged[0]["data"]["user_plane_data"] += "\n"
    keys = [features_key(parse_scenarios(entries, ""), 0, range(0), "mixed") for entries in (first, answered, logged)]
    sources = [(0, range(5), "1"), (1, range(5), "1"), (0, range(1, 5), "1"), (0, range(6), "1"), (0, range(5), "2")]
    keys += [features_key(ScenarioFile([], {}), *source) for source in sources]
    assert len(set(keys)) == len(keys)
