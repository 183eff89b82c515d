"""Regressions, predictors of membership and products pass the contract, and agree with SciPy on both sides."""

import runpy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import comparisons
import em
from comparisons import contract
from comparisons.verdict.twin import pymc_model, twin

Weibull = runpy.run_path(Path(__file__).parents[1] / "examples" / "weibull.py")["Weibull"]
ARMS = np.array(["control", "high", "low"], dtype=object)
CLASS_COEFFICIENTS = np.array([[-2.0, 0.05, 0.4, -0.3], [2.0, -0.05, -0.4, 0.3]])
YES = np.array([[0.9, 0.8, 0.85, 0.75], [0.15, 0.2, 0.1, 0.3]])


@dataclass
class Case:
    family: object
    truth: dict
    distribution: object
    """From the rows, the parameters and a component to each fitted column's SciPy distribution."""
    covariates: dict = field(default_factory=dict)
    blanks: tuple = ()

    def sample(self, n=300):
        rng = np.random.default_rng(1)
        x = {"age": rng.normal(40, 10, n), "arm": rng.choice(ARMS, n), "time": rng.normal(0, 0.5, n)}
        x["n"] = rng.integers(8, 30, n)
        second = rng.random(n) < np.exp(self.log_weights(x, self.truth)[1])
        first, other = (self.distribution(x, self.truth, c) for c in range(2))
        for name in first:
            x[name] = np.where(second, other[name].rvs(n, rng), first[name].rvs(n, rng)).astype(float)
            x[name][(rng.random(n) < 0.15) & (name in self.blanks)] = np.nan
        used = [*first, *self.family.side_columns, *np.hstack([[], *self.covariates.values()])]
        return {name: x[name] for name in used}

    def log_weights(self, x, p):
        if "class_predictors" in self.covariates:
            return special.log_softmax(p["class_coefficients"] @ design(x), axis=0)
        return np.log(p["weights"])[:, None]

    def by_row(self, x, p):
        def log_density(c):
            each = self.distribution(x, p, c).items()
            return np.nansum([getattr(own, "logpmf", getattr(own, "logpdf", None))(x[name]) for name, own in each], 0)

        return special.logsumexp(self.log_weights(x, p) + np.array([log_density(0), log_density(1)]), axis=0)


def design(x):
    return np.array([np.ones(len(x["age"])), x["age"], x["arm"] == "high", x["arm"] == "low"], float)


def items(x, p, c):
    return {name: stats.bernoulli(own[c, 1]) for name, own in p["probs"].items()}


def probs(names):
    return {name: np.column_stack([1 - YES[:, j], YES[:, j]]) for j, name in enumerate(names)}


def line(x, p, c):
    return {"y": stats.norm(p["coefficients"][c] @ design(x), p["sds"][c])}


WEIGHTS = {"weights": np.array([0.4, 0.6])}
LINES = {"coefficients": np.array([[-10, 0.5, 1, -1], [30, -0.2, 0, 2]])}
REGRESSION = {"predictors": ["age", "arm"]}
MEMBERSHIP = {"class_predictors": ["age", "arm"]}
CASES = {
    "linear": Case(em.Gaussian(), WEIGHTS | LINES | {"sds": np.array([1, 2.0])}, line, REGRESSION),
    "linear, tied": Case(em.Gaussian("tied"), WEIGHTS | LINES | {"sds": np.array([1.5, 1.5])}, line, REGRESSION),
    "poisson with an offset and class predictors": Case(
        em.Poisson(),
        {"class_coefficients": CLASS_COEFFICIENTS, "coefficients": np.array([[0, 0.02, 0.3, 0], [4, -0.02, 0, 0.2]])},
        lambda x, p, c: {"y": stats.poisson(np.exp(x["time"] + p["coefficients"][c] @ design(x)))},
        REGRESSION | MEMBERSHIP | {"offset": "time"},
    ),
    "logistic": Case(
        em.Binomial("n"),
        WEIGHTS | {"coefficients": np.array([[-3, 0.03, 0.5, 0], [2, -0.02, 0, 0.4]])},
        lambda x, p, c: {"y": stats.binom(x["n"], special.expit(p["coefficients"][c] @ design(x)))},
        REGRESSION,
    ),
    "latent classes": Case(
        em.Categorical(), {"class_coefficients": CLASS_COEFFICIENTS, "probs": probs("abcd")}, items, MEMBERSHIP, ("b",)
    ),
    "product": Case(
        em.Product(em.Categorical(columns=["a", "b"]), em.Poisson(columns=["u", "v"]), em.Gaussian(columns=["y"])),
        WEIGHTS
        | {"probs": probs("ab"), "rate_u": np.array([1, 4.0]), "rate_v": np.array([9, 5.0])}
        | {"means": np.array([[0], [3.0]]), "covariances": np.array([[[1.0]], [[2]]])},
        lambda x, p, c: (
            items(x, p, c)
            | {name: stats.poisson(p[f"rate_{name}"][c]) for name in "uv"}
            | {"y": stats.norm(p["means"][c, 0], np.sqrt(p["covariances"][c, 0, 0]))}
        ),
        blanks=("a", "u", "y"),
    ),
    "product with a family from outside": Case(
        em.Product(em.Binomial("n", columns=["s"]), Weibull().on_columns(("life",))),
        WEIGHTS | {"p": np.array([0.2, 0.6]), "scale": np.array([3.0, 20]), "shape": np.array([2.0, 4])},
        lambda x, p, c: {
            "s": stats.binom(x["n"], p["p"][c]),
            "life": stats.weibull_min(p["shape"][c], scale=p["scale"][c]),
        },
        blanks=("s", "life"),
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@every_case
def test_the_contract(case):
    """One test a model, so that its checks share one compiled graph and one posterior."""
    x = case.sample()
    checked = contract.Case(case.family, case.truth, x, case.covariates)
    for check in contract.CHECKS:
        check(checked)

    expected, problem = case.by_row(x, case.truth).sum(), checked.fit.fitted_problem
    truth = problem.model.unpack(problem.model.read(case.truth))
    assert twin(problem).log_likelihood(truth) == pytest.approx(expected, rel=1e-11)
    assert twin(problem).pymc_model_log_likelihood(truth) == pytest.approx(expected, rel=1e-11)
    if em.is_built_in(case.family):
        prior = {"probs": {"concentration": 2}} if "probs" in case.truth else None
        report = comparisons.compare(x, case.family, 2, prior=prior, map=True, posterior=False, **case.covariates)
        assert report.verdict.em == "confirmed", str(report)
        assert max(abs(row.map - row.estimate) / row.standard_error for row in report.table) < 0.01


@every_case
def test_the_ordinary_model_is_scipys(case):
    """At a draw from its own prior, by the variables that it reports."""
    x = case.sample(60)
    problem = em.prepare(x, case.family, 2, **case.covariates)
    model = pymc_model(problem)
    point = {name: value + 0.01 for name, value in model.initial_point().items()}
    names = [parameter.name for parameter in problem.model.layout]
    reported = model.replace_rvs_by_values([model[name.replace(":", "_")] for name in names])
    *values, total = pm.compile(model.value_vars, [*reported, model.datalogp], mode="FAST_COMPILE")(**point)
    assert total == pytest.approx(case.by_row(x, em.nested(dict(zip(names, values, strict=True)))).sum(), rel=1e-9)


@every_case
def test_the_density_is_scipys(case):
    x = case.sample(60)
    fit = em.fit(x, case.family, 2, start=case.truth, max_iter=0, **case.covariates)
    used = fit.assignments() >= 0
    np.testing.assert_allclose(fit.density(x, log=True)[used], case.by_row(x, case.truth)[used], rtol=1e-11)
    total = em.log_likelihood(x, case.family, case.truth, **case.covariates)
    assert total == pytest.approx(case.by_row(x, case.truth).sum(), rel=1e-12)


def free_directions(fit):
    """For each free entry, the move of the point that changes it and keeps the constraints."""
    model = fit.model
    for quantity in model.quantities:
        c, *entry = quantity.index
        move = np.zeros(fit.point.shape)
        own = model.unpack(move)[quantity.name]
        if quantity.name in ("weights", "class_coefficients"):
            if c == 1 or (quantity.name == "weights" and model.mixing.predictors):
                continue
            own[0, *entry], own[1, *entry] = 1, -1
        elif quantity.name.startswith("probs"):
            own[c] = -1, 1
        else:
            own[slice(None) if quantity.label == "sd" else c, *entry] = 1
        yield quantity, move


@every_case
def test_standard_errors_are_those_of_a_numerical_hessian(case):
    x = case.sample()
    fit = em.fit(x, case.family, 2, **case.covariates)
    quantities, moves = zip(*free_directions(fit), strict=True)
    errors = np.array([quantity.of(em.flattened(fit.standard_errors)) for quantity in quantities])
    steps = [2e-3 * error * move for error, move in zip(errors, moves, strict=True)]

    def level(move):
        return case.by_row(x, fit.model.written(fit.point + move)).sum()

    hessian = [[level(a + b) - level(a - b) - level(b - a) + level(-a - b) for a in steps] for b in steps]
    assert len(steps) == fit.n_parameters
    np.testing.assert_allclose(np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4))), 1 / 2e-3, rtol=2e-3)
