"""The cache of simulated slots."""

from collections.abc import Iterable

from ranpilot.errors import StorageError
from ranpilot.link.engine import Engine
from ranpilot.link.outcomes import OutcomeTable
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.policies import plugin_digests
from ranpilot.worlds.link.slots import Slot


class SlotCache:
    """Holds one entry for each slot. The model, the arms and the number of cores are not part of its key."""

    def __init__(self, cache: Cache, contract: LinkContract, engine: Engine) -> None:
        self._cache, self._link, self._engine = cache, contract.link, engine
        machine = engine.replace(processor=engine.kind_of_processor)
        calibrated = contract.uses_decoder and contract.link.plain()
        self._shared = digest([contract.actions.plain(), plugin_digests(contract.actions), machine.plain(), calibrated])

    def _key(self, slot: Slot) -> str:
        return digest([self._shared, slot.link(self._link).plain(), slot.seeds.plain(), slot.hidden.plain()])

    def missing(self, slots: Iterable[Slot]) -> list[Slot]:
        """Return those of the slots that are not in the cache."""
        by_key = {self._key(slot): slot for slot in slots}
        return [slot for key, slot in by_key.items() if self._cache.get(key) is None]

    def engine_of(self, slots: Iterable[Slot]) -> Engine:
        """Return the engine, with the processors that simulated these slots or that will."""
        entries = (self._cache.get(self._key(slot)) for slot in slots)
        return self._engine.on(entry["processor"] if entry else self._engine.processor for entry in entries)

    def put(self, slot: Slot, table: OutcomeTable) -> None:
        self._cache.put(self._key(slot), {"processor": self._engine.processor, "table": table.plain()})

    def get(self, slot: Slot) -> OutcomeTable:
        entry = self._cache.get(self._key(slot))
        if entry is None:
            raise StorageError(f"the cache {self._cache.root} lost an entry during the run; run it again")
        return OutcomeTable.model_validate(entry["table"])
