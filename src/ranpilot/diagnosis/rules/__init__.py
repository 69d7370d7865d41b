"""One rule for each cause. To add a cause, write a function of a `Stretch` and list it in `RULES`."""

from collections.abc import Callable
from dataclasses import dataclass

from ranpilot.diagnosis.findings import UNEXPLAINED, Finding
from ranpilot.diagnosis.rules import capacity, coverage, mobility, quality
from ranpilot.diagnosis.stretch import Stretch


@dataclass(frozen=True)
class CauseRule:
    """How one cause is recognised."""

    find: Callable[[Stretch], Finding | None]
    """Returns a finding, or None if the cause is ruled out.

    It may raise NotAssessableError. Its name is the cause's.
    """
    title: str
    """The cause in an engineer's words."""
    needs_throughput: bool = False

    @property
    def cause(self) -> str:
        return self.find.__name__


RULES = (
    CauseRule(capacity.dead_connection, "Dead data connection", needs_throughput=True),
    CauseRule(capacity.outage, "Outage"),
    CauseRule(capacity.pdcch, "PDCCH blocking", needs_throughput=True),
    CauseRule(capacity.server, "Server or transport", needs_throughput=True),
    CauseRule(capacity.congestion, "Congestion", needs_throughput=True),
    CauseRule(mobility.nr_leg_lost, "NR leg lost", needs_throughput=True),
    CauseRule(mobility.early_interfreq_handover, "Early inter-frequency handover", needs_throughput=True),
    CauseRule(mobility.missing_neighbor, "Missing neighbour"),
    CauseRule(mobility.late_handover, "Late handover"),
    CauseRule(mobility.ping_pong, "Ping-pong handovers"),
    CauseRule(mobility.better_neighbor, "Better neighbour"),
    CauseRule(mobility.high_speed, "High speed"),
    CauseRule(coverage.weak_coverage, "Weak coverage"),
    CauseRule(coverage.excess_downtilt, "Too much downtilt"),
    CauseRule(coverage.overshoot, "Overshooting cell"),
    CauseRule(quality.overlap, "Overlapping coverage"),
    CauseRule(quality.pci_mod3, "PCI clash, modulo 3"),
    CauseRule(quality.pci_mod30, "PCI clash, modulo 30"),
    CauseRule(quality.interference, "Interference"),
    CauseRule(quality.uplink_interference, "Uplink interference", needs_throughput=True),
    CauseRule(quality.high_bler, "High BLER", needs_throughput=True),
    CauseRule(quality.low_rank, "Fewer MIMO layers", needs_throughput=True),
)
TITLES = {rule.cause: rule.title for rule in RULES} | {UNEXPLAINED: "Unexplained"}
