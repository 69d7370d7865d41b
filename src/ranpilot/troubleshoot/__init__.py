"""Track A scenarios: choosing the options that fix a drive test's drop in throughput."""
