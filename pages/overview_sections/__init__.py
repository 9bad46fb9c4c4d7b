"""The sections of the Verdict page."""
