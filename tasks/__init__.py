"""Thin Prefect tasks over the library, and the servers and clusters that they run on."""
