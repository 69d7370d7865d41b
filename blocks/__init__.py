"""Prefect blocks: named connections, with their secrets kept out of flow parameters."""
