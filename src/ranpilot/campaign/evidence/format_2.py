"""Evidence format 2, as released in 0.2.0. Never change what it holds.

It has every field of format 1, and the fields below. See `format_1.py` for how records are named.
"""

from typing import Any

from ranpilot.campaign.evidence import format_1

_INTERVALS = "objective_interval constraint_interval"
_ADDED = {
    # contract.json
    "LinkContract": "advisor",
    "LinkSettings": "bits_per_symbol decoder_iterations",
    "Contexts": "notices",
    "NoticeSettings": "event_share sites sectors bands procedures wordings training_wordings",
    "Wordings": "loss gain ratio procedure cancel postpone correct instruction where run span after",
    "DecisionLimits": "reasoning_tokens reasoning_timeout_s",
    # provider.json
    "ProviderRecord": "form concurrency carried_over",
    "ModelSettings": "call thinks concurrency max_wait_s seed",
    "Form": (
        "call plain_schema constrain_text token_limit_field send_temperature seed forbid_parallel_calls "
        "thinking_switch reasoning_tokens reasoning_timeout_s"
    ),
    # events.jsonl
    "Observation": "notices advice",
    "Feedback": "estimated_bler",
    "Notice": "id issued_before_run text",
    "Advice": "advisor proposal if_gain_changes_by_db",
    "Attempt": "request",
    "Request": "messages max_output_tokens tool answer_schema temperature turn form",
    "Message": "original call_id",
    "Reply": "reasoning reasoning_tokens served_model",
    "ToolCall": "id",
    "Cost": "waited_s refusals",
    # outcomes/, runs/ and decoded.json
    "Metrics": "estimated_bler",
    "Slot": "notices announced_shift_db notice_kind",
    "OutcomeTable": "calibration",
    "Calibration": "midpoint_bits slope",
    "DecodedRuns": "slots",
    "Decoded": "action errors codewords",
    # summary.json
    "LinkArmSummary": (
        f"{_INTERVALS} main_failure reasoning_tokens is_reference matched_regret matched_regret_interval gap_closed "
        "gap_closed_interval mean_estimated_bler measured_bler measured_bler_interval"
    ),
    "ConstantReference": _INTERVALS,
    "LinkDifference": "objective_difference constraint_difference",
}
FIELDS = {name: f"{format_1.FIELDS.get(name, '')} {_ADDED.get(name, '')}" for name in format_1.FIELDS | _ADDED}
CONSTANTS: dict[str, dict[str, Any]] = {"LinkContract": {"format_version": 2}, "LinkSummary": {"format_version": 2}}

CSV_COLUMNS = (
    *("run_id", "arm", "episode", "decision", "noise_variance", "speed_kmh", "path_gain_db", "policy", "power_budget"),
    *("predicted_bler", "expected_goodput_bps_hz", "p5_goodput_bps_hz", "mean_capacity_bps_hz", "estimated_bler"),
    *("notice_kind", "announced_shift_db", "fell_back", "status", "failure_class", "latency_s", "prompt_tokens"),
    *("completion_tokens", "reasoning_tokens"),
)
"""The columns of `runs.csv`. A campaign has those of them that its contract gives a value."""
