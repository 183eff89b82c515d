"""A model is mixing, a family and an optional prior."""
