"""Looking inside a run: why an input flips, what a unit does, and where inputs lie."""
