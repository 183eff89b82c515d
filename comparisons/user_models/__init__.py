"""The checks of any EM against a PyMC model that its author wrote."""
