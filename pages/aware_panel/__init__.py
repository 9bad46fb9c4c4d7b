"""Decomposition-aware training from a page: start it, watch it, and see before and after."""
