"""What the benchmarks share: data, a stopwatch, and the shape of a result."""

import time

import numpy as np


def groups(n, d, k, seed=0):
    """Rows from K groups with unequal weights and their own full covariances, and a start near the truth."""
    rng = np.random.default_rng([seed, n, d, k])
    means, weights = rng.normal(0, 4 * k ** (1 / d) / np.sqrt(d), (k, d)), rng.dirichlet(np.full(k, 10))
    shapes = np.eye(d) + rng.normal(0, 0.3 / np.sqrt(d), (k, d, d))
    x = np.concatenate(
        [
            rng.normal(size=(m, d)) @ a + mean
            for m, a, mean in zip(rng.multinomial(n, weights), shapes, means, strict=True)
        ]
    )
    start = {
        "weights": np.full(k, 1 / k),
        "means": means + rng.normal(0, 0.3, (k, d)),
        "covariances": np.array([2 * np.eye(d)] * k),
    }
    return rng.permutation(x), start


def timed(function, repeats=3):
    """The least time of a few runs, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def race(work, peer, ours_seconds, peer_seconds, target, note=""):
    return {
        "work": work,
        "peer": peer,
        "ours_seconds": ours_seconds,
        "peer_seconds": peer_seconds,
        "target": target,
        "note": note,
    }


def require(condition, message):
    if not condition:
        raise RuntimeError(f"the answers differ: {message}")
