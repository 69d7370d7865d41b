# A first campaign: six arms meet the same four channels, which makes 24 runs.
# Check an edited copy with: ranpilot campaign validate contract.yaml
format_version: 3
name: tutorial

# The radio link. Each key ends in its unit; docs/link.md lists them all.
link:
  tdl_model: C
  delay_spread_s: 1.0e-6
  carrier_frequency_hz: 3.5e+9
  subcarrier_spacing_hz: 15000
  speed_kmh: 120
  fft_size: 128
  trajectories: 512
  allocation_states: 24
  noise_variance: 0.2
  csi_history_length: 4
  csi_age_symbols: 5
  csi_estimation_snr_db: 20

# Only arms that meet the constraint are ranked.
objective:
  direction: minimize
  aggregation: mean
  metric: power_budget
  constraint: {aggregation: mean, metric: predicted_bler, operator: "<=", threshold: 0.25}
  tie_break: {direction: maximize, aggregation: mean, metric: expected_goodput_bps_hz}

# A supervisor picks one policy and one budget, and nothing else.
actions:
  policies: [fixed, observed_csi_water_filling, robust_csi_water_filling, causal_ar_water_filling]
  power_budgets: [0.4, 0.6, 0.8, 1.0, 1.4]

observation:
  history_window: 1  # earlier runs of the episode that a supervisor sees

limits:
  decision_timeout_s: 30
  model_calls: 1
  tool_calls: 1
  output_tokens: 160
  temperature: 0
  # Beside those, for a model that thinks and cannot be told not to.
  reasoning_tokens: 8192
  reasoning_timeout_s: 300

# Applied whenever the model fails, and counted in its result.
fallback: {policy: fixed, power_budget: 1.4}

schedule:
  episode_seeds: [95101, 95201]
  decisions: 2  # runs in each episode

# The model's arm is called `agent`. These arms meet the same channels.
comparators:
  - {name: static_fixed, supervisor: static, params: {policy: fixed, power_budget: 0.8}}
  - {name: static_observed_csi, supervisor: static, params: {policy: observed_csi_water_filling, power_budget: 0.8}}
  - {name: static_robust_csi, supervisor: static, params: {policy: robust_csi_water_filling, power_budget: 0.8}}
  - {name: static_causal_ar, supervisor: static, params: {policy: causal_ar_water_filling, power_budget: 0.8}}
  - name: rule
    supervisor: rule
    params:
      bler_threshold: 0.20
      cautious: {policy: robust_csi_water_filling, power_budget: 1.4}  # with no history, or above the threshold
      otherwise: {policy: causal_ar_water_filling, power_budget: 0.8}
