"""Long searches go to the models that could win, and the others are marked as bounds."""

import numpy as np
import pytest

import comparisons
import em
from comparisons.progress import silent
from comparisons.selection.criteria import prepare_each
from comparisons.selection.searching import Searches


def test_iris_has_mclusts_two_best_models_searched_and_the_hopeless_ones_bounded(dataset):
    selection = comparisons.select(dataset("iris"), ks=range(1, 6))
    by_model = {(own.title.split()[1], own.k): own for own in selection.candidates}
    leaders = [by_model["VEV", k] for k in (2, 3)]
    assert selection.choices["BIC"] is leaders[0]
    assert [(own.is_bound, own.fit.bic) for own in leaders] == [
        (False, pytest.approx(bic, abs=2e-3)) for bic in (561.7285, 562.5522)
    ]
    assert by_model["EII", 3].is_bound
    assert all(own.fit.bic > selection.best.bic + 20 for own in selection.candidates if own.is_bound and own.fit)
    assert [own["is_bound"] for own in selection.to_dict()["candidates"]] == [c.is_bound for c in selection.candidates]
    assert "A bound is from a brief search" in " ".join(str(selection).split())


def test_a_bound_is_a_likelihood_of_its_own_model_and_no_more_than_the_maximum(dataset):
    x = dataset("penguins").select_dtypes("number")
    brief, full = (comparisons.select(x, ks=(2, 3), search_all=choice) for choice in (False, True))
    assert not any(own.is_bound for own in full.candidates)
    assert brief.best.bic == pytest.approx(full.best.bic, abs=1e-3)
    bounds = [
        (own.fit, other.fit) for own, other in zip(brief.candidates, full.candidates, strict=True) if own.is_bound
    ]
    assert len(bounds) > 14
    for bound, maximum in bounds:
        assert bound.model.family.departure(bound.parameters["covariances"]) < 1e-6
        assert bound.log_likelihood == pytest.approx(em.log_likelihood(x, bound.model.family, bound.parameters))
        assert bound.log_likelihood < maximum.log_likelihood + 1e-3


def test_a_group_that_a_sample_hides_still_wins():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(size=(15_000, 2)), rng.normal(6, 1, (15_000, 2)), rng.normal(1, 0.01, (40, 2))])
    selection = comparisons.select(x, em.Gaussian("spherical"), range(1, 6))
    assert selection.best.parameters["weights"].min() * len(x) == pytest.approx(40, abs=8)
    assert [own.is_bound for own in selection.candidates] == [False, False, False, False, True]


def test_the_structure_that_the_ratio_test_climbs_has_no_bound():
    x = np.random.default_rng(0).normal(np.repeat([0, 5], 2500))
    searches = Searches(prepare_each(x, [em.Gaussian("tied")], None, None, {}), range(1, 5), 0, silent)
    assert [any(own.is_bound for own in searches.run(in_full=False, whole_structure=w)) for w in (False, True)] == [
        True,
        False,
    ]
