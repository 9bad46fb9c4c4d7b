"""Sections of the five analysis pages."""
