"""The short titles of the link's metrics."""

from ranpilot.campaign.objective import Measure

LABELS = {
    "power_budget": "power",
    "charged_power": "charged power",
    "predicted_bler": "pred. BLER",
    "estimated_bler": "est. BLER",
    "expected_goodput_bps_hz": "goodput",
    "p5_goodput_bps_hz": "5% goodput",
    "mean_capacity_bps_hz": "capacity",
}


def label(measure: Measure) -> str:
    """Return a measure's title. A mean is not marked as one."""
    return (
        LABELS[measure.metric] if measure.aggregation == "mean" else f"{measure.aggregation} {LABELS[measure.metric]}"
    )
