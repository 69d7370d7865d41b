import pytest

from ranpilot.link.engine import describe_engine
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.worlds.link.slot_cache import SlotCache
from ranpilot.worlds.link.slots import plan_slots
from support.campaigns import small_contract, tables_of


@pytest.fixture(scope="module")
def misses(tmp_path_factory):
    cache, contract = Cache(Location.of(tmp_path_factory.mktemp("cache"))), small_contract()
    for slot, table in tables_of(contract, plan_slots(contract)[0]):
        SlotCache(cache, contract, describe_engine("cpu")).put(slot, table)

    def count(engine_changes=None, **changes):
        other, engine = small_contract(**changes), describe_engine("cpu").replace(**engine_changes or {})
        return len(SlotCache(cache, other, engine).missing(plan_slots(other)[0]))

    return count


def test_arms_limits_and_other_episodes_do_not_touch_a_slots_entry(misses):
    assert misses(name="other", comparators=[], limits={"output_tokens": 9}, schedule={"episode_seeds": [95101]}) == 0
    assert misses(schedule={"decisions": 3}) == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"link": {"speed_kmh": 30}},
        {"schedule": {"episode_seeds": [3]}},
        {"contexts": {"hidden": {"path_gain_std_db": 1}}},
        {"actions": {"power_budgets": [0.8, 1.4, 2.0]}},
        {"engine_changes": {"device": "cuda"}},
        {"engine_changes": {"link_code_sha256": "edited"}},
        {"engine_changes": {"versions": {"sionna": "9"}}},
    ],
)
def test_whatever_changes_an_outcome_changes_the_key(misses, changes):
    assert misses(**changes) == 2


def test_another_core_count_hits_and_the_evidence_names_the_one_that_simulated(tmp_path):
    cache, contract, here = Cache(Location.of(tmp_path)), small_contract(), describe_engine("cpu")
    first, second = plan_slots(contract)
    for slot, table in tables_of(contract, first):
        SlotCache(cache, contract, here).put(slot, table)
    larger = here.replace(processor=f"{here.kind_of_processor}, 512 cores")
    slots = SlotCache(cache, contract, larger)
    assert (slots.missing(first), slots.engine_of(first), slots.engine_of(second)) == ([], here, larger)
    assert slots.engine_of([*first, *second]).is_mixed
