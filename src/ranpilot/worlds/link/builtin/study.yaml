# A study that can tell supervisors apart: conditions change from run to run, so the best action does too.
# Check an edited copy with: ranpilot campaign validate contract.yaml
format_version: 3
name: study

# The tutorial's link with fewer trajectories a run. docs/link.md lists every setting.
link:
  trajectories: 128

contexts:
  # Drawn for each run and shown to the supervisor beforehand.
  public:
    noise_variance: [0.04, 0.06, 0.09, 0.13, 0.2]
    speed_kmh: [3, 30, 120, 250]
  # Never shown. The gain drifts over an episode, so the last run hints at the next.
  hidden:
    path_gain_std_db: 2
    path_gain_correlation: 0.9

objective:
  direction: minimize
  aggregation: mean
  metric: power_budget
  constraint: {aggregation: mean, metric: predicted_bler, operator: "<=", threshold: 0.25}
  tie_break: {direction: maximize, aggregation: mean, metric: expected_goodput_bps_hz}

actions:
  policies:
    - fixed
    - observed_csi_water_filling
    - robust_csi_water_filling
    - causal_ar_water_filling
    - wiener_water_filling
  power_budgets: [0.4, 0.6, 0.8, 1.0, 1.4]

observation:
  history_window: 7  # every earlier run of the episode

limits:
  decision_timeout_s: 30
  model_calls: 1
  tool_calls: 1
  output_tokens: 160
  temperature: 0
  # Beside those, for a model that thinks and cannot be told not to.
  reasoning_tokens: 8192
  reasoning_timeout_s: 300

fallback: {policy: fixed, power_budget: 1.4}

schedule:
  episode_seeds: {first: 96001, count: 32}
  decisions: 8

comparators:
  - {name: best_constant, supervisor: best_constant}
  # Tuned on other seeds than the schedule's; docs/benchmarks.md says how.
  - name: outer_loop
    supervisor: outer_loop
    params: {policy: wiener_water_filling, snr_db: 7.8, target_bler: 0.23, step_db: 0.5}
  - name: lightgbm
    supervisor: lightgbm
    params: {training_seeds: {first: 700001, count: 32}, margin: 0.02, tracking: 0.17}
