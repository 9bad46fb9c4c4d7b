"""Runs side by side, and the study of the paper's three questions."""
