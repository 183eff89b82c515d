"""The ordinary PyMC model of a report, and that `same_likelihood` holds both it and the compiled function to EM."""

import pickle
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayes.mixture
import bayes.model
import comparisons
import em
from bayes.compiled import BY_ROW, GRADIENT, TARGET

COUNTS = np.array([0, 1, 1, 2, 2, 3, 8, 9, 11, 11, 12, 14])
PRIOR = {"rate": {"shape": 3, "rate": 0.5}}


def compare(**options):
    return comparisons.compare(COUNTS, em.Poisson(), 2, posterior=False, **options)


def audit(**options):
    return comparisons.audit(
        COUNTS, em.fit(COUNTS, em.Poisson(), 2).parameters, em.Poisson(), posterior=False, **options
    )


@pytest.mark.parametrize("run", [compare, audit])
def test_the_model_has_the_data_and_the_prior_of_the_report(run):
    prior = {"rate": dict(PRIOR["rate"])}
    report = run(prior=prior)
    prior["rate"]["shape"] = 100
    model = pm.model.transform.conditioning.remove_value_transforms(report.pymc_model)
    weights, rate = np.array([0.3, 0.7]), np.array([2.0, 9.0])
    expected = np.log(stats.poisson.pmf(COUNTS[:, None], rate) @ weights).sum()
    expected += stats.gamma.logpdf(rate, 3, scale=2).sum() + stats.dirichlet.logpdf(weights, [1, 1])
    assert model.compile_logp(mode="FAST_COMPILE")({"weights": weights, "rate": rate}) == pytest.approx(expected)


@pytest.mark.parametrize("run", [compare, audit])
def test_a_report_keeps_its_model_and_still_pickles(run):
    report = run(prior=PRIOR)
    with report.pymc_model:
        pm.Deterministic("ratio", report.pymc_model["rate"][1] / report.pymc_model["rate"][0])
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_dict() == report.to_dict()
    assert set(report.pymc_model.named_vars) - set(copy.pymc_model.named_vars) == {"ratio"}


@pytest.fixture
def wrong_ordinary_model(monkeypatch):
    """Its `pm.Mixture` has the weights in reverse."""
    mixture = pm.Mixture
    monkeypatch.setattr(bayes.model, "_functions", {})
    monkeypatch.setattr(pm, "Mixture", lambda name, w, component, **rest: mixture(name, w[::-1], component, **rest))


@pytest.fixture
def wrong_compiled_function(monkeypatch):
    """Its log-likelihoods, of each row and in total, are 1% too large."""
    compiled = bayes.mixture.compiled

    def spoilt(family, mixing):
        graph = compiled(family, mixing)

        def call(*arguments):
            results = list(graph.call(*arguments))
            for place in (TARGET, GRADIENT, BY_ROW):
                results[place] = 1.01 * results[place]
            return results

        return replace(graph, call=call)

    monkeypatch.setattr(bayes.mixture, "compiled", spoilt)


@pytest.mark.parametrize("run", [compare, audit])
@pytest.mark.parametrize("fault", ["wrong_ordinary_model", "wrong_compiled_function"])
def test_a_fault_in_either_form_is_caught_and_not_blamed_on_em(request, fault, run):
    assert run().verdict.em == "confirmed"
    request.getfixturevalue(fault)
    report = run()
    assert (report.checks[0].name, report.checks[0].status) == ("same_likelihood", "fails")
    assert (report.verdict.em, report.verdict.causes) == ("inconclusive", ["wrong_likelihood"])
    assert "fault is the twin's" in report.findings[0].message


@pytest.mark.parametrize(
    ("family", "by_component"),
    [
        (em.Poisson(), lambda x, p: stats.poisson.logpmf(x, p["rate"])),
        (em.Binomial(10**10), lambda x, p: stats.binom.logpmf(x, 10**10, p["p"])),
    ],
)
def test_counts_beyond_32_bits_stay_whole(family, by_component):
    x = np.random.default_rng(0).poisson(np.repeat([1e9, 6e9], 50))
    report = comparisons.compare(x, family, 2, posterior=False)
    model, parameters = report.pymc_model, report.fit.parameters
    np.testing.assert_array_equal(model.rvs_to_values[model["observed"]].eval(), x)
    expected = special.logsumexp(by_component(x[:, None], parameters), axis=1, b=parameters["weights"]).sum()
    assert (report.verdict.em, report.fit.log_likelihood) == ("confirmed", pytest.approx(expected, abs=0.01))
