"""Traces written by `pm.sample`, with each chain started in another labelling."""

import numpy as np
import pytest

MEANS = np.array([-5.0, 0.0, 5.0])
CORNERS = np.array([[0.0, -5.0], [0.0, 5.0], [8.0, 0.0]])


def sample(starts, **options):
    import pymc as pm

    quiet = {"progressbar": False, "compute_convergence_checks": False}
    return pm.sample(
        300,
        tune=200,
        chains=len(starts),
        cores=1,
        initvals=starts,
        nuts_sampler="pymc",
        random_seed=1,
        **quiet,
        **options,
    )


@pytest.fixture(scope="session")
def normals():
    """Unnamed dimensions, an unrelated `beta` of length K, a derived `gap`, and a fourth chain in a worse mode."""
    import pymc as pm

    # Four clumps for three components: merging the near pair is best, and merging the first two is a trap.
    y = np.random.default_rng(0).normal(np.repeat([-5, 0, 4.4, 5.6], [20, 30, 20, 20]), 0.1)
    with pm.Model():
        w = pm.Dirichlet("w", np.ones(3))
        mu = pm.Normal("mu", 0, 5, shape=3)
        sigma = pm.LogNormal("sigma", -1, 1, shape=3)
        pm.Normal("beta", [1, 2, 3], 0.1)
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.Deterministic("mean", (w * mu).sum())
        pm.NormalMixture("y", w, mu, sigma, observed=y)
        starts = [{"mu": np.roll(MEANS, shift), "sigma": np.full(3, 0.25)} for shift in range(3)]
        worse = {"mu": np.array([-2.0, 4.4, 5.6]), "sigma": np.array([2.5, 0.1, 0.1])}
        return sample([*starts, worse], init="adapt_diag", discard_tuned_samples=False)


@pytest.fixture(scope="session")
def clusters():
    """A named component dimension, one packed Cholesky factor per component, and sampled allocations."""
    import pymc as pm

    truth = np.arange(3).repeat([10, 15, 20])
    y = np.random.default_rng(0).normal(CORNERS[truth], 0.5)
    with pm.Model(coords={"component": ["a", "b", "c"], "column": ["u", "v"]}):
        w = pm.Dirichlet("w", np.ones(3), dims="component")
        mu = pm.Normal("mu", 0, 8, dims=("component", "column"))
        for k in range(3):  # packed as LKJCholeskyCov packs them, and left out of the likelihood to compile quickly
            pm.Normal(f"chol{k}", [0.5, 0, 0.5], 0.05)
        z = pm.Categorical("z", w, shape=len(y))
        pm.Normal("y", mu[z], 0.5, observed=y)
        starts = [{"mu": np.roll(CORNERS, shift, axis=0), "z": (truth + shift) % 3} for shift in range(3)]
        return sample(starts, init="adapt_diag")
