import json

import numpy as np
import pytest

import em
from comparisons.studies.truth import read_truth


def apart(given, family, factor):
    truth = read_truth(given, family).separated(factor)
    return truth.model.unpack(truth.point)


def test_means_move_about_their_weighted_centre():
    found = apart("two-normals", None, 0.5)
    assert found["means"].ravel() == pytest.approx([-1.5, 3.5])
    assert found["covariances"].ravel() == pytest.approx([1, 16])
    assert found["weights"] == pytest.approx([0.3, 0.7])


def test_probabilities_move_in_log_odds_and_rates_in_logs():
    halves = {"weights": [0.5, 0.5]}
    assert apart(halves | {"p": [0.1, 0.9]}, em.Binomial(5), 0.5)["p"] == pytest.approx([0.25, 0.75])
    assert apart(halves | {"rate": [1, 4]}, em.Poisson(), 2)["rate"] == pytest.approx([0.5, 8])
    found = apart(halves | {"probs": {"a": [[0.1, 0.9], [0.9, 0.1]]}}, em.Categorical(), 0.5)
    assert found["probs:a"] == pytest.approx(np.array([[0.25, 0.75], [0.75, 0.25]]))


def test_a_fit_a_saved_fit_and_a_parameter_file_state_the_same_truth(tmp_path):
    fit = em.fit([5, 9, 8, 4, 7, 1, 0, 1], em.Binomial(10), 2)
    em.save(fit, tmp_path / "fit.json")
    (tmp_path / "plain.json").write_text(json.dumps({name: list(v) for name, v in fit.parameters.items()}))
    for given in ((fit,), (tmp_path / "fit.json",), (str(tmp_path / "plain.json"), em.Binomial(10))):
        assert read_truth(*given).point == pytest.approx(fit.point)


def test_a_mistyped_scenario_gets_a_suggestion():
    with pytest.raises(em.InputError, match="two-normals"):
        read_truth("two-normal")
