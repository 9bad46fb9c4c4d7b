"""The sections of the Boundary page."""
