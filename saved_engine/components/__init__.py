"""Putting a run's components to work: export, reuse, repair and verification."""
