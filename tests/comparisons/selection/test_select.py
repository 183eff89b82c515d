import numpy as np
import pytest
from scipy import stats

import comparisons
import em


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
