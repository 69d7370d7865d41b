"""Paths on disk or in an object store, atomic writes, digests and caches."""
