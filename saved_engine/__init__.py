"""SAVED: split a classifier into one sub-network per class and check its decision boundary."""
