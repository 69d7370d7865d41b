"""Campaigns on any world: a contract, paired episodes, evidence that anyone can check, and its analysis."""
