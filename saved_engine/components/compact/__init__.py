"""One small network for some of a run's classes and "none of these"."""
