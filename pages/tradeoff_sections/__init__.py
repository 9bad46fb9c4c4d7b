"""The sections of the Trade-off page."""
