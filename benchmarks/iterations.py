"""One EM iteration with full covariances, through each library's public call.

An iteration's time is the difference between a longer and a shorter run, so that set-up is left out on every side.
"""

import warnings

import numpy as np
from sklearn.mixture import GaussianMixture
from timing import groups, race, require, timed

import em

SHAPES = {(20, 1, 2): 35, (20, 2, 5): 40, (18, 8, 8): 15, (16, 32, 10): 7}
SHORT, LONG, OURS_LONG = 1, 5, 41


def ours(x, start, iterations):
    k = len(start["weights"])
    return em.fit(x, em.Gaussian(), k, start=start, accelerate=False, tol=0, max_iter=iterations).parameters["means"]


def scikit_learn(x, start, iterations):
    given = {
        "weights_init": start["weights"],
        "means_init": start["means"],
        "precisions_init": np.linalg.inv(start["covariances"]),
    }
    model = GaussianMixture(
        len(start["weights"]), tol=0, reg_covar=0, max_iter=iterations, init_params="random_from_data", **given
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(x).means_


def gmmx(x, start, iterations):
    from gmmx import EMFitter, GaussianMixtureModelJax

    model = GaussianMixtureModelJax.from_squeezed(**{name: value.astype(np.float32) for name, value in start.items()})
    return (
        EMFitter(max_iter=iterations, tol=0, reg_covar=0)
        .fit(x=x, gmm=model)
        .gmm.means_numpy.reshape(start["means"].shape)
    )


def per_iteration(fit, x, start, long):
    short_seconds, long_seconds = (timed(lambda n=n: fit(x, start, n))[0] for n in (SHORT, long))
    return (long_seconds - short_seconds) / (long - SHORT)


def run():
    rows = []
    for (power, d, k), target in SHAPES.items():
        x, start = groups(2**power, d, k)
        work, seconds, means = (
            f"one iteration, 2^{power} × {d}, K = {k}",
            per_iteration(ours, x, start, OURS_LONG),
            ours(x, start, LONG),
        )
        for peer, name, data, goal, tolerance in (
            (scikit_learn, "scikit-learn", x, target, 1e-9),
            (gmmx, "gmmx", x.astype(np.float32), 2, 1e-2),
        ):
            require(
                np.abs(peer(data, start, LONG) - means).max() < tolerance, f"{name}'s means after {LONG} iterations"
            )
            rows.append(race(work, name, seconds, per_iteration(peer, data, start, LONG), goal))
    return rows
