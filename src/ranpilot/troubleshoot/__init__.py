"""Track A scenarios: pick the options that mend a drive test's throughput drop."""
