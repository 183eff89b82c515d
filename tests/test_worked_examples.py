"""The teaching examples, number by number. Exact posteriors are met within four Monte Carlo standard errors."""

from functools import cache

import numpy as np
import pytest
from arviz_stats.base import array_stats

import comparisons
import em

BALLS, BAG, START = [1, 0, 1, 1, 0, 0, 0], em.Binomial(), {"weights": [0.5, 0.5], "p": [0.8, 0.3]}
HALVES = {"weights": [0.5, 0.5]}


@cache
def demo(name):
    s = comparisons.scenario(name)
    return comparisons.compare(s.x, s.family, s.k, **s.options)


def near(values, digits):
    return pytest.approx(values, abs=0.51 * 10**-digits)


def assert_moments(draws, mean, sd):
    assert abs(draws.mean() - mean) < 4 * array_stats.mcse(draws, method="mean")
    assert abs(draws.std() - sd) < 4 * array_stats.mcse(draws, method="sd")


def test_first_steps_of_the_bags():
    shares = em.e_step(BALLS, BAG, START)
    assert shares[:2, 0] == pytest.approx([8 / 11, 2 / 9])
    equal, unknown = em.m_step(BALLS, BAG, shares, fixed=HALVES), em.m_step(BALLS, BAG, shares)
    assert equal["p"] == pytest.approx([27 / 38, 81 / 389])
    assert unknown["p"] == pytest.approx([27 / 38, 81 / 389])
    assert unknown["weights"][0] == pytest.approx(304 / 693)
    assert em.e_step(BALLS, BAG, equal)[0, 0] == near(0.77336, 5)
    assert em.e_step(BALLS, BAG, HALVES | {"p": [0.711, 0.208]})[0, 0] == near(0.774, 3)
    assert em.e_step(BALLS, BAG, unknown)[0, 0] == pytest.approx(8 / 11)


def test_observed_bags_are_one_m_step():
    assert em.m_step(BALLS, BAG, np.eye(2)[[0, 1, 1, 0, 1, 1, 0]])["p"] == pytest.approx([2 / 3, 1 / 4])


@pytest.mark.parametrize(
    ("fixed", "start", "p", "weight"),
    [
        (HALVES, [0.8, 0.3], [0.675072, 0.182071], 0.5),
        (HALVES, [0.6, 0.4], [0.526447, 0.330695], 0.5),
        (None, [0.8, 0.3], [27 / 38, 81 / 389], 304 / 693),
        (None, [0.6, 0.4], [0.529412, 0.333333], 0.485714),
    ],
)
def test_the_start_decides_the_limit(fixed, start, p, weight):
    fit = em.fit(BALLS, BAG, 2, start={"p": start}, fixed=fixed, accelerate=False, tol=1e-15)
    assert fit.parameters["p"] == near(p, 6)
    assert fit.parameters["weights"][0] == near(weight, 6)
    assert fit.log_likelihood == near(-4.780357, 6)
    assert fit.parameters["weights"] @ fit.parameters["p"] == pytest.approx(3 / 7)


@pytest.mark.parametrize(
    ("name", "first", "second", "weight", "red"),
    [
        ("bag-equal", (0.655317, 0.191927), (0.267025, 0.169500), None, (0.461171, 0.133817)),
        ("bag-unknown", (0.640088, 0.195546), (0.289869, 0.172124), (0.477729, 0.272754), (0.452227, 0.146984)),
    ],
)
def test_one_ball_bags(name, first, second, weight, red):
    report = demo(name)
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes) == (
        "confirmed",
        "agrees",
        ["not_identifiable"],
    )
    assert [(row.label, row.inside) for row in report.table if not row.left_out] == [("P(red)", True)]
    assert "2K - 1" in str(report).replace("\n  ", " ")
    draws = report.posterior.draws
    assert_moments(draws["p"][..., 0], *first)
    assert_moments(draws["p"][..., 1], *second)
    assert_moments((draws["weights"] * draws["p"]).sum(-1), *red)
    if weight:
        assert_moments(draws["weights"][..., 0], *weight)


def test_bag_handful():
    report = demo("bag-handful")
    assert report.fit.identifiable
    assert report.fit.parameters["p"] == near([0.796789, 0.519583], 6)
    assert report.fit.log_likelihood == near(-9.796924, 6)
    assert_moments(report.posterior.draws["p"][..., 0], 0.77009, 0.09004)
    assert_moments(report.posterior.draws["p"][..., 1], 0.50460, 0.12276)
    free = em.fit([5, 9, 8, 4, 7], em.Binomial(10), 2, start={"p": [0.6, 0.5]})
    assert free.parameters["p"] == near([0.79337, 0.51392], 5)
    assert (free.parameters["weights"][0], free.log_likelihood) == near((0.52275, -9.79542), 5)


def test_scores():
    s, report = comparisons.scenario("scores"), demo("scores")
    first = em.e_step(s.x, s.family, s.options["start"])[:, 0]
    assert first == near([0.999254, 0.999849, 0.000225, 0.001113, 0.997527, 0.000101], 6)
    found = report.fit.parameters
    assert found["means"].ravel() == near([51.6667, 90.3333], 4)
    assert found["covariances"].ravel() == near([8.2222, 6.2222], 4)
    assert found["weights"] == near([0.5, 0.5], 6)
    assert report.fit.log_likelihood == near(-18.574966, 6)
    assert (report.verdict.em, report.fit.degenerate) == ("confirmed", False)
    assert max(abs(row.prior_pull / row.standard_error) for row in report.table) > 0.1


def test_two_normals():
    s, report = comparisons.scenario("two-normals"), demo("two-normals")
    fit = report.fit
    assert fit.history[:4] == near([-12820.215451, -3228.704261, -3200.012279, -3186.467313], 6)
    assert (fit.n_iterations, fit.log_likelihood) == (20, near(-2952.133831, 6))
    assert fit.point.T.ravel() == near([0.315923, 0.684077, -5.071902, 5.147297, 0.945226, 18.252440], 6)
    best = em.fit(s.x, s.family, 2)
    assert best.log_likelihood == near(-2952.133553, 6)
    assert best.point.T.ravel() == pytest.approx(
        [0.316130, 0.683870, -5.071214, 5.150070, 0.946720, 18.231889], abs=1e-4
    )
    assert em.log_likelihood(s.x, s.family, s.options["truth"]) == near(-2956.789901, 6)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "agrees")


def test_two_normals_has_a_high_rhat_from_labels_alone():
    account = demo("two-normals").label_switching
    assert account.rhat_before > 1.5
    assert account.rhat_after < 1.01
    assert len(set(map(tuple, account.chain_labellings))) == 2
