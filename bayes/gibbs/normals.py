"""Sweeps for Gaussian components, on standardised columns. The precision is U Uᵀ for U = A / root_scale, by rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayes.arrays import Array
from bayes.gibbs.kernel import kernel
from bayes.gibbs.mixing import Mixing, allocate, draw_weights, log_gamma, start_log_terms
from bayes.gibbs.triangles import draw_normal, root, solve, solve_transposed


class Normals(NamedTuple):
    """Arrays are (K, D) unless they say otherwise. Components that share a variable have the same place for it."""

    x: Array
    """(D, rows). The sweeps write their draws of the blank cells here, so each chain has its own."""
    blank: Array
    """(rows with a blank, D). These are the first rows, and each is one observation."""
    prior_mean: Array
    prior_sd: Array
    df: Array
    """Of each A[i, i]²."""
    root_scale: Array
    means: Array
    """The places of the means in the state."""
    squares: Array
    """Those of log A[i, i]²."""
    below: Array
    """Those of A[i, j], (K, D (D - 1) / 2); (K, 0) if nothing is correlated."""
    free: Array
    """Which places of the state are free."""


@kernel
def sweep_normals(normals: Normals, mixing: Mixing, state: Array, sweeps: int, draws: Array, rng: Generator) -> None:
    """Fill `draws` with the state after each `sweeps` sweeps."""
    (k, d), rows = normals.means.shape, len(mixing.counts)
    log_terms, allocated, work = np.empty((k, rows)), np.empty((k, rows)), np.empty(rows)
    means, factors, precisions = np.empty((k, d)), np.zeros((k, d, d)), np.zeros((k, d, d))
    for draw in range(len(draws)):
        for _ in range(sweeps):
            _read(normals, state, means, factors, precisions)
            start_log_terms(mixing, state, log_terms)
            _add_log_densities(normals, means, factors, log_terms, work)
            _integrate_blanks(normals, means, precisions, log_terms)
            allocate(log_terms, mixing.counts, allocated, rng)
            _draw_blanks(normals, means, precisions, allocated, rng)
            draw_weights(mixing, allocated, state, rng)
            sizes = _draw_means(normals, means, precisions, allocated, state, rng)
            scatters = _scatters(normals, means, allocated)
            if normals.below.size:
                _draw_factors(normals, sizes, scatters, state, rng)
            else:
                _draw_squares(normals, sizes, scatters, state, rng)
        for place in range(len(state)):
            draws[draw, place] = state[place]


@kernel
def _read(normals: Normals, state: Array, means: Array, factors: Array, precisions: Array) -> None:
    k, d = means.shape
    for c in range(k):
        for i in range(d):
            means[c, i] = state[normals.means[c, i]]
            factors[c, i, i] = math.exp(state[normals.squares[c, i]] / 2) / normals.root_scale[c, i]
            first = 0 if normals.below.size else i
            for j in range(first, i):
                factors[c, i, j] = state[normals.below[c, i * (i - 1) // 2 + j]] / normals.root_scale[c, i]
            for j in range(first, i + 1):
                product = 0.0
                for inner in range(first, j + 1):
                    product += factors[c, i, inner] * factors[c, j, inner]
                precisions[c, i, j] = precisions[c, j, i] = product


@kernel
def _add_log_densities(normals: Normals, means: Array, factors: Array, log_terms: Array, white: Array) -> None:
    """Uᵀ(x - mean) is standard normal. Constants are left out."""
    k, d = means.shape
    for c in range(k):
        line = log_terms[c]
        for j in range(d):
            column, mean, factor = normals.x[j], means[c, j], factors[c, j, j]
            for row in range(len(white)):
                white[row] = factor * (column[row] - mean)
            log_factor = math.log(factor)
            for i in range(j + 1, d if normals.below.size else j + 1):
                column, mean, factor = normals.x[i], means[c, i], factors[c, i, j]
                for row in range(len(white)):
                    white[row] += factor * (column[row] - mean)
            for row in range(len(white)):
                line[row] += log_factor - white[row] * white[row] / 2


@kernel
def _given_the_rest(normals: Normals, row: int, mean: Array, precision: Array, block: Array, pull: Array) -> int:
    """The log-density in a move m of the row's n blank cells is pullᵀ m - mᵀ block m / 2. Returns n."""
    blank, n = normals.blank[row], 0
    for i in range(len(mean)):
        if not blank[i]:
            continue
        pull[n], column = 0.0, 0
        for j in range(len(mean)):
            pull[n] -= precision[i, j] * (normals.x[j, row] - mean[j])
            if blank[j]:
                block[n, column] = precision[i, j]
                column += 1
        n += 1
    return n


@kernel
def _integrate_blanks(normals: Normals, means: Array, precisions: Array, log_terms: Array) -> None:
    """Turn the density of a filled-in row into that of its observed cells."""
    k, d = means.shape
    block, pull = np.empty((d, d)), np.empty(d)
    for row in range(len(normals.blank)):
        for c in range(k):
            n = _given_the_rest(normals, row, means[c], precisions[c], block, pull)
            root(block, n)
            solve_transposed(block, pull, n)
            for i in range(n):
                log_terms[c, row] += pull[i] * pull[i] / 2 - math.log(block[i, i])


@kernel
def _draw_blanks(normals: Normals, means: Array, precisions: Array, allocated: Array, rng: Generator) -> None:
    k, d = means.shape
    block, move = np.empty((d, d)), np.empty(d)
    for row in range(len(normals.blank)):
        for c in range(k):
            if allocated[c, row]:
                draw_normal(block, move, _given_the_rest(normals, row, means[c], precisions[c], block, move), rng)
        n = 0
        for i in range(d):
            if normals.blank[row, i]:
                normals.x[i, row] += move[n]
                n += 1


@kernel
def _draw_means(
    normals: Normals, means: Array, precisions: Array, allocated: Array, state: Array, rng: Generator
) -> Array:
    """Each as a move from the last one, which keeps the digits of a tight group. Returns the components' sizes."""
    k, d = means.shape
    sizes, gaps, block, move = np.empty(k), np.empty(d), np.empty((d, d)), np.empty(d)
    for c in range(k):
        own = allocated[c]
        for i in range(d):
            column, mean, size, total = normals.x[i], means[c, i], 0.0, 0.0
            for row in range(len(own)):
                size += own[row]
                total += own[row] * (column[row] - mean)
            sizes[c], gaps[i] = size, total
        if not normals.free[normals.means[c, 0]]:
            continue
        for i in range(d):
            of_prior = 1 / (normals.prior_sd[c, i] * normals.prior_sd[c, i])
            move[i] = of_prior * (normals.prior_mean[c, i] - means[c, i])
            for j in range(d):
                move[i] += precisions[c, i, j] * gaps[j]
                block[i, j] = sizes[c] * precisions[c, i, j]
            block[i, i] += of_prior
        draw_normal(block, move, d, rng)
        for i in range(d):
            means[c, i] += move[i]
            state[normals.means[c, i]] = means[c, i]
    return sizes


@kernel
def _scatters(normals: Normals, means: Array, allocated: Array) -> Array:
    """The lower triangles of the sums of squares about the means, in units of the prior's scale, (K, D, D)."""
    k, d = means.shape
    scatters = np.zeros((k, d, d))
    for c in range(k):
        own = allocated[c]
        for i in range(d):
            for j in range(0 if normals.below.size else i, i + 1):
                first, second, total = normals.x[i], normals.x[j], 0.0
                first_mean, second_mean = means[c, i], means[c, j]
                for row in range(len(own)):
                    total += own[row] * (first[row] - first_mean) * (second[row] - second_mean)
                scatters[c, i, j] = total / (normals.root_scale[c, i] * normals.root_scale[c, j])
    return scatters


@kernel
def _draw_squares(normals: Normals, sizes: Array, scatters: Array, state: Array, rng: Generator) -> None:
    """A[i, i]² ~ χ²(df + cells) / (1 + scatter), over all the cells that share it."""
    k, d = normals.squares.shape
    df, scatter = np.zeros(len(state)), np.ones(len(state))
    for c in range(k):
        for i in range(d):
            place = normals.squares[c, i]
            df[place] = (df[place] or normals.df[c, i]) + sizes[c]
            scatter[place] += scatters[c, i, i]
    for place in range(len(state)):
        if df[place] and normals.free[place]:
            state[place] = log_gamma(df[place] / 2, rng) + math.log(2 / scatter[place])


@kernel
def _draw_factors(normals: Normals, sizes: Array, scatters: Array, state: Array, rng: Generator) -> None:
    """A = V⁻¹ B, where Vᵀ V = I + scatter, and B is Bartlett's factor with df + size degrees of freedom."""
    k, d = normals.squares.shape
    column = np.empty(d)
    for c in range(k - 1, -1, -1):
        scatter = scatters[c]
        if c and normals.squares[c, 0] == normals.squares[0, 0]:  # tied
            sizes[0] += sizes[c]
            for i in range(d):
                for j in range(i + 1):
                    scatters[0, i, j] += scatter[i, j]
        elif normals.free[normals.squares[c, 0]]:
            for i in range(d):
                scatter[i, i] += 1
            root(scatter, d)
            for j in range(d):
                for i in range(d):
                    column[i] = rng.standard_normal() if i > j else 0.0
                column[j] = math.sqrt(2 * math.exp(log_gamma((normals.df[c, j] + sizes[c]) / 2, rng)))
                solve(scatter, column, d)
                state[normals.squares[c, j]] = 2 * math.log(column[j])
                for i in range(j + 1, d):
                    state[normals.below[c, i * (i - 1) // 2 + j]] = column[i]
