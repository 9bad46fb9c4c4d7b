"""Who may use the dashboard, and what visitors get."""
