"""Choosing the units that each class keeps."""
