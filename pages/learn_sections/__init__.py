"""The steps of /learn."""
