"""The slow path: model and data → reference → boundary inputs → masks → evidence."""
