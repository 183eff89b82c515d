"""How often does BIC choose K = 1 on one normal, raw or rounded? Prints a table.

uv run python benchmarks/one_normal.py
"""

import numpy as np
from joblib import Parallel, delayed

import comparisons
import em
from comparisons.terminal import table

SIZES = (30, 100, 300, 1000)
STEPS = (0, 0.1, 0.5)
SAMPLES = 100


def chosen_k(n, step, seed):
    x = np.random.default_rng([n, int(10 * step), seed]).normal(size=n)
    return comparisons.select((x / step).round() * step if step else x, em.Gaussian(), [1, 2, 3]).best.model.k


def main():
    with Parallel(-1) as parallel:
        rows = [
            [n, *(parallel(delayed(chosen_k)(n, step, seed) for seed in range(SAMPLES)).count(1) for step in STEPS)]
            for n in SIZES
        ]
    print(table(["rows", *(f"rounded to {step} sd" if step else "raw" for step in STEPS)], rows))


if __name__ == "__main__":
    main()
