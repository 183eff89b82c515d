"""The same mixtures, written independently in PyMC."""
