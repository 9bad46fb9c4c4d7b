"""Before a run: what was read, what the run will cost, and what fits a budget."""
