"""Arrays in, Plotly figure out. Pages, reports and notebooks share these."""
