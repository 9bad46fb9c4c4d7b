"""A run as one offline HTML file, and its tables as CSV. Nothing here needs torch."""
