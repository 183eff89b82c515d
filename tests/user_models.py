"""PyMC models as users write them. Each comes with values of its variables and SciPy's log(weight × density)."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import expit, log_softmax

ETHANOL = pd.read_csv(Path(__file__).parent / "data" / "ethanol.csv")
NO, EQUIVALENCE = ETHANOL["no"].to_numpy(), ETHANOL["equivalence"].to_numpy()
_rng = np.random.default_rng(0)
Y = _rng.normal(np.repeat([-4.0, 0.0, 5.0], [20, 30, 40]))
X = _rng.normal(size=len(Y))
DESIGN = np.column_stack([np.ones_like(X), X])
LIFETIMES = np.concatenate([2 * _rng.weibull(1.5, 60), 9 * _rng.weibull(5, 90)])
VISITS = _rng.poisson(np.exp(1 + 0.5 * X)) * (_rng.random(len(X)) < 0.7)
PAIRS = np.vstack([_rng.normal(size=(50, 2)) @ [[1, 0.6], [0, 0.8]], _rng.normal([3, 2], [0.7, 1.2], (70, 2))])


@dataclass
class Case:
    model: pm.Model
    values: dict
    log_terms: Callable
    """From values to (rows, K)."""
    permuted: Callable | None = None
    """From values and an order of the components to the values in that order."""

    def __post_init__(self):
        self.values = {name: np.array(value, dtype=float) for name, value in self.values.items()}


def along(**axes):
    return lambda v, order: v | {name: np.take(v[name], order, axis) for name, axis in axes.items()}


def among(*groups, **axes):
    def permuted(v, order):
        moved = {group[k]: v[group[source]] for group in groups for k, source in enumerate(order)}
        return along(**axes)(v, order) | moved

    return permuted


def normal_terms(w, mu, sigma, y=Y):
    return np.log(w) + stats.norm.logpdf(y[:, None], mu, sigma)


def normals(mu_prior=0.0, **options):
    """A shared sd, and deterministics with and without a component axis."""
    with pm.Model(coords={"k": list("abc")}) as model:
        w = pm.Dirichlet("w", np.ones(3), dims="k")
        mu = pm.Normal("mu", mu_prior, 10, dims="k", **options)
        sigma = pm.HalfNormal("sigma", 3)
        pm.Deterministic("gap", mu[1] - mu[0])
        pm.Deterministic("mean", w @ mu)
        pm.NormalMixture("y", w, mu, sigma, observed=Y)
    values = {"w": [0.2, 0.35, 0.45], "mu": [-4, 0.1, 5], "sigma": 1.1}
    return Case(model, values, lambda v: normal_terms(**v), along(w=0, mu=0))


def lines(x=NO, y=EQUIVALENCE):
    """Two regression lines. The coefficients are (2, 2), with the components along the second axis."""
    with pm.Model() as model:
        design = pm.Data("design", np.column_stack([np.ones_like(x), x]))
        w = pm.Dirichlet("w", np.ones(2))
        beta = pm.Normal("beta", 0, 5, shape=(2, 2))
        sigma = pm.HalfNormal("sigma", 1, shape=2)
        pm.Mixture("y", w, pm.Normal.dist(design @ beta, sigma), observed=pm.Data("response", y))

    def log_terms(v):
        return normal_terms(v["w"], v["beta"][0] + x[:, None] * v["beta"][1], v["sigma"], y)

    values = {"w": [0.49, 0.51], "beta": [[0.565, 1.247], [0.085, -0.083]], "sigma": [0.043, 0.024]}
    return Case(model, values, log_terms, along(w=0, beta=1, sigma=0))


def weibulls():
    """One variable for each component, declared in no helpful order."""
    with pm.Model() as model:
        w = pm.Dirichlet("w", np.ones(2))
        early_shape, early_scale = pm.LogNormal("early_shape", 0, 1), pm.LogNormal("early_scale", 1, 2)
        late_scale, late_shape = pm.LogNormal("late_scale", 1, 2), pm.LogNormal("late_shape", 0, 1)
        components = [pm.Weibull.dist(early_shape, early_scale), pm.Weibull.dist(late_shape, late_scale)]
        pm.Mixture("y", w, components, observed=LIFETIMES)

    def log_terms(v):
        shapes, scales = [v["early_shape"], v["late_shape"]], [v["early_scale"], v["late_scale"]]
        return np.log(v["w"]) + stats.weibull_min.logpdf(LIFETIMES[:, None], shapes, scale=scales)

    values = {"w": [0.4, 0.6], "early_shape": 1.5, "early_scale": 2, "late_scale": 9, "late_shape": 5}
    return Case(model, values, log_terms, among(("early_shape", "late_shape"), ("early_scale", "late_scale"), w=0))


def zero_inflated():
    with pm.Model() as model:
        psi = pm.Beta("psi", 1, 1)
        beta = pm.Normal("beta", 0, 2, shape=2)
        pm.ZeroInflatedPoisson("y", psi, pt.exp(DESIGN @ beta), observed=VISITS)

    def log_terms(v):
        counted = np.log(v["psi"]) + stats.poisson.logpmf(VISITS, np.exp(DESIGN @ v["beta"]))
        return np.column_stack([np.where(VISITS == 0, np.log(1 - v["psi"]), -np.inf), counted])

    return Case(model, {"psi": 0.7, "beta": [1, 0.5]}, log_terms)


def bivariate():
    """Two components in two columns."""
    with pm.Model() as model:
        w = pm.Dirichlet("w", np.ones(2))
        mu = pm.Normal("mu", 0, 5, shape=(2, 2))
        factors = [pm.LKJCholeskyCov(f"chol_{k}", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0] for k in range(2)]
        pm.Mixture("y", w, [pm.MvNormal.dist(mu[k], chol=factors[k]) for k in range(2)], observed=PAIRS)

    def log_terms(v):
        lower = [np.array([[a, 0], [b, c]]) for a, b, c in (v["chol_0"], v["chol_1"])]
        densities = [stats.multivariate_normal.logpdf(PAIRS, v["mu"][k], lower[k] @ lower[k].T) for k in range(2)]
        return np.log(v["w"]) + np.column_stack(densities)

    values = {"w": [0.4, 0.6], "mu": [[0.1, -0.2], [3, 2]], "chol_0": [1, 0.6, 0.8], "chol_1": [0.7, 0.1, 1.2]}
    return Case(model, values, log_terms, among(("chol_0", "chol_1"), w=0, mu=0))


def batched_bivariate():
    """One batched multivariate component, with a covariance that both share."""
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        mu = pm.Normal("mu", 0, 5, shape=(2, 2))
        factor, *_ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.Mixture("y", [p, 1 - p], pm.MvNormal.dist(mu.T, chol=factor), observed=PAIRS)

    def log_terms(v):
        lower = np.array([[v["chol"][0], 0], v["chol"][1:]])
        densities = [stats.multivariate_normal.logpdf(PAIRS, mean, lower @ lower.T) for mean in v["mu"].T]
        return np.log([v["p"], 1 - v["p"]]) + np.column_stack(densities)

    def permuted(v, order):
        return along(mu=1)(v, order) | {"p": np.array([v["p"], 1 - v["p"]])[order[0]]}

    return Case(model, {"p": 0.4, "mu": [[0.1, 3], [-0.2, 2]], "chol": [1, 0.3, 0.9]}, log_terms, permuted)


def gated():
    """Weights by row from K - 1 logits, and shared coefficients that number K by coincidence."""
    with pm.Model() as model:
        gate = pm.Normal("gate", 0, 2, shape=2)
        shared = pm.Normal("shared", 0, 1, shape=2)
        mu = pm.Normal("mu", 0, 10, shape=2)
        p = pm.math.sigmoid(DESIGN @ gate)
        means = mu + (shared[0] * X + shared[1] * X**2)[:, None]
        pm.NormalMixture("y", pt.stack([p, 1 - p], axis=1), means, 2, observed=Y)

    def log_terms(v):
        p = expit(DESIGN @ v["gate"])
        means = v["mu"] + (v["shared"][0] * X + v["shared"][1] * X**2)[:, None]
        return normal_terms(np.column_stack([p, 1 - p]), means, 2)

    def permuted(v, order):
        return along(mu=0)(v, order) | {"gate": -v["gate"] if order[0] else v["gate"]}

    return Case(model, {"gate": [0.4, -0.7], "shared": [0.2, -0.1], "mu": [-2, 5]}, log_terms, permuted)


def hierarchical():
    """K logits, and a scale of the prior for each component."""
    with pm.Model() as model:
        logits = pm.Normal("logits", 0, 1, shape=3)
        tau = pm.HalfNormal("tau", 5, shape=3)
        mu = pm.Normal("mu", pm.Normal("centre", 0, 5), tau, shape=3)
        pm.NormalMixture("y", pm.math.softmax(logits), mu, 1, observed=Y)

    def log_terms(v):
        return normal_terms(np.exp(log_softmax(v["logits"])), v["mu"], 1)

    values = {"logits": [-0.4, 0.1, 0.4], "tau": [4, 1, 6], "centre": 0.3, "mu": [-4, 0.1, 5]}
    return Case(model, values, log_terms, along(logits=0, tau=0, mu=0))


def sticks(rest=(2.0, 1.0)):
    """Beta(1, 2) and Beta(1, 1) break a stick into uniform weights."""

    def weights(v):
        return np.array([v[0], (1 - v[0]) * v[1], (1 - v[0]) * (1 - v[1])])

    def permuted(v, order):
        w = weights(v["v"])[order]
        return along(mu=0)(v, order) | {"v": np.array([w[0], w[1] / (1 - w[0])])}

    with pm.Model() as model:
        v = pm.Beta("v", 1, np.array(rest))
        w = pm.Deterministic("w", pt.concatenate([v, [1]]) * pt.concatenate([[1], pt.cumprod(1 - v)]))
        pm.NormalMixture("y", w, pm.Normal("mu", 0, 10, shape=3), 1, observed=Y)
    values = {"v": [0.2, 0.4], "mu": [-4, 0.1, 5]}
    return Case(model, values, lambda v: normal_terms(weights(v["v"]), v["mu"], 1), permuted)
