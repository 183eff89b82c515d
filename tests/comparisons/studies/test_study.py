import csv
import json
import math

import pytest

import comparisons
import em
from comparisons.cli.main import main
from comparisons.reports.figures import study as figures

CELL = (150, 1.0, "default")


def test_every_method_is_matched_to_a_truth_that_is_not_in_sorted_order(uninterrupted):
    for outcome in uninterrupted.outcomes.values():
        for quantity, truth in uninterrupted.true_values().items():
            assert all(abs(found.value - truth) < 4.5 * found.sd for found in outcome.estimates[quantity].values())


def test_under_a_flat_prior_the_map_and_its_curvature_are_those_of_em(uninterrupted):
    for outcome in uninterrupted.outcomes.values():
        for found in outcome.estimates.values():
            assert found["MAP"] == pytest.approx(found["EM"], rel=1e-2)
            assert found["EM"].upper - found["EM"].value == pytest.approx(1.96 * found["EM"].sd, rel=1e-4)


def test_chains_that_only_start_in_other_labellings_have_not_switched(uninterrupted):
    assert uninterrupted.line(CELL, "switched").value == 0


def test_priors_see_the_same_data_whatever_the_grid(run_study, uninterrupted):
    firm = run_study(priors={"default": None, "firm": {"p": {"alpha": 200, "beta": 200}}}, replicates=2)
    for (cell, index), outcome in firm.outcomes.items():
        before = uninterrupted.outcomes[CELL, index]
        assert outcome.estimate("p[1]", "EM") == before.estimate("p[1]", "EM")
        assert (outcome == before) == (cell.prior == "default")
    assert firm.line((150, 1.0, "firm"), "bias", "p[1]", "posterior").value < -0.05


def test_failed_replicates_are_counted():
    truth = {"weights": [0.5, 0.5], "means": [[0, 0], [5, 5]], "covariances": [[[1, 0], [0, 1]]] * 2}
    result = comparisons.study(truth, em.Gaussian(), sizes=[2], replicates=3)
    cell = (2, 1.0, "default")
    assert result.line(cell, "failed")[-3::2] == (1, 3)
    assert result.line(cell, "coverage", "weight[1]", "EM")[-3::2] == (0, 3)
    assert "distinct rows" in str(result) and "distinct rows" in result.to_html() and result.exit_status == 3


def test_an_unidentified_model_is_studied_through_what_the_data_determine():
    result = comparisons.study("bag-equal", sizes=[150], replicates=2, draws=100, most_rounds=1)
    assert result.true_values()["P(red)"] == pytest.approx(3 / 7)
    assert result.line(CELL, "rmse", "P(red)", "posterior").value < 4 * math.sqrt(0.25 / 150)
    assert result.line(CELL, "no_interval", "p[1]", "EM").value == 1
    assert result.line(CELL, "no_interval", "p[1]", "MAP").value == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sizes": [10**7]}, "sample size"),
        ({"sizes": []}, "cells"),
        ({"separations": [math.nan]}, "separation"),
        ({"replicates": 10**6, "sizes": [10, 20]}, "cells × replicates"),
        ({"priors": {"odd": {"q": {}}}}, "the prior must be"),
        ({"most_rounds": 0}, "rounds"),
    ],
)
def test_bad_settings_are_refused(run_study, change, message):
    with pytest.raises(em.InputError, match=message):
        run_study(**change)


def test_the_figures_draw_the_table(uninterrupted):
    drawn = figures.performance(uninterrupted, "width").axes[2].containers[0].lines[0].get_ydata()
    assert list(drawn) == [uninterrupted.line(CELL, "width", "p[1]", "EM").value]


def test_prior_sensitivity_matches_the_conjugate_posterior():
    """Of 30 trials 9 succeed, so Beta(a, b) leads to the mean (9 + a) / (30 + a + b)."""
    priors = {"flat": None, "firm": {"p": {"alpha": 40, "beta": 10}}}
    flat, firm = comparisons.prior_sensitivity([2, 3, 4], em.Binomial(10), 1, priors, draws=400).table
    assert abs(flat.mean - 10 / 32) < 4 * flat.mc_error and abs(firm.mean - 49 / 80) < 4 * firm.mc_error
    assert (flat.estimate, flat.shift, firm.map) == pytest.approx((0.3, 0, 48 / 78), abs=1e-3)
    assert firm.shift == pytest.approx((firm.mean - flat.mean) / flat.sd)


def test_a_priors_name_stays_text_in_every_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("heads\n2\n3\n4\n")
    name = "@<i>$\\x$\x1b"
    options = "--family binomial --trials 10 -k 1 --draws 400 --csv t.csv --json t.json --html t.html"
    assert main(["study", "data.csv", "--prior", name + '={"p": {"alpha": 4}}', *options.split()]) == 0
    assert "\x1b" not in capsys.readouterr().out
    assert "<i>" not in (tmp_path / "t.html").read_text()
    assert [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())][1:] == ["default", f"'{name}"]
    assert list(json.loads((tmp_path / "t.json").read_text())["priors"]) == ["default", name]
