"""Posteriors with several modes. The quantiles are from over a million sweeps of an independent Gibbs sampler."""

import pickle

import arviz
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes
import comparisons
import em
from comparisons.verdict.twin import twin

LEVELS = np.array([0.1, 0.5, 0.9])
OVERLAP_PRIOR = {"means": {"mean": 0.7272, "sd": 6.008}, "covariances": {"df": 2.0, "scale": 0.2256}}
OVERLAP = {"least weight": [0.1016053, 0.2984959, 0.4567999], "mean of the heaviest": [-1.42999, 1.485165, 2.910433]}
FAITHFUL = {"least weight": [0.04231627, 0.1287939, 0.1761611], "mean of the heaviest": [4.253283, 4.299277, 4.348336]}
GALAXIES = {
    "least weight": [0.005443984, 0.02194229, 0.04718795],
    "mean of the heaviest": [19781.46, 22047.99, 23085.03],
}
TWO_WAYS = {"x": [1] * 6 + [98] * 4, "family": em.Binomial(100), "k": 2, "fixed": {"weights": [0.58, 0.42]}}
ODDS = 0.58**2 / (0.58**2 + 0.42**2)


def assert_quantiles(report, weights, means, expected):
    found = {
        "least weight": weights.min(-1),
        "mean of the heaviest": np.take_along_axis(means, weights.argmax(-1)[..., None], -1),
    }
    errors = np.sqrt(LEVELS * (1 - LEVELS) / report.posterior.min_ess + 0.006**2)  # with the reference's own
    assert report.verdict.posterior != "inconclusive"
    for name, points in expected.items():
        assert (np.abs((found[name].reshape(-1, 1) < points).mean(0) - LEVELS) < 4 * errors).all(), name


def assert_gaussian_quantiles(report, expected):
    draws = report.posterior.draws
    assert_quantiles(report, draws["weights"], draws["means"][..., 0], expected)


def test_thirty_overlapping_rows(dataset):
    assert_gaussian_quantiles(comparisons.compare(dataset("overlap30"), em.Gaussian(), 2, prior=OVERLAP_PRIOR), OVERLAP)


def test_the_same_rows_under_a_users_model(dataset):
    x = dataset("overlap30")["x"].to_numpy()
    with pm.Model() as model:
        w, mu = pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 0.7272, 6.008, shape=2)
        pm.NormalMixture("x", w, mu, pm.math.sqrt(pm.InverseGamma("v", 1, 0.2256 / 2, shape=2)), observed=x)
    fit = em.fit(x, em.Gaussian(), 2).parameters
    report = comparisons.audit(
        model, {"w": fit["weights"], "mu": fit["means"].ravel(), "v": fit["covariances"].ravel()}
    )
    draws = report.posterior.draws
    assert_quantiles(report, draws["w"], draws["mu"], OVERLAP)
    assert report.to_dict()["posterior"]["sampler"] == ["nuts", "independent"]
    assert len({tuple(own) for own in report.label_switching.chain_labellings}) == 2
    terms = draws["w"][..., None] * stats.norm.pdf(x, draws["mu"][..., None], np.sqrt(draws["v"][..., None]))
    np.testing.assert_allclose(report.trace["log_likelihood"]["x"], np.log(terms.sum(-2)), rtol=1e-5)
    assert "log_likelihood" not in pickle.loads(pickle.dumps(report)).trace


def test_old_faithful_with_three_components(dataset):
    report = comparisons.compare(dataset("faithful"), em.Gaussian(), 3)
    assert_gaussian_quantiles(report, FAITHFUL)
    assert "multimodal" in report.verdict.causes
    assert all(row.skew is None for row in report.table)


def test_a_nested_models_fit_is_compared_by_features_of_the_whole_mixture(dataset):
    prior = {"covariances": {"scale": 514300.0}}
    report = comparisons.compare(dataset("galaxies")["velocity"], em.Gaussian(), 6, prior=prior)
    assert_gaussian_quantiles(report, GALAXIES)
    assert (report.verdict.em, report.fit.degenerate) == ("inconclusive", True)
    assert {row.label.split()[0] for row in report.table if row.inside is not None} == {"overall", "likelihood"}


def test_modes_that_differ_by_fixed_weights_are_sampled_together():
    report = comparisons.compare(**TWO_WAYS)
    assert (report.verdict.posterior, report.verdict.causes, report.posterior.mass) == ("agrees", ["multimodal"], 1)
    assert (report.posterior.draws["p"][..., 0] < 0.5).mean() == pytest.approx(ODDS, abs=0.04)
    assert [mode.mass for mode in report.posterior.modes] == pytest.approx([ODDS, 1 - ODDS], abs=0.04)


def test_one_mode_alone_is_a_view_that_is_asked_for():
    first, second = (comparisons.compare(**TWO_WAYS, within_mode=number) for number in (1, 2))
    assert (first.verdict.posterior, second.verdict.posterior) == ("agrees", "differs")
    assert (first.posterior.draws["p"][..., 0] < 0.5).all()
    assert first.posterior.mass == pytest.approx(ODDS, abs=0.04)
    assert "within mode 1" in " ".join(str(first).split())
    assert second.verdict.causes == ["other_solution", "multimodal"]
    with pytest.raises(em.InputError, match="the posterior has 2 modes"):
        comparisons.compare(**TWO_WAYS, within_mode=3)
    with pytest.raises(em.InputError, match="needs the posterior"):
        comparisons.compare(**TWO_WAYS, within_mode=1, posterior=False)


@pytest.mark.parametrize("posterior", [False, True])
def test_a_map_at_another_solution_is_not_the_priors_pull(dataset, posterior):
    report = comparisons.compare(dataset("faithful")["waiting"][80:120], em.Gaussian(), 2, posterior=posterior)
    variances = [float(own.parameters["covariances"][0, 0, 0]) for own in (report.fit, report.map)]
    assert variances == pytest.approx([42.5, 2.0], abs=0.05)
    assert (report.verdict.em, report.verdict.causes[0], report.other_solution) == (
        "confirmed",
        "other_solution",
        report.map,
    )
    assert all(row.prior_pull is None for row in report.table)


def test_a_posterior_at_the_second_best_maximum_is_not_skew(dataset):
    report = comparisons.compare(dataset("gss82"), em.Categorical(), 3, counts="Freq")
    assert (report.verdict.em, round(report.fit.log_likelihood, 3)) == ("confirmed", -2754.545)
    assert "other_solution" in report.verdict.causes
    assert not {"skew", "prior"} & set(report.verdict.causes)
    assert report.other_solution.solution == pytest.approx(report.fit.optima[1].log_likelihood, abs=0.01)
    assert report.to_dict()["other_solution"]["mass"] > 0.5
    assert "The mode at another solution" in str(report)


def test_chains_that_never_meet_are_inconclusive(monkeypatch):
    for move in ("_jump", "_swap"):
        monkeypatch.setattr(f"bayes.sampling.chain.Chain.{move}", lambda self, proposal: False)
    monkeypatch.setattr("bayes.sampling.tuning.BUDGET", 0)
    monkeypatch.setattr("bayes.sampling.rounds._MOST_PILOTS", 1)
    whole, view = (comparisons.compare(**TWO_WAYS, within_mode=number) for number in (None, 1))
    assert (whole.verdict.posterior, whole.verdict.causes) == ("inconclusive", ["multimodal", "poor_mixing"])
    assert view.verdict.posterior == "agrees"


def test_the_trace_serves_loo():
    """With one Poisson component, each observation's left-out density is a negative binomial's."""
    x, counts = np.array([0, 1, 2, 3, 6]), np.array([4, 9, 6, 0, 1])
    report = comparisons.compare(x, em.Poisson(), 1, counts=counts, prior={"rate": {"shape": 2, "rate": 1}})
    rows = np.repeat(x, counts)
    exact = stats.nbinom.logpmf(rows, 2 + rows.sum() - rows, len(rows) / (len(rows) + 1))
    np.testing.assert_allclose(arviz.loo(report.trace, pointwise=True).elpd_i, exact, atol=0.05)
    assert "log_likelihood" not in report.trace_within(1000)


def test_ems_verdict_is_printed_before_sampling(mixcheck, monkeypatch, two_groups):
    np.savetxt("x.csv", two_groups)
    whole = mixcheck("compare", "x.csv", "--steps", "--draws", 200).out
    assert whole.count("EM result CONFIRMED") == 1

    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr("bayes.rounds", interrupt)
    early = mixcheck("compare", "x.csv", "--steps")
    assert (early.status, early.out) == (130, whole[: whole.index("Posterior AGREES")])
    assert mixcheck("compare", "x.csv", "--json", "-").out == ""


def test_the_report_before_sampling_changes_nothing(two_groups):
    shown = []
    report = comparisons.compare(two_groups, em.Gaussian(), 2, draws=200, before_sampling=shown.append)
    assert report.to_dict() == comparisons.compare(two_groups, em.Gaussian(), 2, draws=200).to_dict()
    assert shown[0].to_dict() == comparisons.compare(two_groups, em.Gaussian(), 2, posterior=False).to_dict()


def test_mirror_images_of_equal_height_are_two_modes():
    report = comparisons.compare(np.repeat([1, 2, 3, 49, 50, 51, 97, 98, 99], 10), em.Binomial(100), 2)
    assert (report.posterior.draws["p"].min(-1) < 0.15).mean() == pytest.approx(0.5, abs=0.05)
    assert (report.verdict.posterior, "multimodal" in report.verdict.causes) == ("agrees", True)


def three_groups(seed, rows, gap):
    """With the greater log-likelihood of the two ways to fit them with two components, and its lone group's mean."""
    x = np.random.default_rng(seed).normal(np.repeat([-gap, 0, gap], rows))
    starts = [{"means": [side * gap, -side * gap / 2], "sds": [1, gap / 2]} for side in (-1, 1)]
    best = max((em.fit(x, em.Gaussian(), 2, start=start) for start in starts), key=lambda fit: fit.log_likelihood)
    return x, best


@pytest.mark.parametrize(("data", "rows", "gap", "seed"), [(8, 1200, 20, 1), (8, 1200, 20, 3), (1, 10_000, 200, 0)])
def test_a_samples_chance_does_not_drop_the_heaviest_mode(data, rows, gap, seed):
    x, best = three_groups(data, rows, gap)
    report = comparisons.compare(x, em.Gaussian(), 2, seed=seed, draws=300)
    assert report.posterior.modes[0].solution == pytest.approx(best.log_likelihood, abs=0.01)


@pytest.mark.parametrize("data", range(6))
def test_a_samples_chance_does_not_hide_the_highest_maximum_from_either_search(data):
    x, best = three_groups(data, 10_000, 200)
    search = bayes.Search(bayes.Mixture(bayes.built_in("gaussian", {}), x, 2), np.random.default_rng(0), lambda _: True)
    search.run_round()
    found = em.fit(x, em.Gaussian(), 2).log_likelihood, search.maxima[0].value
    assert found == pytest.approx((best.log_likelihood,) * 2, abs=0.01)


def test_a_mode_that_leads_higher_refutes_a_fit_that_the_searches_would_confirm(monkeypatch):
    x, best = three_groups(0, 40, 20)
    lone = best.parameters["means"].ravel()[best.parameters["weights"].argmin()]
    start = {"means": [-lone, lone / 2], "sds": [1, 10]}
    lower = em.fit(x, em.Gaussian(), 2, start=start)
    at_lower = bayes.Optimum(lower.model.unpack(lower.point), lower.log_likelihood, converged=True)
    monkeypatch.setattr(bayes.Search, "maxima", [at_lower])
    monkeypatch.setattr("comparisons.verdict.judgement.further_searches", lambda *_: iter([at_lower.parameters]))
    monkeypatch.setattr("comparisons.verdict.judgement.nested_fits", lambda *_: [])
    report = comparisons.compare(x, em.Gaussian(), 2, start=start, posterior=False)
    assert (report.verdict.em, report.better.log_likelihood) == ("refuted", pytest.approx(best.log_likelihood))


def test_a_model_without_a_mixture_has_its_far_modes_found():
    y, grid = np.array([-10.1, -9.9, -10, 10, 10.3, 9.8]), np.linspace(-40, 40, 80_001)
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("centre", 0, 20), 0.3, observed=y)
    likelihood = stats.cauchy.pdf(y[:, None], grid, 0.3).prod(0)
    density = likelihood * stats.norm.pdf(grid, 0, 20)
    report = comparisons.audit(model, {"centre": grid[likelihood.argmax()]})
    exact = density[grid > 0].sum() / density.sum()
    assert (report.posterior.draws["centre"] > 0).mean() == pytest.approx(exact, abs=2 / report.posterior.min_ess**0.5)


def test_a_light_mode_gets_longer_chains_for_its_view():
    report = comparisons.compare(**TWO_WAYS | {"fixed": {"weights": [0.83, 0.17]}}, within_mode=2)
    assert report.posterior.mass == pytest.approx(0.17**2 / (0.83**2 + 0.17**2), abs=0.01)
    assert report.verdict.posterior != "inconclusive"


def test_modes_that_only_the_prior_tells_apart():
    """The two roots have the prior's odds, exp(2 × 3 × 3 / 25)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("root", 3, 5) ** 2, 1, observed=9 + stats.norm.ppf(np.arange(0.5, 30) / 30))
    report = comparisons.audit(model, {"root": -3.0})
    assert report.posterior.modes[0].mass == (report.posterior.draws["root"] > 0).mean()
    assert report.posterior.modes[0].mass == pytest.approx(1 / (1 + np.exp(-18 / 25)), abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_pymc_finds_the_best_way_to_put_eight_groups_into_two(seed):
    groups = np.repeat(np.arange(8), 25)
    x = 8 * np.eye(8)[groups] + np.random.default_rng(seed).standard_normal((200, 8))

    def of_part(rows):
        return stats.norm.logpdf(rows, rows.mean(0), rows.std(0)).sum() + len(rows) * np.log(len(rows) / 200)

    halves = ((number >> groups) % 2 == 1 for number in range(1, 128))
    best = max(of_part(x[half]) + of_part(x[~half]) for half in halves)
    search = bayes.Search(twin(em.prepare(x, em.Gaussian("diag"), 2)), np.random.default_rng(0), lambda _: True)
    search.run_round()
    assert search.maxima[0].value > best - 1e-3


def test_draws_that_miss_a_mode_at_a_maximum_of_em_are_inconclusive(monkeypatch):
    group = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    x = np.concatenate([group - 30, group, group + 30.1])
    assert comparisons.compare(x, em.Gaussian(), 2).verdict.posterior != "inconclusive"
    find_modes = bayes.find_modes
    monkeypatch.setattr(bayes, "find_modes", lambda *given: find_modes(*given)[1:2])
    report = comparisons.compare(x, em.Gaussian(), 2)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "inconclusive")
    assert 0.4 < report.posterior.sampled.missed_mass < 0.8


def test_modes_that_differ_only_in_which_rows_are_together_are_two():
    """Four kinds of row, alike in every way: each of the three pairings gives every row the same likelihood."""
    kinds = np.repeat(np.arange(4), 10)
    mixture = twin(
        em.prepare({"a": kinds, "b": (kinds + 1) % 4, "c": (kinds + 2) % 4}, em.Categorical(), 2, columns=list("abc"))
    )
    masses = [mode.mass for mode in bayes.find_modes(mixture, np.random.default_rng(0))]
    np.testing.assert_allclose(masses[:3], 1 / 3, atol=0.1)
