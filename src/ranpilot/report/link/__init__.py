"""What the report of a campaign on the link has beyond that of any campaign."""
