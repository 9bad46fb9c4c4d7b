"""Training a model to decompose, for users who have none: `saved train`."""
