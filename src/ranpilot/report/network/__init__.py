"""The report of a campaign on tickets."""
