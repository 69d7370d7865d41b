"""Evidence format 1, as released in 0.1.0. Never change what it holds.

Its hashes cover exactly these fields of each record, whatever today's classes have gained since. Records are named by
their class. Should a class or a field be renamed, follow it here, and leave the stored names as they are.
"""

from typing import Any

_STEP = "arm episode decision kind"
_PERFORMANCE = (
    "mean_power_budget mean_predicted_bler mean_goodput_bps_hz objective_value constraint_value tie_break_value "
    "feasible feasibility_in_doubt regret power_interval bler_interval"
)
FIELDS = {
    # contract.json
    "LinkContract": "name link contexts objective actions observation limits fallback schedule comparators",
    "LinkSettings": (
        "carrier_frequency_hz subcarrier_spacing_hz speed_kmh fft_size noise_variance csi_history_length "
        "csi_age_symbols csi_estimation_snr_db allocation_states blocklength rate_bps_hz csi_gain_shrinkage "
        "csi_prediction_gain_confidence wiener_modes tdl_model delay_spread_s trajectories ofdm_symbols"
    ),
    "Contexts": "public hidden",
    "PublicContexts": "noise_variance speed_kmh",
    "HiddenContexts": "path_gain_std_db path_gain_correlation",
    "LinkObjective": "metric aggregation direction constraint tie_break",
    "Constraint": "metric aggregation operator threshold",
    "Goal": "metric aggregation direction",
    "Actions": "policies power_budgets custom_policies",
    "Action": "policy power_budget",
    "ObservationSettings": "history_window",
    "DecisionLimits": "decision_timeout_s model_calls tool_calls output_tokens temperature",
    "Schedule": "episode_seeds decisions",
    "Comparator": "name supervisor params",
    # provider.json and engine.json
    "ProviderRecord": "settings identity",
    "ModelSettings": (
        "provider model base_url model_revision device api_key_env token_limit_field send_temperature "
        "thinking_switch check_model context_tokens"
    ),
    "ModelIdentity": "provider model revision",
    "Engine": "name device processor versions link_code_sha256",
    # events.jsonl
    "Started": "kind format_version files",
    "LinkDecision": (
        f"{_STEP} observation request_sha256 attempt reply_sha256 requested_action fell_back effective_action"
    ),
    "LinkRun": f"{_STEP} run_id action metrics observed_csi record_sha256",
    "Finished": "kind summary_sha256",
    "Observation": "timestamp episode decision available_after_run next_run history observed_csi",
    "NextRun": (
        "noise_variance speed_kmh csi_age_symbols csi_history_length csi_estimation_snr_db fft_size allocation_states"
    ),
    "Feedback": "noise_variance speed_kmh action predicted_bler expected_goodput_bps_hz action_valid fell_back",
    "Attempt": "status failure_class detail reply cost",
    "Reply": "text tool_calls calls_in_text truncated prompt_tokens completion_tokens fingerprint",
    "ToolCall": "name arguments",
    "Cost": "latency_s model_calls tool_calls prompt_tokens completion_tokens",
    "Message": "role content",
    "ToolSpec": "name description parameters",
    # outcomes/ and runs/
    "SlotOutcomes": "slot table",
    "Slot": "episode decision seeds public hidden",
    "Seeds": "channel csi",
    "PublicContext": "noise_variance speed_kmh",
    "HiddenContext": "path_gain_db",
    "OutcomeTable": "outcomes observed_csi csi_quality",
    "ActionResult": "action metrics",
    "Metrics": (
        "predicted_bler expected_goodput_bps_hz p5_goodput_bps_hz mean_capacity_bps_hz max_power_error "
        "max_relative_power_error max_negative_power"
    ),
    "CsiSummary": (
        "oldest_symbol_index newest_symbol_index newest_nominal_time_s mean_gain p10_gain p50_gain p90_gain "
        "mean_gain_change"
    ),
    "CsiQuality": "gain_correlation nmse",
    # summary.json and manifest.json
    "LinkSummary": (
        "contract objective episodes runs confidence arms hindsight_optimum best_constant always_failing comparisons"
    ),
    "LinkArmSummary": (
        f"{_PERFORMANCE} name rank runs constraint_violations max_relative_power_error max_negative_power "
        "fallback_rate fallbacks invalid_actions truncated_replies timeouts server_errors failure_classes model_calls "
        "tool_calls prompt_tokens completion_tokens mean_latency_s max_latency_s"
    ),
    "ConstantReference": f"{_PERFORMANCE} action",
    "LinkDifference": "arm against power_difference bler_difference distinguishable",
    "Interval": "mean low high",
    "Manifest": "format_version files",
}
CONSTANTS: dict[str, dict[str, Any]] = {
    "LinkContract": {"format_version": 1},
    "LinkSummary": {"format_version": 1},
    "Message": {"tool_call": None},
}
"""Stored fields that always had the same value, which today's records lack or give another value."""

CSV_COLUMNS = (
    *("run_id", "arm", "episode", "decision", "noise_variance", "speed_kmh", "path_gain_db", "policy", "power_budget"),
    *("predicted_bler", "expected_goodput_bps_hz", "p5_goodput_bps_hz", "mean_capacity_bps_hz", "fell_back", "status"),
    *("failure_class", "latency_s", "prompt_tokens", "completion_tokens"),
)
CUSTOM_POLICY = "A policy supplied by the researcher."
POLICIES = {
    "fixed": "Equal power on every subcarrier; ignores CSI.",
    "observed_csi_water_filling": (
        "Water-filling on the newest observed gains; best when CSI is fresh, harmful when it is stale."
    ),
    "robust_csi_water_filling": "Water-filling on observed gains shrunk towards their mean; tolerates stale CSI.",
    "causal_ar_water_filling": (
        "Water-filling on gains predicted by a first-order autoregression, shrunk towards their mean."
    ),
    "wiener_water_filling": (
        "Water-filling on the gains that a Wiener filter expects at transmission; it adapts to the speed."
    ),
}
"""What its prompts said about each policy. The format stored neither these texts nor the requests."""
