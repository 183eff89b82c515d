"""Simulation studies of EM against Bayes, and one data set under several priors."""
