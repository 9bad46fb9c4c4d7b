"""Two labs on related theory, independent of the decomposition."""
