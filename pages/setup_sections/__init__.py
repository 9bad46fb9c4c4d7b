"""Sections of the set-up page."""
