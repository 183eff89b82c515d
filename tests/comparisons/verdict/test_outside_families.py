"""The cross-check, the audit's verdict and the selection, on families that the package does not know."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats

import bayes
import comparisons
import em


class LognormalTwin(bayes.Family):
    def priors(self, x):
        return {
            "mu": bayes.Prior(pm.Normal, mu=np.log(x).mean(), sigma=5),
            "sigma": bayes.Prior(pm.LogNormal, mu=0, sigma=1),
        }

    def component(self, mu, sigma):
        return pm.LogNormal.dist(mu, sigma)


class Lognormal(em.Family):
    parameters = (em.Real("mu"), em.Positive("sigma"))
    twin = LognormalTwin()

    def log_density(self, x, mu, sigma):
        return -(((np.log(x) - mu) / sigma) ** 2) / 2 - np.log(x * sigma * np.sqrt(2 * np.pi))

    def simulate(self, rng, size, mu, sigma):
        return rng.lognormal(mu, sigma, size)


class GeometricTwin(bayes.Family):
    def priors(self, x):
        return {"p": bayes.Prior(pm.Beta, alpha=1, beta=1)}

    def component(self, p):
        return pm.Geometric.dist(p)


class Geometric(em.Family):
    parameters = (em.Probability("p"),)
    twin = GeometricTwin()

    def log_density(self, x, p):
        return special.xlog1py(x - 1, -p) + np.log(p)

    def simulate(self, rng, size, p):
        return rng.geometric(p, size)


class WithoutJacobian(Lognormal):
    def log_density(self, x, mu, sigma):
        return super().log_density(x, mu, sigma) + np.log(x)


class SigmaAsVariance(Lognormal):
    def log_density(self, x, mu, sigma):
        return super().log_density(x, mu, np.sqrt(sigma))


class CountsFromZero(Geometric):
    def log_density(self, x, p):
        return super().log_density(x + 1, p)


class WithoutTwin(Lognormal):
    twin = None


class InBase(Lognormal):
    """Its constructor sets something that no field shows."""

    def __init__(self, base):
        self.base = base

    def log_density(self, x, mu, sigma):
        return super().log_density(x, mu, sigma * self.base)


class TitledInBase(InBase):
    @property
    def title(self):
        return f"lognormal, base {self.base}"


SIZES = np.random.default_rng(0).lognormal(np.repeat([0.0, 3.0], [120, 180]), 0.5)
WAITS = np.random.default_rng(0).geometric(np.repeat([0.6, 0.05], 200))


def test_a_lognormal_mixture_is_confirmed_at_the_normal_mixture_of_the_logarithms():
    report, of_logs = comparisons.compare(SIZES, Lognormal(), 2), em.fit(np.log(SIZES), em.Gaussian(), 2)
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes) == ("confirmed", "agrees", [])
    assert report.fit.log_likelihood == pytest.approx(of_logs.log_likelihood - np.log(SIZES).sum(), abs=1e-5)
    assert report.posterior.mean["mu"] == pytest.approx(of_logs.parameters["means"].ravel(), abs=0.01)
    assert {variable.name for variable in report.pymc_model.free_RVs} == {"weights", "mu", "sigma"}


def test_a_discrete_family_is_confirmed_at_scipys_maximum():
    def loss(values):
        weight, *p = special.expit(values)
        return -np.log(stats.geom.pmf(WAITS[:, None], p) @ [weight, 1 - weight]).sum()

    report = comparisons.compare(WAITS, Geometric(), 2)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")
    assert report.fit.log_likelihood == pytest.approx(-optimize.minimize(loss, [0, 0.5, -3]).fun, abs=1e-5)


@pytest.mark.parametrize(
    ("x", "family", "fault"),
    [
        (SIZES, WithoutJacobian(), "a constant is missing"),
        (SIZES, SigmaAsVariance(), "density itself is wrong"),
        (WAITS, CountsFromZero(), "density itself is wrong"),
    ],
)
def test_a_density_that_disagrees_with_its_twin_is_refuted(x, family, fault):
    compared = comparisons.compare(x, family, 2, posterior=False)
    audited = comparisons.audit(x, compared.fit.parameters, family, posterior=False)
    for report in (compared, audited):
        assert (report.verdict.em, report.verdict.causes) == ("refuted", ["wrong_likelihood"])
        assert fault in report.findings[0].message


def test_an_early_stop_and_a_saddle_are_refuted():
    def verdict(start, **options):
        found = comparisons.compare(SIZES, Lognormal(), 2, start=start, accelerate=False, posterior=False, **options)
        return found.verdict.em, found.verdict.causes

    assert verdict({"mu": [0.5, 2.5], "sigma": [1, 1]}, max_iter=1) == ("refuted", ["stopped_early"])
    assert verdict({"mu": [1.5, 1.5], "sigma": [1, 1]}) == ("refuted", ["saddle"])


@pytest.mark.parametrize(("x", "family"), [(SIZES, Lognormal()), (WAITS, Geometric())])
def test_an_audit_confirms_the_maximum_and_finds_no_misfit(x, family):
    fit = em.fit(x, family, 2)
    report = comparisons.audit(x, fit.parameters | {"log_likelihood": fit.log_likelihood}, family)
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes) == ("confirmed", "agrees", [])
    assert report.predictive


def test_an_audit_refutes_and_repairs_a_fit_that_is_off():
    fit = em.fit(SIZES, Lognormal(), 2)
    off = fit.parameters | {"mu": fit.parameters["mu"] + [0.2, 0]}
    report = comparisons.audit(SIZES, off, Lognormal(), posterior=False)
    assert report.verdict.em == "refuted"
    assert report.repaired.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-5)


def test_an_audit_finds_that_one_component_does_not_suit_two_groups():
    report = comparisons.audit(WAITS, em.fit(WAITS, Geometric(), 1).parameters, Geometric())
    assert (report.verdict.em, report.verdict.causes) == ("confirmed", ["misfit"])


def test_every_score_chooses_the_true_k():
    choices = comparisons.select(SIZES, Lognormal(), [1, 2], loo=True).choices
    assert {name: chosen.k for name, chosen in choices.items()} == {"BIC": 2, "AIC": 2, "ICL": 2, "LOO": 2}


def test_the_ratio_test_rejects_one_component_for_two_groups():
    selection = comparisons.select(WAITS, Geometric(), [1, 2], lrt=19)
    test = selection.candidates[0].test
    assert (selection.choices["LRT"].k, test.p_value, test.failed) == (2, 1 / 20, 0)


def test_loo_matches_the_exact_leave_one_out_of_a_conjugate_model():
    x = np.random.default_rng(0).geometric(0.3, 80)
    (candidate,) = comparisons.select(x, Geometric(), [1], loo=True).candidates
    failures = x - 1
    exact = -2 * stats.betanbinom.logpmf(failures, 1, len(x), 1 + failures.sum() - failures).sum()
    assert candidate.loo.value == pytest.approx(exact, abs=0.3)  # four Monte Carlo errors of twice a sum with sd 1.4


def test_without_a_twin_only_what_needs_pymc_is_refused():
    assert comparisons.select(SIZES, WithoutTwin(), [1, 2]).best.model.k == 2
    with pytest.raises(em.InputError, match="no twin"):
        comparisons.select(SIZES, WithoutTwin(), [1], loo=True)
    with pytest.raises(em.InputError, match="no twin"):
        comparisons.compare(SIZES, WithoutTwin(), 1)


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ([Lognormal(), Geometric()], "give one family"),
        ([Lognormal(), SigmaAsVariance()], "give one family"),
        ([InBase(2), InBase(10)], "a `title` of its own"),
    ],
)
def test_two_families_are_never_taken_for_one(families, message):
    with pytest.raises(em.InputError, match=message):
        comparisons.select(WAITS, families, [1])


def test_two_objects_of_one_class_are_told_apart_by_their_titles():
    candidates = comparisons.select(SIZES, [TitledInBase(2), TitledInBase(10)], [1]).candidates
    sigmas = {candidate.title: candidate.fit.parameters["sigma"].item() for candidate in candidates}
    sd = np.log(SIZES).std()
    assert sigmas == pytest.approx({"lognormal, base 2": sd / 2, "lognormal, base 10": sd / 10}, rel=1e-4)
