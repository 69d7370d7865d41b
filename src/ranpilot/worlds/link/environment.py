"""The link on training seeds, for Gymnasium."""

from collections.abc import Sequence

from ranpilot.link.engine import describe_engine
from ranpilot.storage.cache import Cache
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.jobs import plan_jobs
from ranpilot.worlds.link.landscape import Landscape
from ranpilot.worlds.link.references import priced
from ranpilot.worlds.link.slot_cache import SlotCache
from ranpilot.worlds.link.slots import plan_slots
from ranpilot.worlds.link.world import LinkWorld


def training_world(contract: LinkContract, seeds: Sequence[int], cache: Cache) -> tuple[LinkWorld, float]:
    """Return the link on other seeds, and the Lagrange multiplier of its constraint there.

    Slots that are not in the cache are simulated in this process.
    """
    training, engine = contract.for_training(list(seeds)), describe_engine()
    episodes, stored = plan_slots(training), SlotCache(cache, training, engine)
    for job in plan_jobs(training, stored.missing(slot for slots in episodes for slot in slots), engine.device, 1):
        for slot, table in zip(job.slots, job.run(), strict=True):
            stored.put(slot, table)
    tables = [list(map(stored.get, slots)) for slots in episodes]
    found = priced(training.objective, Landscape.of(training, tables), training.objective.constraint.threshold)
    return LinkWorld(training, episodes, lambda slot: tables[slot.episode][slot.decision]), found[0] if found else 1.0
