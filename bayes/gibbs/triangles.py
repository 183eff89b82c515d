"""Linear algebra in place, on the first `n` rows and columns. A call to LAPACK takes longer than all of it."""

import math

from numpy.random import Generator

from bayes.arrays import Array
from bayes.gibbs.kernel import kernel


@kernel
def root(matrix: Array, n: int) -> None:
    """Replace the lower triangle of M by the lower triangular V for which M = Vᵀ V."""
    for i in range(n - 1, -1, -1):
        for j in range(i, -1, -1):
            rest = matrix[i, j]
            for inner in range(i + 1, n):
                rest -= matrix[inner, i] * matrix[inner, j]
            matrix[i, j] = math.sqrt(rest) if i == j else rest / matrix[i, i]


@kernel
def solve(lower: Array, vector: Array, n: int) -> None:
    for i in range(n):
        for j in range(i):
            vector[i] -= lower[i, j] * vector[j]
        vector[i] /= lower[i, i]


@kernel
def solve_transposed(lower: Array, vector: Array, n: int) -> None:
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            vector[i] -= lower[j, i] * vector[j]
        vector[i] /= lower[i, i]


@kernel
def draw_normal(precision: Array, vector: Array, n: int, rng: Generator) -> None:
    """Replace `vector` by a draw whose log-density is vectorᵀ x - xᵀ precision x / 2. This uses up `precision`."""
    root(precision, n)
    solve_transposed(precision, vector, n)
    for i in range(n):
        vector[i] += rng.standard_normal()
    solve(precision, vector, n)
