"""Finding inputs near the decision boundary."""
