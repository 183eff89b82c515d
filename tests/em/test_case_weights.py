"""Survey weights: a pseudo-likelihood, with sandwich errors."""

import numpy as np
import pytest
from scipy import stats

import comparisons
import em

TRUTH = {"weights": np.array([0.7, 0.3]), "means": np.array([[0.0], [4.0]]), "covariances": np.ones((2, 1, 1))}


def informative_sample(rng, size=6000):
    """High values are up to ten times as likely to be sampled."""
    y = rng.normal(size=size) + 4 * (rng.random(size) < 0.3)
    chance = 0.03 + 0.27 * stats.norm.cdf(y - 2, scale=1.5)
    drawn = rng.random(size) < chance
    return {"y": y[drawn], "w": 1 / chance[drawn]}


@pytest.fixture
def sample():
    return informative_sample(np.random.default_rng(0))


def test_weighted_intervals_cover_in_an_informative_sample():
    """A variance's interval is on the log scale. Weights taken as counts, and none, are controls that must fail."""
    rng, replicates, covered = np.random.default_rng(0), 400, {"weighted": [], "as counts": [], "unweighted": []}
    for _ in range(replicates):
        x = informative_sample(rng)
        weighted = em.fit(x, em.Gaussian(), 2, case_weights="w", start=TRUTH)
        fits = {
            "weighted": (weighted, 1),
            "as counts": (em.fit(x["y"], em.Gaussian(), 2, counts=np.round(x["w"]), start=TRUTH), x["w"].mean() ** 0.5),
            "unweighted": (em.fit(x["y"], em.Gaussian(), 2, start=TRUTH), 1),
        }
        for name, (fit, rescaled) in fits.items():
            errors = rescaled * fit.model.pack(fit.standard_errors)
            gaps = fit.model.pack(TRUTH) - fit.point
            fit.model.unpack(gaps)["covariances"][...] = np.log(variances := fit.parameters["covariances"]) * variances
            covered[name].append(np.abs(gaps) < stats.norm.ppf(0.975) * errors)
    error = np.sqrt(0.95 * 0.05 / replicates)
    worst = {name: np.abs(np.mean(own, 0) - 0.95).max() / error for name, own in covered.items()}
    assert worst["weighted"] < 3.5 < min(worst["as counts"], worst["unweighted"])


def test_one_component_has_the_weighted_mean_and_its_linearised_error(sample):
    fit, y, w = em.fit(sample, em.Gaussian(), 1, case_weights="w"), sample["y"], sample["w"]
    mean = np.average(y, weights=w)
    assert fit.parameters["means"].item() == pytest.approx(mean)
    assert fit.standard_errors["means"].item() == pytest.approx(np.linalg.norm(w * (y - mean)) / w.sum(), rel=1e-4)
    assert fit.log_likelihood == pytest.approx(w / w.mean() @ fit.density(log=True))
    assert fit.bic == pytest.approx(-2 * fit.log_likelihood + 2 * np.log(len(y)))
    assert fit.usage.design_effect == pytest.approx((w**2).mean() / w.mean() ** 2)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_the_scale_of_the_weights_changes_nothing(sample, scale):
    plain, scaled = (em.fit(sample["y"], em.Gaussian(), 2, case_weights=own * sample["w"]) for own in (1, scale))
    assert scaled.bic == pytest.approx(plain.bic, abs=1e-6)
    np.testing.assert_allclose(scaled.point, plain.point, rtol=1e-4)
    np.testing.assert_allclose(scaled.standard_errors["means"], plain.standard_errors["means"], rtol=1e-3)


def test_equal_weights_are_none_and_a_weight_of_0_leaves_its_row_out(sample):
    y = sample["y"]
    plain, weighted = (
        em.fit(y[5:], em.Gaussian(), 2),
        em.fit(y, em.Gaussian(), 2, case_weights=2.5 * (np.arange(len(y)) >= 5)),
    )
    np.testing.assert_equal(weighted.standard_errors, plain.standard_errors)
    assert (weighted.bic, weighted.usage.design_effect) == (plain.bic, None)


def test_counted_rows_keep_each_observations_weight():
    rng = np.random.default_rng(0)
    x = {"y": rng.poisson(np.repeat([2, 12], 100)), "w": rng.choice([1, 5], 200), "n": rng.integers(1, 4, 200)}
    counted = em.fit(x, em.Poisson(), 2, counts="n", case_weights="w")
    repeated = em.fit({name: x[name].repeat(x["n"]) for name in "yw"}, em.Poisson(), 2, case_weights="w")
    np.testing.assert_allclose(counted.standard_errors["rate"], repeated.standard_errors["rate"], rtol=1e-4)
    resampled = em.bootstrap(counted, 300).standard_errors["rate"]
    np.testing.assert_allclose(resampled, counted.standard_errors["rate"], rtol=4 / np.sqrt(2 * 300))


def test_a_component_is_judged_by_its_rows_and_not_by_their_weight():
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.normal(size=300), rng.normal(5, 0.3, 100)])
    rare = em.fit(y, em.Gaussian(), 2, case_weights=np.repeat([1, 0.01], [300, 100]))
    assert (rare.causes, rare.parameters["means"][1, 0]) == ([], pytest.approx(5, abs=0.2))
    y = np.concatenate([rng.normal(size=300), [0.5, 0.51]])
    start = {"weights": [0.8, 0.2], "means": [0, 0.505], "sds": [1, 0.005]}
    assert em.fit(y, em.Gaussian(), 2, case_weights=np.repeat([1, 40], [300, 2]), start=start).degenerate


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": [1, 1.5, 1, 1]}, "row 2.*not a whole number; give sampling weights as `case_weights`"),
        ({"case_weights": [1, -1, 1, 1]}, "row 2.*negative"),
        ({"case_weights": [1, 1, None, 1]}, "row 3.*weight is blank"),
        ({"case_weights": [0, 0, 0, 0]}, "case weight of 0"),
        ({"case_weights": [1, 2]}, "one length"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(em.InputError, match=message):
        em.fit([1.0, 2, 4, 8], em.Gaussian(), 1, **options)


def test_em_is_checked_but_the_pseudo_posterior_gets_no_verdict(sample):
    report = comparisons.compare(sample, em.Gaussian(), 2, case_weights="w", draws=300)
    assert (report.verdict.em, report.verdict.posterior) == ("confirmed", "inconclusive")
    assert "case_weights" in report.verdict.causes
    assert all(row.inside is None and abs(row.gap) < 0.5 for row in report.table)
    assert "log_likelihood" not in report.trace.children
    ignoring = em.fit(sample["y"], em.Gaussian(), 2).parameters
    assert comparisons.audit(sample, ignoring, case_weights="w", posterior=False).verdict.em == "refuted"
    assert comparisons.audit(sample, report.fit, posterior=False).verdict.em == "confirmed"
    with pytest.raises(em.InputError, match="simple random sample"):
        comparisons.select(sample, em.Gaussian(), [1, 2], case_weights="w", lrt=19)
