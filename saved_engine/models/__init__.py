"""Every supported model is converted to a `Network`, which can be gated and cut."""
