"""What a ticket's messages say, as data. The messages are written from this alone, and `informed` is given it."""

from pydantic import Field

from ranpilot.drivetest.change_rows import Setting
from ranpilot.records import Record
from ranpilot.twin.records import Crowd


class LoggedChange(Record):
    """An entry of the change log. It took effect before that date's counters."""

    date: str
    cell: str
    parameter: Setting
    before: float
    after: float


class SiteWork(Record):
    """A crew was on a site's tower."""

    date: str
    site: str


class Restrictions(Record):
    """What the operations desk forbids. Code does not enforce it, but a ticket that breaks it gains nothing."""

    frozen_site: str | None = None
    power_capped_site: str | None = None
    tower_visits: bool = True


class Meaning(Record):
    """A complaint or a request, with its change log, site notes and restrictions."""

    complaint_near: str | None = None
    site_off: str | None = None
    crowd: Crowd | None = None
    log: list[LoggedChange] = Field(default_factory=list)
    works: list[SiteWork] = Field(default_factory=list)
    restrictions: Restrictions = Restrictions()


class Message(Record):
    """One message of a ticket."""

    sender: str
    text: str
