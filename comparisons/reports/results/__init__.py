"""The plain results of the lower layers, with the means to show themselves."""
