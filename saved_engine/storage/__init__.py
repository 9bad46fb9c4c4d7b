"""Immutable, checksummed folders, and the store that holds them. It knows nothing of runs."""
