"""Pure functions of a stored run, for pages and reports. Nothing here needs torch."""
