"""Letting kept weights make up for cut units: Optimal Brain Surgeon, for units and for each class.

consumers    the layers that read units            calibration  one pass, which gathers statistics
surgeon      choosing units by their price         refit        least squares for the kept weights
tuning       choosing the damping and the blend
"""
