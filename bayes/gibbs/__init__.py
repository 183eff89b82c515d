"""Gibbs sampling through the allocations (Diebolt and Robert 1994), for the families with conjugate priors.

A kernel reads and writes a *state*: all of PyMC's unconstrained variables in a row, the held ones too.
"""
