"""Sweeps for the families whose log-density is a sum of tallies times the parameters' logarithms.

With probabilities, the tallies count each level: log-density = Σ tally × log p, and the prior is a Dirichlet. With a
rate, they are events and exposure: log-density = events × log rate - exposure × rate, and the prior is a gamma.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayes.arrays import Array
from bayes.gibbs.kernel import kernel
from bayes.gibbs.mixing import Mixing, allocate, draw_simplex, draw_weights, log_gamma, log_simplex, start_log_terms

RATE, LOGIT, SIMPLEX = range(3)
"""What a coordinate is: a rate's logarithm, a probability's logit, or one of a simplex."""


class Tallies(NamedTuple):
    kind: int
    rows: Array
    """(tallies, rows)."""
    prior: Array
    """(K, tallies): the prior's settings, which count as further tallies."""
    held: Array
    """(K, tallies): what multiplies each tally in the log-density, where the parameter is held."""
    free: Array
    """For each free parameter of each component: the component, its first tally, its number of them, and its place."""


@kernel
def sweep_tallies(tallies: Tallies, mixing: Mixing, state: Array, sweeps: int, draws: Array, rng: Generator) -> None:
    """Fill `draws` with the state after each `sweeps` sweeps."""
    shape = len(tallies.prior), len(mixing.counts)
    log_terms, allocated = np.empty(shape), np.empty(shape)
    for draw in range(len(draws)):
        for _ in range(sweeps):
            start_log_terms(mixing, state, log_terms)
            _add_log_densities(tallies, state, log_terms)
            allocate(log_terms, mixing.counts, allocated, rng)
            draw_weights(mixing, allocated, state, rng)
            _draw_parameters(tallies, allocated, state, rng)
        for place in range(len(state)):
            draws[draw, place] = state[place]


@kernel
def _add_log_densities(tallies: Tallies, state: Array, log_terms: Array) -> None:
    factors = tallies.held.copy()
    for line in tallies.free:
        c, first, n, place = line[0], line[1], line[2], line[3]
        if tallies.kind == RATE:
            factors[c, first], factors[c, first + 1] = state[place], -math.exp(state[place])
        elif tallies.kind == LOGIT:
            log_simplex(np.full(1, state[place] / 2), factors[c, first : first + n])
        else:
            log_simplex(state[place : place + n - 1], factors[c, first : first + n])
    for c in range(len(factors)):
        for j in range(len(tallies.rows)):
            factor, tally, line = factors[c, j], tallies.rows[j], log_terms[c]
            for row in range(len(tally)):
                line[row] += factor * tally[row]


@kernel
def _draw_parameters(tallies: Tallies, allocated: Array, state: Array, rng: Generator) -> None:
    totals = tallies.prior.copy()
    for line in tallies.free:
        c, first, n, place = line[0], line[1], line[2], line[3]
        for j in range(first, first + n):
            total = 0.0
            for row in range(allocated.shape[1]):
                total += allocated[c, row] * tallies.rows[j, row]
            totals[c, j] += total
        if tallies.kind == RATE:
            state[place] = log_gamma(totals[c, first], rng) - math.log(totals[c, first + 1])
        elif tallies.kind == LOGIT:
            state[place] = log_gamma(totals[c, first], rng) - log_gamma(totals[c, first + 1], rng)
        else:
            draw_simplex(totals[c, first : first + n], state[place : place + n - 1], rng)
