"""Maximum-likelihood mixtures by hand-written EM."""
