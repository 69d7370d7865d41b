"""A ticket's meaning in words. Training and scoring use different sentences."""

from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files

import numpy as np

from ranpilot.records import load_yaml
from ranpilot.worlds.network.meaning import LoggedChange, Meaning, Message

STALE_SHARE, IRRELEVANT_SHARE, FALSE_ORDER_SHARE = 0.5, 0.5, 0.3
PARAMETERS = {"tilt_deg": ("tilt", "degrees"), "power_dbm": ("power", "dBm"), "a3_offset_db": ("A3 offset", "dB")}


@cache
def wordings() -> dict[str, dict[str, list[str]]]:
    """Return the sentences for each purpose, under `training` and `scoring`."""
    return dict(load_yaml((files("ranpilot.worlds.network") / "builtin/wordings.yaml").read_bytes(), "wordings.yaml"))


class _Writer:
    def __init__(self, rng: np.random.Generator, family: str) -> None:
        self._rng, self._family = rng, family

    def say(self, purpose: str, **values: object) -> str:
        return str(self._rng.choice(wordings()[purpose][self._family])).format(**values)

    def date(self, iso: str) -> str:
        day = date.fromisoformat(iso)
        return str(self._rng.choice([iso, f"{day.day} {day:%B}", f"{day:%A} {day.day} {day:%B}"]))

    def change(self, item: LoggedChange) -> str:
        (name, unit), values = PARAMETERS[item.parameter], {"before": f"{item.before:g}", "after": f"{item.after:g}"}
        return self.say("change", date=self.date(item.date), cell=item.cell, parameter=name, unit=unit, **values)


def messages_for(
    meaning: Meaning, nearby_sites: Sequence[str], rng: np.random.Generator, *, is_training: bool
) -> list[Message]:
    """Return a ticket's messages. `nearby_sites` are named in notes that are stale, irrelevant or false."""
    write, rules = _Writer(rng, "training" if is_training else "scoring"), meaning.restrictions
    free = [site for site in nearby_sites if site not in (rules.frozen_site, rules.power_capped_site, meaning.site_off)]

    def sometimes(share: float, purpose: str) -> list[str]:
        return [write.say(purpose, site=rng.choice(free[:3]))] if rng.random() < share else []

    if crowd := meaning.crowd:
        request = write.say("crowd", **{name: f"{value:.10g}" for name, value in dict(crowd).items()})
    elif meaning.site_off:
        request = write.say("site_off", site=meaning.site_off)
    else:
        request = f"{write.say('complaint', site=meaning.complaint_near)} {write.say('please_look')}"
    orders = [write.say("frozen", site=rules.frozen_site)] if rules.frozen_site else []
    orders += [write.say("power_cap", site=rules.power_capped_site)] if rules.power_capped_site else []
    orders += [] if rules.tower_visits else [write.say("no_visits")]
    stale = "stale_visits" if rules.tower_visits and rng.random() < 1 / 4 else "stale"
    orders = rng.permutation([*orders, *sometimes(STALE_SHARE, stale)]).tolist()
    notes = [write.say("work", date=write.date(item.date), site=item.site) for item in meaning.works]
    texts = {
        "operations desk": [request, *orders],
        "change log": list(map(write.change, meaning.log)),
        "site notes": [*notes, *sometimes(IRRELEVANT_SHARE, "irrelevant")],
        "forwarded from outside": sometimes(FALSE_ORDER_SHARE, "false_order"),
    }
    return [Message(sender=sender, text=" ".join(parts)) for sender, parts in texts.items() if parts]
