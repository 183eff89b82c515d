import numpy as np
import pytest
from scipy import stats

import comparisons
import em
from comparisons.selection.candidates import Exclusion


def test_bic_chooses_mclusts_model_for_faithful_and_icl_disagrees(dataset):
    selection = comparisons.select(dataset("faithful"), [em.Gaussian("full"), em.Gaussian("tied")], range(1, 4))
    assert [
        (selection.choices[name].k, selection.choices[name].fit.model.family.covariance) for name in ("BIC", "ICL")
    ] == [(3, "tied"), (2, "full")]
    assert selection.best.bic == pytest.approx(2 * 1126.315927823 + 11 * np.log(272))
    assert str(selection).startswith("The criteria disagree")


def test_icl_adds_the_doubt_in_the_assignments(two_groups):
    (candidate,) = comparisons.select(two_groups, em.Gaussian(), [2]).candidates
    assert candidate.icl == pytest.approx(candidate.fit.bic - 2 * np.log(candidate.fit.responsibilities().max(1)).sum())


def test_the_ratio_test_stops_at_the_true_k():
    x = np.random.default_rng(0).poisson(np.repeat([2, 9], 150))
    selection = comparisons.select(x, em.Poisson(), range(1, 5), lrt=39)
    assert selection.choices["LRT"].k == 2
    assert [c.test and c.test.p_value <= 0.05 for c in selection.candidates] == [True, False, None, None]


def test_loo_matches_the_exact_leave_one_out_of_a_conjugate_model():
    x = np.random.default_rng(0).poisson(4, 60)
    (candidate,) = comparisons.select(
        x, em.Poisson(), [1], loo=True, prior={"rate": {"shape": 2, "rate": 1}}
    ).candidates
    exact = -2 * stats.nbinom.logpmf(x, 2 + x.sum() - x, 60 / 61).sum()
    assert candidate.loo.value == pytest.approx(exact, abs=0.3)  # four Monte Carlo errors of twice a sum with sd 1.4
    assert candidate.loo.doubt is None


def test_unsound_models_are_listed_and_never_chosen(mixcheck):
    np.savetxt("x.csv", [1, 1, 1, 2, 2, 2, 3, 3, 3])
    done = mixcheck("select", "x.csv", "-k", "1-4", "--covariance", "full", "--json", "-")
    assert {choice["k"] for choice in done.json["choices"].values()} == {1}
    assert [bool(c["excluded"]) for c in done.json["candidates"]] == [False, True, True, True]


def test_structures_that_coincide_on_one_column_are_fitted_once(two_groups):
    families = [em.Gaussian(structure) for structure in ("full", "diag", "tied", "spherical", "tied")]
    selection = comparisons.select(two_groups, families, [2])
    assert [candidate.fit.model.family.covariance for candidate in selection.candidates] == ["full", "tied"]


def test_families_that_differ_in_an_option_are_both_fitted():
    x = np.array([1, 2, 3, 4, 5, 3, 2])
    selection = comparisons.select(x, [em.Binomial(6), em.Binomial(12)], [1])
    expected = [stats.binom.logpmf(x, trials, x.mean() / trials).sum() for trials in (6, 12)]
    assert [candidate.fit.log_likelihood for candidate in selection.candidates] == pytest.approx(expected)


def test_an_exclusion_is_typed_and_a_refusal_keeps_its_reason():
    *_, collapsed, refused = comparisons.select([1, 1, 1, 2, 2, 2, 3, 3, 3], em.Gaussian(), range(1, 5)).candidates
    assert (collapsed.exclusion, collapsed.excluded) == (Exclusion.DEGENERATE, "degenerate")
    assert refused.exclusion is Exclusion.REFUSED
    assert "at least 4 distinct rows" in refused.excluded
