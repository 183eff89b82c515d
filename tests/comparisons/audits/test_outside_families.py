"""Families from outside the package, judged against EM steps that are written here with SciPy alone."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, special, stats

import bayes
import comparisons
import em
from comparisons.audits.history_columns import axes_by_name, places

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "weibull.py"))
WEIBULL = EXAMPLE["Weibull"]()
HOURS = EXAMPLE["lifetimes"](300)
WEIBULL_START = {"weights": [0.4, 0.6], "scale": [100.0, 700], "shape": [1.0, 2]}


class LogNormalTwin(bayes.Family):
    def priors(self, x):
        return {
            "mu1": bayes.Prior(pm.Normal, mu=np.log(x).mean(), sigma=5),
            "log_SD": bayes.Prior(pm.Normal, mu=0, sigma=2),
        }

    def component(self, mu1, log_SD):
        return pm.LogNormal.dist(mu1, pm.math.exp(log_SD))


class LogNormal(em.Family):
    """Its parameters are real and not on the data's scale, and their names could be taken for having indices."""

    parameters = (em.Real("mu1"), em.Real("log_SD"))
    twin = LogNormalTwin()

    def __init__(self, note=0.1):
        self.note = note

    def log_density(self, x, mu1, log_SD):
        return stats.norm.logpdf(np.log(x), mu1, np.exp(log_SD)) - np.log(x)

    def simulate(self, rng, size, mu1, log_SD):
        return rng.lognormal(mu1, np.exp(log_SD), size)


class GeometricTwin(bayes.Family):
    def priors(self, x):
        return {"k": bayes.Prior(pm.Beta, alpha=1, beta=1)}

    def component(self, k):
        return pm.Geometric.dist(k)


class Geometric(em.Family):
    """Its parameter has the name of a field of a saved fit."""

    parameters = (em.Probability("k"),)
    twin = GeometricTwin()

    def log_density(self, x, k):
        return np.log(k) + (x - 1) * np.log1p(-k)

    def simulate(self, rng, size, k):
        return rng.geometric(k, size)


INCOMES = np.random.default_rng(0).lognormal(np.repeat([10, 12], 150), np.repeat([0.3, 0.6], 150))
TRIES = np.random.default_rng(0).geometric(np.repeat([0.5, 0.04], 200))


def normalised(terms):
    return terms / terms.sum(1, keepdims=True)


def weibull_step(p, x, fault=None):
    terms = stats.weibull_min.pdf(x[:, None], p["shape"], scale=p["scale"])
    terms = terms if fault == "no weights" else terms * p["weights"]
    r = normalised(terms**0.8 if fault == "tempered" else terms)
    with np.errstate(divide="ignore"):
        logs, log_r = np.log(x), np.log(r)

    def shape_of(own):
        mean_log = logs.mean() if fault == "unweighted logs" else special.softmax(own) @ logs

        def slope(shape):
            return special.softmax(own + shape * logs) @ logs - 1 / shape - mean_log

        return optimize.brentq(slope, 0.01, 500, xtol=1e-13) if slope(500) > 0 else 500

    shape = p["shape"] if fault == "frozen shape" else np.array([shape_of(own) for own in log_r.T])
    if fault == "shrunk shape":
        shape = 0.99 * shape
    power = p["shape"] if fault == "old shape in scale" else shape
    scale = np.exp((special.logsumexp(log_r + power * logs[:, None], 0) - np.log(r.sum(0))) / power)
    if fault == "mean as scale":
        scale = scale * special.gamma(1 + 1 / shape)
    frozen = fault == "frozen weights"
    return {"weights": p["weights"] if frozen else r.mean(0), "scale": scale, "shape": shape}


def lognormal_step(p, x, fault=None):
    r = normalised(p["weights"] * stats.lognorm.pdf(x[:, None], np.exp(p["log_SD"]), scale=np.exp(p["mu1"])))
    mu = np.log(x @ r / r.sum(0)) if fault == "log of the mean" else np.log(x) @ r / r.sum(0)
    squares = (r * (np.log(x)[:, None] - mu) ** 2).sum(0)
    return {"weights": r.mean(0), "mu1": mu, "log_SD": np.log(squares / (r.sum(0) - (fault == "n - 1"))) / 2}


def geometric_step(p, x, fault=None):
    r = normalised(p["weights"] * stats.geom.pmf(x[:, None], p["k"]))
    return {"weights": r.mean(0), "k": r.sum(0) / ((x + (fault == "counted from 0")) @ r)}


CASES = {
    "weibull": (WEIBULL, HOURS, weibull_step, WEIBULL_START),
    "lognormal": (LogNormal(), INCOMES, lognormal_step, {"weights": [0.3, 0.7], "mu1": [9, 11.0], "log_SD": [0, 0.0]}),
    "geometric": (Geometric(), TRIES, geometric_step, {"weights": [0.3, 0.7], "k": [0.3, 0.1]}),
}


def iterations(case, n, fault=None):
    _, x, step, start = CASES[case]
    rows = [{name: np.array(values) for name, values in start.items()}]
    for _ in range(n):
        rows.append(step(rows[-1], x, fault))
    return rows


def weibull_total(p, x=HOURS):
    return np.log(stats.weibull_min.pdf(x[:, None], p["shape"], scale=p["scale"]) @ p["weights"]).sum()


def audit(x, fitted, family=None):
    return comparisons.audit(x, fitted, family, posterior=False)


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_an_exact_step_is_confirmed(case, k):
    family, x, step, _ = CASES[case]
    report = comparisons.check_step(step, x, family, k)
    assert (report.verdict, report.notes) == ("confirmed", ())


class Gamma(em.Family):
    parameters = (em.Positive("scale"), em.Positive("shape"))

    def log_density(self, x, scale, shape):
        return stats.gamma.logpdf(x, shape, scale=scale)

    def simulate(self, rng, size, scale, shape):
        return rng.gamma(shape, scale, size)


def gamma_step(p, x, excess=0.0):
    r = special.softmax(np.log(p["weights"]) + stats.gamma.logpdf(x[:, None], p["shape"], scale=p["scale"]), 1)
    means = x @ r / r.sum(0)
    spreads = -(r * np.log(x[:, None] / means)).sum(0) / r.sum(0)
    shapes = [optimize.brentq(lambda a, s=s: np.log(a) - special.digamma(a) - s, 1e-3, 1e9) for s in spreads]
    shapes = np.array(shapes) * (1 + excess)
    return {"weights": r.mean(0), "scale": means / shapes, "shape": shapes}


@pytest.mark.parametrize("shape", [20, 400, 10_000])
def test_on_a_narrow_ridge_an_exact_step_is_told_from_one_that_is_slightly_off(shape):
    x = np.random.default_rng(0).gamma(shape, np.repeat([1, 1 + 5 / np.sqrt(shape)], [100, 200]))
    assert comparisons.check_step(gamma_step, x, Gamma(), 2).ok
    assert comparisons.check_step(partial(gamma_step, excess=1e-4), x, Gamma(), 2).verdict == "refuted"


def test_an_angle_may_be_returned_in_any_turn():
    class VonMises(em.Family):
        parameters = (em.Real("angle"),)

        def log_density(self, x, angle):
            return stats.vonmises.logpdf(x - angle, 6)

        def simulate(self, rng, size, angle):
            return rng.vonmises(angle, 6, size)

    def step(p, x, turn):
        r = normalised(p["weights"] * np.exp(6 * np.cos(x[:, None] - p["angle"])))
        return {"weights": r.mean(0), "angle": np.angle(np.exp(1j * x) @ r) + turn}

    x = np.random.default_rng(0).vonmises(np.repeat([3.1, 0], 100), 6)
    verdicts = [comparisons.check_step(partial(step, turn=t), x, VonMises(), 2).verdict for t in (0, 2 * np.pi, 6.283)]
    assert verdicts == ["confirmed", "confirmed", "refuted"]


def test_a_step_without_logarithms_is_not_tried_where_its_densities_underflow():
    x = np.random.default_rng(0).weibull(40, 300) * np.repeat([1, 1.3, 30], [145, 145, 10])
    assert comparisons.check_step(weibull_step, x, WEIBULL, 2).ok


@pytest.mark.parametrize(
    ("case", "fault", "parameter", "stage", "slip"),
    [
        ("weibull", "no weights", "weights", "E-step", "the E-step leaves out the weights"),
        ("weibull", "tempered", "weights", "E-step", None),
        ("weibull", "frozen weights", "weights", "M-step", "'weights' is never updated"),
        ("weibull", "frozen shape", "shape", "M-step", "'shape' is never updated"),
        ("weibull", "shrunk shape", "shape", "M-step", None),
        ("weibull", "unweighted logs", "shape", "M-step", None),
        ("weibull", "old shape in scale", "scale", "M-step", None),
        ("weibull", "mean as scale", "scale", "M-step", None),
        ("lognormal", "log of the mean", "mu1", "M-step", None),
        ("lognormal", "n - 1", "log_SD", "M-step", None),
        ("geometric", "counted from 0", "k", "M-step", None),
    ],
)
def test_a_planted_fault_is_traced_to_its_parameter_and_half(case, fault, parameter, stage, slip):
    family, x, step, _ = CASES[case]
    report = comparisons.check_step(partial(step, fault=fault), x, family, 2, tries=6)
    assert (report.verdict, report.parameter, report.stage, report.slip) == ("refuted", parameter, stage, slip)
    in_history = comparisons.check_history(x, iterations(case, 3, fault), family)
    assert (in_history.iteration, in_history.parameter, in_history.slip) == (1, parameter, slip)
    assert in_history.stage in (stage, None)


def test_a_fixed_value_that_moves_comes_before_what_follows_from_it():
    report = comparisons.check_step(weibull_step, HOURS, WEIBULL, 2, fixed={"shape": [1, 5]}, tries=3)
    assert (report.parameter, report.entries[0].fixed) == ("shape", True)


def test_no_half_is_blamed_where_no_weights_bear_witness():
    def step(p, x):
        return weibull_step(p, x, "unweighted logs") | {"weights": p["weights"]}

    for fixed in ({"weights": [0.3, 0.7]}, None):
        report = comparisons.check_step(step, HOURS, WEIBULL, 2, fixed=fixed, tries=6)
        assert (report.verdict, report.stage, report.slip) == ("refuted", None, None)


def test_a_parameter_may_be_called_sds():
    class Normal(em.Family):
        parameters = (em.Real("means"), em.Positive("sds"))

        def log_density(self, x, means, sds):
            return stats.norm.logpdf(x, means, sds)

        def simulate(self, rng, size, means, sds):
            return rng.normal(means, sds, size)

    report = comparisons.check_step(lambda p, x: p, np.log(INCOMES), Normal(), 2, tries=3)
    assert (report.slip, report.notes) == ("the parameters are returned unchanged", ())


@pytest.mark.parametrize("heading", ["{}_{}", "{}{}", "{}[{}]", "{}.{}"])
@pytest.mark.parametrize("case", CASES)
def test_a_printed_history_is_read_by_the_familys_own_names(case, heading, tmp_path):
    family, x, _, _ = CASES[case]
    rows = [{heading.format(n, c + 1): v[c] for n, v in row.items() for c in (0, 1)} for row in iterations(case, 5)]
    pd.DataFrame(rows).to_csv(tmp_path / "history.csv", float_format="%.5g", index_label="iteration")
    assert comparisons.check_history(x, tmp_path / "history.csv", family).ok
    assert comparisons.check_history(x, pd.DataFrame(rows).drop(3), family).iteration == 3


@pytest.mark.parametrize(
    ("columns", "read"),
    [
        (["weights1", "mu1", "mu2", "mu11", "mu1_2"], [("weights", 1), ("mu", 1), ("mu", 2), ("mu1", 1), ("mu1", 2)]),
        (["weights", "mu", "mu1"], [("weights",), ("mu",), ("mu1",)]),
        (["Weights_1", "a_1", "A_1", "MU_1", "mu_hat_1"], [("weights", 1), ("a", 1), ("A", 1), ("mu", 1)]),
    ],
)
def test_names_that_could_be_taken_for_each_other(columns, read):
    class Confusing(em.Family):
        parameters = tuple(map(em.Real, ["mu", "mu1", "a", "A"]))

    assert [
        (place.name, *place.index) for place in places(columns, axes_by_name(em.Model(Confusing(), 1))).values()
    ] == read


@pytest.mark.parametrize("case", CASES)
def test_a_converged_fit_is_confirmed_in_every_form(case, tmp_path):
    family, x, _, _ = CASES[case]
    parameters = iterations(case, 200)[-1]
    printed = {name: [f"{value:.4g}" for value in values] for name, values in parameters.items()}
    fit = em.fit(x, family, 2)
    em.save(fit, tmp_path / "fit.json")
    for fitted in (parameters, printed, parameters | {"family": case}, fit, tmp_path / "fit.json"):
        assert audit(x, fitted, family).verdict.em == "confirmed"
    assert audit(x, fit).verdict.em == "confirmed"


def test_a_saved_fit_needs_the_family_that_it_was_saved_with(tmp_path):
    em.save(em.fit(HOURS, WEIBULL, 2), tmp_path / "fit.json")
    with pytest.raises(em.InputError, match="'weibull' is not built in"):
        audit(HOURS, tmp_path / "fit.json")
    for other in (LogNormal(), em.Exponential()):
        with pytest.raises(em.InputError, match="stored with the family 'weibull'"):
            audit(HOURS, tmp_path / "fit.json", other)
    with pytest.raises(em.InputError, match="which family"):
        audit(HOURS, WEIBULL_START)


def test_an_early_stop_is_told_from_a_wrong_update():
    assert audit(HOURS, iterations("weibull", 1)[-1], WEIBULL).verdict.causes == ["stopped_early"]
    report = audit(HOURS, iterations("weibull", 200, "frozen shape")[-1], WEIBULL)
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["wrong_step"])
    assert "'shape' is not what the M-step gives" in report.findings[0].message


@pytest.mark.parametrize("n", [1, 3, 8, 20])
def test_a_claim_may_lag_by_any_step(n):
    before, after = iterations("weibull", n)[-2:]
    assert (
        "wrong_likelihood"
        not in audit(HOURS, after | {"log_likelihood": weibull_total(before)}, WEIBULL).verdict.causes
    )


@pytest.mark.parametrize(("factor", "words"), [(1.01, "Check the density"), (1 / 300, "mean per row"), (-1, "sign")])
def test_a_wrong_claim_is_no_lag(factor, words):
    best = iterations("weibull", 200)[-1]
    report = audit(HOURS, best | {"log_likelihood": factor * weibull_total(best)}, WEIBULL)
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["wrong_likelihood"])
    assert words in report.findings[0].message
