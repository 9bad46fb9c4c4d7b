"""The sections of the log-pool page."""
