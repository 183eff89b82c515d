"""The steps that every family shares: rows are allocated to components, and the weights are drawn."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayes.arrays import Array
from bayes.gibbs.kernel import kernel

_LEAST_LOG = -600.0  # the logarithm of a smaller gamma variate would not survive PyMC's exponential
_NO_CHANCE = -64.0  # log-odds that no count of rows makes up for
_ONE_BY_ONE = 8  # so few observations of a row are quicker to allocate singly than by binomials


class Mixing(NamedTuple):
    counts: Array
    log_held: Array
    """(K,): the logarithm of each held weight, and for the others that of the mass which they share."""
    free: Array
    """The components whose weights are free. Their coordinates lead the state."""
    concentration: Array


@kernel
def log_gamma(shape: float, rng: Generator) -> float:
    """The logarithm of a gamma variate, which for a small shape would itself round to 0."""
    if shape >= 1:
        return math.log(rng.standard_gamma(shape))
    return max(math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape, _LEAST_LOG)


@kernel
def draw_simplex(concentration: Array, coordinates: Array, rng: Generator) -> None:
    """A Dirichlet variate in PyMC's coordinates: the centred logarithms of all proportions but the last."""
    total = log_gamma(concentration[-1], rng)
    for i in range(len(coordinates)):
        coordinates[i] = log_gamma(concentration[i], rng)
        total += coordinates[i]
    for i in range(len(coordinates)):
        coordinates[i] -= total / len(concentration)


@kernel
def log_simplex(coordinates: Array, logs: Array) -> None:
    """The logarithms of the proportions that have these coordinates."""
    logs[-1] = 0.0
    for i in range(len(coordinates)):
        logs[i] = coordinates[i]
        logs[-1] -= coordinates[i]
    top, total = -np.inf, 0.0
    for log in logs:
        top = max(top, log)
    for log in logs:
        total += math.exp(log - top)
    log_total = top + math.log(total)
    for i in range(len(logs)):
        logs[i] -= log_total


@kernel
def start_log_terms(mixing: Mixing, state: Array, log_terms: Array) -> None:
    """Fill each component's line of (K, rows) with its log-weight."""
    log_weights, logs = mixing.log_held.copy(), np.empty(len(mixing.free))
    log_simplex(state[: len(logs) - 1], logs)
    for i, c in enumerate(mixing.free):
        log_weights[c] += logs[i]
    for c in range(len(log_terms)):
        for row in range(log_terms.shape[1]):
            log_terms[c, row] = log_weights[c]


@kernel
def draw_weights(mixing: Mixing, allocated: Array, state: Array, rng: Generator) -> None:
    concentration = mixing.concentration.copy()
    for i, c in enumerate(mixing.free):
        size = 0.0
        for row in range(allocated.shape[1]):
            size += allocated[c, row]
        concentration[i] += size
    draw_simplex(concentration, state[: len(concentration) - 1], rng)


@kernel
def allocate(log_terms: Array, counts: Array, allocated: Array, rng: Generator) -> None:
    """Draw how many of each row's observations each component gets, (K, rows). This uses up `log_terms`."""
    k, rows = log_terms.shape
    tails = _odds_of_this_or_later(log_terms)
    for c in range(k):
        for row in range(rows):
            allocated[c, row] = 0.0
    for row in range(rows):
        left = int(counts[row])
        if left <= _ONE_BY_ONE:
            for _ in range(left):
                height, chosen = rng.random() * tails[0, row], 0
                for c in range(1, k):
                    chosen += height < tails[c, row]
                allocated[chosen, row] += 1.0
            continue
        for c in range(k - 1):
            later = rng.binomial(left, tails[c + 1, row] / tails[c, row])
            allocated[c, row], left = left - later, later
        allocated[k - 1, row] = left


@kernel
def _odds_of_this_or_later(log_terms: Array) -> Array:
    """In place. The loops run along the rows, so that they are vectorised."""
    k, rows = log_terms.shape
    top = log_terms[0].copy()
    for c in range(1, k):
        for row in range(rows):
            top[row] = log_terms[c, row] if log_terms[c, row] > top[row] else top[row]
    for c in range(k):
        line = log_terms[c]
        for row in range(rows):
            line[row] = _odds(line[row] - top[row])
    for c in range(k - 2, -1, -1):
        line, later = log_terms[c], log_terms[c + 1]
        for row in range(rows):
            line[row] += later[row]
    return log_terms


@kernel
def _odds(log_odds: float) -> float:
    """exp(x) for x <= 0, to 1e-11, as the 256th power of a Padé approximant. libm's is not vectorised."""
    x = (log_odds if log_odds > _NO_CHANCE else _NO_CHANCE) / 256
    even = 12 + x * x
    power = (even + 6 * x) / (even - 6 * x)
    for _ in range(8):
        power *= power
    return power
