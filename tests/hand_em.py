"""EM as users write it, in NumPy and SciPy, for some of the models in `user_models`. `fault` plants a mistake."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pymc as pm
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

user_models = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "user_models.py")))
DESIGN, EQUIVALENCE, NO = user_models.DESIGN, user_models.EQUIVALENCE, user_models.NO
LIFETIMES, PAIRS, VISITS = user_models.LIFETIMES, user_models.PAIRS, user_models.VISITS
LINES_DESIGN = np.column_stack([np.ones_like(NO), NO])
LIMIT = 11.0
LEVELS = np.minimum(np.random.default_rng(1).normal(10, 2, 120), LIMIT)


@dataclass
class HandEm:
    model: pm.Model
    start: dict
    step: Callable
    log_likelihood: Callable

    def path(self, fault=None, steps=400, start=None):
        rows = [{name: np.array(value, float) for name, value in (start or self.start).items()}]
        for _ in range(steps):
            rows.append(self.step(rows[-1], fault))
        return rows

    def fit(self, fault=None, steps=400, start=None):
        return self.path(fault, steps, start)[-1]


def _of_mixture(case, start, m_step):
    def step(values, fault=None):
        log_terms = case.log_terms(values)
        if fault == "no weights":
            equal = {"w": np.full(2, 0.5)} if "w" in values else {"psi": 0.5}
            log_terms = case.log_terms(values | equal)
        responsibilities = softmax(log_terms, axis=1)
        if fault == "hard":
            responsibilities = np.eye(2)[log_terms.argmax(1)]
        new = m_step(responsibilities, values, fault)
        weights = "w" if "w" in values else "psi"
        return new | {weights: values[weights]} if fault == "weights kept" else new

    return HandEm(case.model, start, step, lambda values: logsumexp(case.log_terms(values), axis=1).sum())


@cache
def lines():
    def m_step(r, old, fault):
        power = 2 if fault == "squared weights" else 1
        beta = np.column_stack([np.polyfit(NO, EQUIVALENCE, 1, w=own ** (power / 2))[::-1] for own in r.T])
        residuals = EQUIVALENCE[:, None] - LINES_DESIGN @ (old["beta"] if fault == "ecm" else beta)
        variances = (r * residuals**2).sum(0) / (len(r) if fault == "over n" else r.sum(0))
        if fault == "flexmix":
            variances *= len(r) / (len(r) - 2)
        if fault == "ridge":
            variances += 1e-3
        return {"w": r.mean(0), "beta": beta, "sigma": np.sqrt(variances)}

    start = {"w": [0.3, 0.7], "beta": [[0.7, 1.1], [0.0, 0.0]], "sigma": [0.2, 0.2]}
    return _of_mixture(user_models.lines(), start, m_step)


@cache
def weibulls():
    x, log_x = LIFETIMES, np.log(LIFETIMES)

    def component(own, fault, start):
        def score(shape):
            return 1 / shape + own @ log_x / own.sum() - (own * x**shape) @ log_x / (own @ x**shape)

        def loss(logs):
            return -own @ stats.weibull_min.logpdf(x, np.exp(logs[0]), scale=np.exp(logs[1]))

        if fault == "optimiser":
            return np.exp(optimize.minimize(loss, np.log(start)).x)
        shape = optimize.brentq(score, 0.05, 200, xtol=1e-14)
        scale = (own @ x**shape / own.sum()) ** (1 / shape) * (1.1 if fault == "scale" else 1)
        return shape, scale

    def m_step(r, old, fault):
        names = ("early_shape", "early_scale", "late_shape", "late_scale")
        early, late = (component(r[:, k], fault, [old[name] for name in names[2 * k : 2 * k + 2]]) for k in range(2))
        values = dict(zip(names, (*early, *late), strict=True))
        if fault == "shapes kept":
            for side, own in zip(("early", "late"), r.T, strict=True):
                shape = values[f"{side}_shape"] = old[f"{side}_shape"]
                values[f"{side}_scale"] = (own @ x**shape / own.sum()) ** (1 / shape)
        return values | {"w": r.mean(0)}

    start = {"w": [0.2, 0.8], "early_shape": 1, "early_scale": 2, "late_shape": 2, "late_scale": 6}
    return _of_mixture(user_models.weibulls(), start, m_step)


@cache
def zero_inflated():
    def m_step(r, old, fault):
        counted = np.ones(len(r)) if fault == "zeros counted" else r[:, 1]
        beta = np.array(old["beta"])
        for _ in range(1 if fault == "one Newton step" else 40):
            rates = np.exp(DESIGN @ beta)
            information = DESIGN.T * (
                counted * np.maximum(rates, VISITS) if fault == "one Newton step" else counted * rates
            )
            beta = beta + np.linalg.solve(information @ DESIGN, DESIGN.T @ (counted * (VISITS - rates)))
        return {"psi": np.mean(VISITS > 0) if fault == "share of positives" else r[:, 1].mean(), "beta": beta}

    return _of_mixture(user_models.zero_inflated(), {"psi": 0.2, "beta": [0.0, 0.0]}, m_step)


@cache
def bivariate():
    def m_step(r, old, fault):
        new = {"w": r.mean(0), "mu": r.T @ PAIRS / r.sum(0)[:, None]}
        for k, own in enumerate(r.T):
            covariance = np.cov(PAIRS.T, aweights=own, ddof=0)
            if fault == "ridge":
                covariance += 0.3 * np.eye(2)
            if fault == "no correlations":
                covariance *= np.eye(2)
            new[f"chol_{k}"] = np.linalg.cholesky(covariance)[np.tril_indices(2)]
        return new

    start = {"w": [0.5, 0.5], "mu": [[1.0, 0.5], [2.0, 1.5]], "chol_0": [2, 0, 2], "chol_1": [2, 0, 2]}
    return _of_mixture(user_models.bivariate(), start, m_step)


@cache
def censored():
    with pm.Model() as model:
        normal = pm.Normal.dist(pm.Normal("mu", 10, 10), pm.HalfNormal("sigma", 5))
        pm.Censored("y", normal, lower=None, upper=LIMIT, observed=LEVELS)
    seen, n_censored = LEVELS[LEVELS < LIMIT], (LEVELS == LIMIT).sum()

    def step(values, fault=None):
        beyond = stats.truncnorm((LIMIT - values["mu"]) / values["sigma"], np.inf, values["mu"], values["sigma"])
        mean, variance = (LIMIT, 0.0) if fault == "limit as value" else beyond.stats()
        mu = (seen.sum() + n_censored * mean) / len(LEVELS)
        if fault == "no conditional variance":
            variance = 0.0
        if fault == "mean kept":
            mu = values["mu"]
        squares = ((seen - mu) ** 2).sum() + n_censored * ((mean - mu) ** 2 + variance)
        return {"mu": mu, "sigma": np.sqrt(squares / len(LEVELS))}

    def log_likelihood(values):
        normal = stats.norm(values["mu"], values["sigma"])
        return normal.logpdf(seen).sum() + n_censored * normal.logsf(LIMIT)

    return HandEm(model, {"mu": 5.0, "sigma": 6.0}, step, log_likelihood)
