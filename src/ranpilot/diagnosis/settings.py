"""Every threshold of the diagnosis and every limit on a change."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ranpilot.twin.limits import Limits

Profile = Literal["field", "telelogs"]
PROFILES: dict[str, dict[str, object]] = {
    "field": {},
    # That benchmark's definitions of its labels. They are not engineering rules.
    "telelogs": {"geometry_suffices": True, "high_speed_kmh": 40.0, "assumed_nr_bandwidth_mhz": 100.0},
}


class DiagnosisSettings(Limits):
    profile: Profile = "field"
    """A set of defaults for the settings below."""

    threshold_mbps: float | None = Field(default=None, gt=0)
    """Throughput under this is poor. It replaces both the targets and the drop from the drive's own level."""
    lte_target_mbps: float = Field(default=5, ge=0)
    """The target for 20 MHz of LTE. A narrower carrier's is in proportion."""
    nr_target_mbps: float = Field(default=50, ge=0)
    """The target for 100 MHz of NR. A narrower carrier's is in proportion."""
    lte_uplink_target_mbps: float = Field(default=1, ge=0)
    nr_uplink_target_mbps: float = Field(default=5, ge=0)
    """The uplink targets, for the same bandwidths."""
    assumed_nr_bandwidth_mhz: float = Field(default=40, gt=0)
    """This is used if neither the log nor the cell table gives a bandwidth. LTE is taken to have 20 MHz."""
    poor_fraction: float = Field(default=0.6, gt=0, lt=1)
    """Throughput under this share of a steady drive's healthy level is poor.

    A drive that swings has to fall further.
    """
    min_poor_samples: int | None = Field(default=None, ge=1)
    """The fewest samples that make a problem.

    The default is 4, or 2 for download tests. In a log of under 60 samples it is 2, or 1 if a threshold is given.
    """
    merge_gap_samples: int = Field(default=2, ge=0, le=1000)
    """Up to this many healthy samples in a row do not end a problem."""
    fading_s: float = Field(default=10, gt=0)
    """On a drive that swings, a median over this time is judged, and no problem is shorter."""
    dead_mbps: float = Field(default=0.2, ge=0)
    dead_s: float = Field(default=30, gt=0)
    """A connection that stays under `dead_mbps` for this long on a usable signal is dead."""
    rsrq_target_db: float = Field(default=-17, ge=-43, le=0)
    """The target for RSRQ, which is used only in a log that has no SINR."""

    geometry_suffices: bool = False
    """Whether distance, tilt, speed and PCI are causes by definition, with no sign that the signal suffered."""
    weak_rsrp_dbm: float = Field(default=-100, ge=-140, le=-44)
    good_sinr_db: float = Field(default=5, ge=-20, le=40)
    good_rsrq_db: float = Field(default=-14, ge=-43, le=0)
    """Under these three, a signal may explain poor throughput."""
    overshoot_m: float = Field(default=1000, gt=0)
    high_speed_kmh: float = Field(default=120, gt=0)
    congestion_rbs: float = Field(default=160, gt=0)
    """Fewer resource blocks than this, out of the 273 in 100 MHz of NR, show congestion.

    Other carriers are in proportion.
    """
    high_load_pct: float = Field(default=70, gt=0, le=100)
    stale_traffic_h: float = Field(default=3, gt=0)
    cce_fail_rate: float = Field(default=0.35, gt=0, lt=1)
    cce_success_pct: float = Field(default=70, gt=0, le=100)
    high_bler_pct: float = Field(default=20, gt=0, le=100)
    """Link adaptation aims at a BLER of 10%, so this much shows that it is failing."""
    ul_interference_dbm: float = Field(default=-105, ge=-140, le=-44)
    """The interference on one resource block above which a cell's uplink is disturbed."""
    low_grant_fraction: float = Field(default=0.6, gt=0, lt=1)
    """Grants are few if they are under this share of those in the drive's healthy samples."""
    overlap_db: float = Field(default=4, ge=0, le=30)
    """How near the serving cell's level another site's cell must be to overlap."""
    close_db: float = Field(default=6, ge=0, le=30)
    """How near the serving cell's level a neighbour must be for a PCI clash, or to be an alternative server."""
    handover_lead_db: float = Field(default=3, ge=0, le=30)
    """A neighbour that leads by more than this for three samples should have been handed to."""
    ping_pong_s: float = Field(default=10, gt=0)
    beam_edge_deg: float = Field(default=2, ge=0, le=45)
    """How far above the main beam the road must lie."""
    default_beamwidth_deg: float = Field(default=6, gt=0, le=90)
    same_road_m: float = Field(default=50, gt=0)
    """Samples this close are on the same road.

    It matches a repeat drive with an earlier one, and sets the size of a bad spot.
    """
    bin_m: float = Field(default=20, ge=1)
    """The side of the squares over which KPIs are counted, so that a red light weighs no more than a street."""
    accepted_pct: float = Field(default=95, ge=0, le=100)
    """The share of squares that must meet each target."""
    handover_success_pct: float = Field(default=98, ge=0, le=100)
    access_success_pct: float = Field(default=98, ge=0, le=100)
    street_map: bool = False
    """Draw streets under the maps. The page then tells the tile server where the drive was."""
    tile_url: str = Field(default="https://tile.openstreetmap.org/{Z}/{X}/{Y}.png", pattern=r"^https?://[\w.:-]+/\S*$")

    @model_validator(mode="before")
    @classmethod
    def _with_the_profiles_defaults(cls, data: Any) -> Any:
        return PROFILES.get(str(data.get("profile")), {}) | data if isinstance(data, dict) else data
