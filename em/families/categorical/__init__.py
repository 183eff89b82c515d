"""The categorical family: latent classes."""
