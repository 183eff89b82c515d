"""Families from outside, with nothing but their priors and their component."""

from collections.abc import Callable
from dataclasses import dataclass

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytest
from arviz_stats.base import array_stats
from scipy import optimize, stats
from scipy.special import gammaln, logsumexp

import bayes
from bayes import Prior


class Weibull(bayes.Family):
    def priors(self, x):
        return {
            "shape": Prior(pm.LogNormal, mu=0, sigma=1),
            "scale": Prior(pm.LogNormal, mu=np.log(np.median(x)), sigma=2),
        }

    def component(self, shape, scale):
        return pm.Weibull.dist(shape, scale)


class LogNormal(bayes.Family):
    def priors(self, x):
        return {"mu": Prior(pm.Normal, mu=np.log(x).mean(), sigma=3), "sigma": Prior(pm.HalfNormal, sigma=2)}

    def component(self, mu, sigma):
        return pm.LogNormal.dist(mu, sigma)


class Gamma(bayes.Family):
    def priors(self, x):
        return {"shape": Prior(pm.Uniform, lower=0, upper=500), "mean": Prior(pm.InverseGamma, alpha=1, beta=x.mean())}

    def component(self, shape, mean):
        return pm.Gamma.dist(shape, shape / mean)


class Student(bayes.Family):
    def priors(self, x):
        return {
            "location": Prior(pm.Cauchy, alpha=np.median(x), beta=x.std()),
            "scale": Prior(pm.HalfCauchy, beta=x.std()),
            "df": Prior(pm.Gamma, alpha=2, beta=0.1),
        }

    def component(self, location, scale, df):
        return pm.StudentT.dist(df, mu=location, sigma=scale)


class NegativeBinomial(bayes.Family):
    def priors(self, x):
        return {
            "mean": Prior(pm.Exponential, scale=2 * x.mean()),
            "shape": Prior(pm.TruncatedNormal, mu=2, sigma=20, lower=0),
        }

    def component(self, mean, shape):
        return pm.NegativeBinomial.dist(mu=mean, alpha=shape)


class Geometric(bayes.Family):
    def priors(self, x):
        return {"p": Prior(pm.Beta, alpha=2, beta=3)}

    def component(self, p):
        return pm.Geometric.dist(p)


@dataclass
class Case:
    family: bayes.Family
    scipy: Callable
    truth: dict

    def simulate(self, seed, n=600):
        rng, truth = np.random.default_rng(seed), self.parameters()
        classes = rng.choice(len(truth["weights"]), n, p=truth.pop("weights"))
        return self.scipy(**{name: value[classes] for name, value in truth.items()}).rvs(random_state=rng)

    def parameters(self):
        return {name: np.array(value, float) for name, value in self.truth.items()}

    def log_likelihood(self, x, parameters):
        own = self.scipy(**{name: value for name, value in parameters.items() if name != "weights"})
        log_density = getattr(own, "logpdf", None) or own.logpmf
        return logsumexp(log_density(x[:, None]), 1, b=parameters["weights"]).sum()

    def maximum(self, x, fixed=()):
        """SciPy's, from the truth. A location moves in units of the scale, and all else by factors."""
        truth = self.parameters()

        def loss(vector):
            moves = dict(zip(truth, vector.reshape(len(truth), -1), strict=True))
            moves |= {name: np.where(np.isnan(fixed[name]), moves[name], 0) for name in fixed}
            moved = {name: truth[name] * np.exp(move) for name, move in moves.items() if name not in ("location", "mu")}
            moved |= {name: truth[name] + moves[name] * truth.get("scale", 1) for name in moves.keys() - moved.keys()}
            return -self.log_likelihood(x, moved | {"weights": moved["weights"] / moved["weights"].sum()})

        start = np.zeros(len(truth) * len(truth["weights"]))
        return -optimize.minimize(loss, start, method="L-BFGS-B", tol=1e-13, options={"eps": 1e-6}).fun


def weibull(unit):
    truth = {"weights": [0.3, 0.7], "shape": [1.2, 6], "scale": [unit, 5 * unit]}
    return Case(Weibull(), lambda shape, scale: stats.weibull_min(shape, scale=scale), truth)


def student(offset, unit):
    truth = {"weights": [0.4, 0.6], "location": [offset, offset + 7 * unit], "scale": [unit, 1.5 * unit], "df": [3, 4]}
    return Case(Student(), lambda location, scale, df: stats.t(df, location, scale), truth)


CASES = {
    "weibull": weibull(1),
    "tiny weibull": weibull(1e-30),
    "huge weibull": weibull(1e30),
    "lognormal": Case(
        LogNormal(),
        lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        {"weights": [0.5, 0.45, 0.05], "mu": [-14, -10, -3], "sigma": [1, 0.4, 0.7]},
    ),
    "gamma": Case(
        Gamma(),
        lambda shape, mean: stats.gamma(shape, scale=mean / shape),
        {"weights": [0.3, 0.3, 0.4], "shape": [0.8, 40, 100], "mean": [1e3, 1e4, 2e4]},
    ),
    "student far from zero": student(1e6, 1e-2),
    "tiny student": student(0, 1e-20),
    "negative binomial": Case(
        NegativeBinomial(),
        lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)),
        {"weights": [0.6, 0.4], "mean": [3, 40], "shape": [2, 8]},
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def searched(twin, seed):
    search = bayes.Search(twin, np.random.default_rng(seed), is_sound=lambda parameters: True)
    search.run_round()
    search.converge(search.maxima[0])
    return search.maxima


def reaches(maxima, level):
    return any(optimum.converged and abs(optimum.value - level) < 1e-3 for optimum in maxima)


@every_case
def test_both_likelihoods_are_scipys(case):
    x, truth = case.simulate(0), case.parameters()
    twin, expected = bayes.Mixture(case.family, x, len(truth["weights"])), case.log_likelihood(x, truth)
    assert twin.log_likelihood(truth) == pytest.approx(expected, rel=1e-10)
    assert twin.pymc_model_log_likelihood(truth) == pytest.approx(expected, rel=1e-10)
    assert twin.target("likelihood")(twin.coordinates(truth))[0] == pytest.approx(expected, rel=1e-9)


@every_case
@pytest.mark.parametrize("seed", range(3))
def test_the_first_round_of_the_search_reaches_the_maximum(case, seed):
    x = case.simulate(seed)
    assert reaches(searched(bayes.Mixture(case.family, x, len(case.truth["weights"])), seed), case.maximum(x))


@every_case
def test_the_search_keeps_fixed_values(case):
    x, truth = case.simulate(0), case.parameters()
    *_, name = truth
    fixed = {name: np.where(np.arange(len(truth[name])) == 1, truth[name], np.nan)}
    maxima = searched(bayes.Mixture(case.family, x, len(truth[name]), fixed=fixed), 0)
    assert maxima[0].parameters[name][1] == truth[name][1]
    assert reaches(maxima, case.maximum(x, fixed))


@pytest.mark.parametrize("seed", range(3))
def test_rounding_on_the_way_to_a_limit_is_not_taken_for_a_gain(seed):
    """Poisson counts send a negative binomial's shape to infinity. The oracle has no log-gammas to cancel."""
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.repeat([1, 2, 3, 17, 20, 23], [80, 150, 80, 90, 120, 90]))[:500]
    search = bayes.Search(bayes.Mixture(NegativeBinomial(), x, 2), rng, is_sound=lambda parameters: True)
    search.run_round()
    search.run_round()
    weights, mean, shape = search.maxima[0].parameters.values()
    rising = np.log1p(np.arange(x.max())[:, None] / shape).cumsum(0)[x - 1]
    log_density = (
        rising + x[:, None] * np.log(mean) - gammaln(x + 1)[:, None] - (shape + x[:, None]) * np.log1p(mean / shape)
    )
    assert shape.min() > 1e5
    assert search.maxima[0].value == pytest.approx(logsumexp(log_density, 1, b=weights).sum(), abs=5e-4)


def test_a_large_sample_is_searched_on_some_of_its_rows():
    case = CASES["weibull"]
    x = case.simulate(0, 30_000)
    assert reaches(searched(bayes.Mixture(case.family, x, 2), 0), case.maximum(x))


@pytest.mark.parametrize("times", [1, 1e7])
def test_counts_are_repeated_rows(times):
    case = CASES["negative binomial"]
    x = case.simulate(0)
    values, counts = np.unique(x, return_counts=True)
    twin = bayes.Mixture(case.family, values, 2, counts=times * counts)
    assert twin.priors["mean"].settings["scale"] == pytest.approx(2 * x.mean(), rel=1e-4)
    assert searched(twin, 0)[0].value / times == pytest.approx(case.maximum(x), abs=1e-4)


def test_draws_and_the_map_follow_a_conjugate_posterior():
    twin, rng = (
        bayes.Mixture(Geometric(), np.array([1, 4, 2, 9]), 1, prior={"p": {"alpha": 5}}),
        np.random.default_rng(0),
    )
    alpha, beta = 5 + 4, 3 + 12
    modes = bayes.find_modes(twin, rng)
    draws = next(bayes.rounds(twin, modes, twin.labellings, rng, 1000)).draws["p"].squeeze(-1)
    assert str(twin.priors["p"]) == "Beta(alpha 5, beta 3)"
    assert abs(draws.mean() - alpha / (alpha + beta)) < 4 * array_stats.mcse(draws, method="mean")
    assert bayes.find_map(twin, modes)[0].parameters["p"] == pytest.approx((alpha - 1) / (alpha + beta - 2), rel=1e-5)


def test_a_value_can_be_fixed_on_a_boundary_and_an_estimate_moved_off_one():
    x = np.array([1] * 30 + [2, 3, 5, 8, 9, 14] * 3)
    fixed = bayes.Mixture(Geometric(), x, 2, fixed={"p": np.array([1, np.nan])})
    best = searched(fixed, 0)[0]
    expected = np.log(stats.geom.pmf(x[:, None], best.parameters["p"]) @ best.parameters["weights"]).sum()
    assert best.value == pytest.approx(expected, rel=1e-12)
    assert bayes.local_optima(bayes.Mixture(Geometric(), x, 2), best.parameters).inward.value > best.value - 1e-3


@every_case
def test_the_pymc_models_posterior_is_the_compiled_one(case):
    truth, rng = case.parameters(), np.random.default_rng(0)
    *_, name = truth
    k = len(truth[name])
    fixed = {name: np.where(np.arange(k) == 0, truth[name], np.nan)}
    twin = bayes.Mixture(case.family, case.simulate(0, 50), k, fixed=fixed)
    model, mode = twin.pymc_model, pytensor.compile.Mode("py", "fast_compile")
    log_posterior, gaps = model.compile_logp(mode=mode), []
    for vector in twin.coordinates(truth) + 0.1 * rng.normal(size=(3, twin.size)):
        values = twin.parameters(vector)
        values[f"{name}_free"], point = values[name][1:], {}
        for rv in model.free_RVs:
            value, transform = pytensor.tensor.as_tensor(values[rv.name]), model.rvs_to_transforms[rv]
            value = transform.forward(value, *rv.owner.inputs) if transform else value
            point[model.rvs_to_values[rv].name] = value.eval(mode=mode)
        gaps.append(log_posterior(point) - twin.target("posterior")(vector)[0])
    assert np.ptp(gaps) < 1e-6


class Spheres(bayes.Family):
    def priors(self, x):
        return {"centre": Prior(pm.Normal, mu=x.mean(0), sigma=2 * x.std(0))}

    def component(self, centre):
        return pm.MvNormal.dist(centre, np.eye(2))


def test_a_parameter_can_be_an_array_and_a_row_several_columns():
    groups = np.random.default_rng(0).normal(size=(2, 100, 2)) + np.array([[[0, 50]], [[30, 0]]])
    centres = searched(bayes.Mixture(Spheres(), np.vstack(groups), 2), 0)[0].parameters["centre"]
    np.testing.assert_allclose(centres[centres[:, 0].argsort()], groups.mean(1), atol=1e-4)


X = np.array([0.5, 1, 2, 4])
AT = {"weights": np.ones(1), "scale": np.array([2.0])}


def defined_with(default):
    class KnownShape(bayes.Family):
        shape = default

        def priors(self, x):
            return {"scale": Prior(pm.HalfNormal, sigma=x.mean())}

        def component(self, scale):
            return pm.Weibull.dist(self.shape, scale)

    return KnownShape


def test_a_graph_serves_the_same_statement_and_no_other():
    family = defined_with(1.5)()
    graph = bayes.Mixture(family, X, 1).graph
    assert bayes.Mixture(family, 7 * X[:3], 2).graph is graph
    assert bayes.Mixture(cloudpickle.loads(cloudpickle.dumps(family)), X, 1).graph is graph
    assert bayes.Mixture(defined_with(1.5)(), X, 1).graph is graph
    assert bayes.Mixture(family, X, 1).pymc_model_log_likelihood(AT) < 0
    family.shape = 3.0
    for changed in (family, defined_with(3.0)()):
        twin, expected = bayes.Mixture(changed, X, 1), stats.weibull_min.logpdf(X, 3, scale=2).sum()
        assert twin.log_likelihood(AT) == pytest.approx(expected, rel=1e-12)
        assert twin.pymc_model_log_likelihood(AT) == pytest.approx(expected, rel=1e-12)


def stating(priors=lambda: {"rate": Prior(pm.HalfNormal, sigma=1)}, component=lambda rate: pm.Exponential.dist(rate)):
    members = {"priors": lambda self, x: priors(), "component": staticmethod(component)}
    return type("Mine", (bayes.Family,), members)()


@pytest.mark.parametrize(
    ("family", "words"),
    [
        (Weibull, "an instance"),
        (stating(priors=lambda: None), "a prior for each parameter"),
        (stating(priors=lambda: {"rate": pm.HalfNormal.dist()}), "a prior for each parameter"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfNormal.dist())}), "continuous distributions"),
        (stating(priors=lambda: {"rate": Prior(pm.Poisson, mu=1)}), "continuous distributions"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfNormal, sigma="wide")}), "plain numbers"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfNormal, sigma=np.nan)}), "must be finite"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfNormal, sigma=-1)}), "needs sigma > 0"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfNormal, sd=1)}), "does not take"),
        (stating(priors=lambda: {"rate": Prior(pm.HalfFlat)}), "improper"),
        (stating(priors=lambda: {"rate": Prior(pm.Dirichlet, a=[1, 1])}), "single numbers"),
        (stating(priors=lambda: {"weights": Prior(pm.HalfNormal, sigma=1)}), "cannot name"),
        (stating(component=lambda lam: pm.Exponential.dist(lam)), "must take the parameters rate"),
        (stating(component=lambda rate: stats.expon(rate)), "made with .dist"),
        (stating(component=lambda rate: pm.Exponential), "made with .dist"),
        (stating(component=lambda rate: 2 * pm.Exponential.dist(rate)), "made with .dist"),
        (stating(component=lambda rate: pm.Exponential("x", rate)), "no named variable"),
        (stating(component=lambda rate: pm.Exponential.dist(float(rate))), "from PyTensor tensors"),
        (stating(component=lambda rate: pm.Exponential.dist(1.0)), "leading axes"),
        (stating(component=lambda rate: pm.MvNormal.dist(rate, np.eye(1))), "a single number"),
        (stating(component=lambda rate: pm.Exponential.dist(rate * pytensor.shared(2.0))), "depend only on"),
        (stating(component=lambda rate: pm.Poisson.dist(rate)), "whole numbers"),
        (stating(component=lambda rate: pm.Beta.dist(rate, 1)), "no density"),
    ],
)
def test_what_cannot_be_a_mixture_is_refused(family, words):
    with pytest.raises(bayes.FamilyError, match=words):
        bayes.Mixture(family, X, 2)


def test_settings_that_pymc_refuses_are_named():
    with pytest.raises(bayes.PriorError):
        bayes.Mixture(Weibull(), X, 2, prior={"shape": {"sigma": -1}})


def test_an_estimate_outside_a_priors_range_has_a_likelihood_but_is_not_climbed_from():
    twin, estimate = (
        bayes.Mixture(Gamma(), X, 1),
        {"weights": np.ones(1), "shape": np.array([600.0]), "mean": np.ones(1)},
    )
    assert twin.log_likelihood(estimate) == pytest.approx(stats.gamma.logpdf(X, 600, scale=1 / 600).sum(), rel=1e-12)
    with pytest.raises(bayes.PriorError, match="rules out the estimate 600"):
        bayes.local_optima(twin, estimate)
