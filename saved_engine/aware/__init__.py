"""Decomposition-aware training. `options` needs no torch."""
