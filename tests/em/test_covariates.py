"""Regressions and predictors of membership: known maxima, units, boundaries, refusals and new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import em

ITEMS = ["LIEEXAM", "LIEPAPER", "FRAUD", "COPYEXAM"]


@pytest.fixture
def lines():
    rng = np.random.default_rng(0)
    x, arm, second = rng.normal(size=200), rng.choice(["b", "a", "c"], 200), rng.random(200) < 0.4
    return pd.DataFrame(
        {"y": np.where(second, 3 - x, x + (arm == "c")) + 0.3 * rng.normal(size=200), "x": x, "arm": arm}
    )


def test_ethanol_reaches_the_known_maximum(dataset):
    fit = em.fit(dataset("ethanol"), em.Gaussian(), 2, predictors="no")
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(122.038356, abs=1e-5), 7)


def test_cheating_has_polcas_maximum_and_odds(dataset):
    fit = em.fit(dataset("cheating"), em.Categorical(), 2, class_predictors="GPA")
    small = int(fit.parameters["weights"].argmin())
    (ratio,) = fit.odds_ratios(reference=2 - small)
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(-429.638384, abs=1e-5), 10)
    assert (fit.usage.blank_predictors, fit.usage.blank_rows, fit.usage.n_observations) == (4, 0, 315)
    assert (ratio.component, ratio.term, np.log(ratio.estimate)) == (
        small + 1,
        "GPA",
        pytest.approx(-0.84249, abs=1e-4),
    )
    error = 2 * fit.standard_errors["class_coefficients"][0, 1]
    assert np.log(ratio.upper / ratio.lower) == pytest.approx(2 * stats.norm.ppf(0.975) * error)
    np.testing.assert_allclose(np.nanmean(fit.class_shares(), axis=0), fit.parameters["weights"], rtol=1e-12)
    np.testing.assert_allclose(np.nanmean(fit.responsibilities(), axis=0), fit.parameters["weights"], atol=1e-5)


def test_one_component_is_the_usual_regression(lines):
    terms = np.column_stack([lines.x, lines.arm == "b", lines.arm == "c"]).astype(float)
    x = lines.assign(events=np.round(np.abs(lines.y)), high=(lines.y > 1).astype(int))
    least_squares = np.linalg.lstsq(np.column_stack([np.ones(200), terms]), x.y)[0]
    poisson = PoissonRegressor(alpha=0, tol=1e-12, solver="newton-cholesky").fit(terms, x.events)
    logistic = LogisticRegression(alpha=0, tol=1e-12, solver="newton-cholesky").fit(terms, x.high)
    for family, column, expected in (
        (em.Gaussian(), "y", least_squares),
        (em.Poisson(), "events", [poisson.intercept_, *poisson.coef_]),
        (em.Binomial(), "high", [*logistic.intercept_, *logistic.coef_[0]]),
    ):
        fit = em.fit(x, family, 1, columns=[column], predictors=["x", "arm"])
        np.testing.assert_allclose(fit.parameters["coefficients"][0], expected, atol=1e-7)
        assert fit.model.family.predictors.terms == ("intercept", "x", "arm = b", "arm = c")


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (-3, 0), (86400, 1.7e9), (1, 2000)])
def test_a_predictors_unit_and_origin_change_only_its_coefficients(lines, scale, shift):
    roles = {"predictors": ["x", "arm"], "class_predictors": "x"}
    plain = em.fit(lines, em.Gaussian(), 2, **roles)
    moved = em.fit(lines.assign(x=scale * lines.x + shift), em.Gaussian(), 2, **roles)
    assert moved.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(moved.responsibilities(), plain.responsibilities(), atol=1e-4)
    for name in ("coefficients", "class_coefficients"):
        np.testing.assert_allclose(scale * moved.parameters[name][:, 1], plain.parameters[name][:, 1], atol=1e-4)
        errors = abs(scale) * moved.standard_errors[name][:, 1]
        np.testing.assert_allclose(errors, plain.standard_errors[name][:, 1], rtol=1e-3)


def test_a_line_through_a_few_points_is_degenerate():
    rng = np.random.default_rng(0)
    x = {"x": rng.normal(size=40), "y": rng.normal(size=40)}
    x["x"][:3], x["y"][:3] = [-1, 0, 1], [-2, 0.0004, 2]
    start = {"weights": [0.92, 0.08], "coefficients": [[0, 0], [0, 2]], "sds": [1, 0.001]}
    assert em.fit(x, em.Gaussian(), 2, predictors="x", start=start).degenerate
    searched = em.fit(x, em.Gaussian(), 2, predictors="x")
    assert searched.degenerate or searched.parameters["sds"].min() > 0.01


def test_separated_outcomes_are_a_boundary():
    x = {"dose": np.arange(20.0), "died": np.arange(20) >= 10}
    fit = em.fit(x, em.Binomial(), 1, predictors="dose")
    assert (fit.causes, fit.converged, fit.log_likelihood) == (["boundary"], True, pytest.approx(0, abs=1e-5))
    assert np.isnan(fit.standard_errors["coefficients"]).all()


def test_a_level_without_events_leaves_the_other_errors_as_they_are(lines):
    x = lines.assign(y=np.round(np.abs(lines.y)) * (lines.arm != "a"))
    fit = em.fit(x, em.Poisson(), 1, predictors=["x", "arm"])
    without = em.fit(x[x.arm != "a"], em.Poisson(), 1, predictors=["x", "arm"])
    assert fit.model.unpack(fit.boundary)["coefficients"].tolist() == [[True, False, True, True]]
    assert fit.standard_errors["coefficients"][0, 1] == pytest.approx(
        without.standard_errors["coefficients"][0, 1], 1e-4
    )


def test_separated_components_are_a_boundary_and_keep_their_sizes():
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    x = {"z": z, "y": rng.normal(size=300) + 12 * (z > 1)}
    fit = em.fit(x, em.Gaussian(), 2, class_predictors="z")
    apart = sum(stats.norm.logpdf(y, y.mean(), y.std()).sum() for y in (x["y"][z > 1], x["y"][z <= 1]))
    assert (fit.causes, fit.log_likelihood) == (["boundary"], pytest.approx(apart, abs=1e-4))
    assert fit.parameters["weights"][1] == pytest.approx((z > 1).mean(), abs=1e-6)
    assert fit.odds_ratios()[0].lower is None
    assert np.isfinite(fit.standard_errors["means"]).all()


@pytest.mark.parametrize(
    ("trials", "predictor", "cause"), [(1, "x", "weakly_identified"), (1, "arm", "not_identifiable"), (3, "arm", None)]
)
def test_logistic_mixtures_of_few_trials_say_what_identifies_them(lines, trials, predictor, cause):
    x = lines.assign(y=np.random.default_rng(0).binomial(trials, special.expit(2 * lines.y - 2)))
    fit = em.fit(x, em.Binomial(trials), 2, columns=["y"], predictors=predictor)
    assert [own for own in fit.causes if "identif" in own] == ([cause] if cause else [])


def test_class_predictors_can_make_up_for_too_few_items(dataset):
    x = dataset("cheating")
    assert not em.fit(x, em.Categorical(), 2, columns=ITEMS[:2]).identifiable
    assert "weakly_identified" in em.fit(x, em.Categorical(), 2, columns=ITEMS[:2], class_predictors="GPA").causes
    assert not em.fit(
        x.dropna().assign(GPA=x.GPA > 2), em.Categorical(), 2, columns=ITEMS[:1], class_predictors="GPA"
    ).identifiable


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"twice": lambda x: 2 * x.x + 1}, {"predictors": ["arm", "x", "twice"]}, "'twice'.* collinear with 'x', so"),
        ({"c": lambda x: 1.0 * (x.arm == "c")}, {"class_predictors": ["arm", "c"]}, "'c'.* collinear with 'arm', so"),
        ({"one": 1}, {"predictors": ["x", "one"]}, "'one'.* same in every row"),
        ({"x": lambda x: ["1,5", *x.x[1:]]}, {"predictors": "x"}, "row 1.*'1,5' is not a number"),
        ({"name": [f"n{i}" for i in range(200)]}, {"predictors": "name"}, "as an ID has"),
        ({"y": lambda x: 2 * x.x}, {"predictors": "x"}, "give this response exactly"),
        ({"x": np.nan}, {"predictors": "x"}, "no row has both"),
        ({}, {"predictors": "y"}, "named twice"),
        ({}, {"predictors": "z"}, "column 'z'"),
        ({}, {"predictors": np.ones((200, 2))}, "names of columns"),
        ({}, {"class_predictors": "x", "fixed": {"weights": [0.5, 0.5]}}, "cannot be fixed"),
        ({}, {"class_predictors": "x", "prior": {"class_coefficients": {"sd": [[1, 1], [1, 2]]}}}, "alike"),
    ],
)
def test_refusals(lines, change, roles, message):
    with pytest.raises(em.InputError, match=message):
        em.fit(lines.assign(**change), em.Gaussian(), 2, columns=["y"], **roles)


def test_only_three_families_have_a_regression(lines):
    with pytest.raises(em.InputError, match="gaussian, poisson or binomial family, not student"):
        em.fit(lines, em.Student(), 2, predictors="x")


def test_rows_with_a_blank_predictor_are_left_out_with_their_levels(lines):
    x = lines.copy()
    x.loc[0, ["x", "arm"]], x.loc[1, "arm"], x.loc[2, ["y", "arm"]] = (np.nan, "only here"), None, (np.nan, "and here")
    fit, complete = (em.fit(own, em.Gaussian(), 2, predictors="x", class_predictors="arm") for own in (x, lines[3:]))
    assert (fit.usage.blank_predictors, fit.usage.blank_rows, fit.bic) == (2, 1, pytest.approx(complete.bic))
    assert fit.assignments(x)[:4].tolist() == [-1, -1, -1, complete.assignments()[0]]


def test_a_saved_fit_predicts_and_simulates_on_new_rows(lines, tmp_path):
    em.save(em.fit(lines, em.Gaussian(), 2, predictors=["x", "arm"], class_predictors="x"), tmp_path / "fit.json")
    fit, new = em.load(tmp_path / "fit.json"), {"x": [2.0, None], "arm": ["c", "a"]}
    means = fit.parameters["coefficients"] @ [1, 2, 0, 1]
    shares = special.softmax(fit.parameters["class_coefficients"] @ [1, 2])
    np.testing.assert_allclose(fit.predict(new, by_component=True), [means, [np.nan] * 2])
    np.testing.assert_allclose(fit.class_shares({"x": [2]}), [shares])
    assert fit.predict(new)[0] == pytest.approx(shares @ means)
    assert fit.odds_ratios()[0].lower is not None

    rows, components = fit.simulate(x={"x": np.full(20_000, 2), "arm": ["c"] * 20_000})
    assert set(rows["arm"]) == {"c"}
    assert stats.chisquare(np.bincount(components), 20_000 * shares).pvalue > 1e-4
    assert stats.kstest(rows["y"][components == 0], stats.norm(means[0], fit.parameters["sds"][0]).cdf).pvalue > 1e-4
    for call, message in (
        (lambda: fit.simulate(10), "holds no rows"),
        (lambda: fit.simulate(x=new), "row 2.* blank"),
        (lambda: fit.predict({"x": [1], "arm": ["d"]}), "not one of the levels a, b, c"),
    ):
        with pytest.raises(em.InputError, match=message):
            call()


def test_a_step_from_far_away_never_lowers_the_likelihood(lines):
    x, rng = lines.assign(y=np.round(np.exp(lines.y))), np.random.default_rng(0)
    for _ in range(10):
        start = {"coefficients": rng.normal(0, 4, (2, 2)), "class_coefficients": rng.normal(0, 6, (2, 2))}
        problem = em.prepare(x, em.Poisson(), 2, predictors="x", class_predictors="x")
        for accelerate in (False, True):
            history = problem.climb(problem.model.read(start), em.Settings(0, 15, accelerate)).history
            assert np.diff(history).min() > -1e-9 * abs(history[-1])


@pytest.mark.parametrize("keyword", ["counts", "case_weights"])
@pytest.mark.parametrize("role", ["predictors", "class_predictors"])
def test_rows_that_count_for_nothing_bring_no_level(lines, role, keyword):
    x = lines.assign(w=np.where(lines.arm == "a", 0, 1 + np.arange(200) % 3))
    with_zeros, without = (
        em.fit(own, em.Gaussian(), 2, columns=["y"], **{role: ["x", "arm"], keyword: "w"}) for own in (x, x[x.w > 0])
    )
    assert with_zeros.bic == pytest.approx(without.bic)
    assert (with_zeros.usage.blank_rows, with_zeros.usage.n_rows) == (0, 200)


def test_rows_without_trials_bring_no_level(lines):
    x = lines.assign(n=np.where(lines.arm == "a", 0, 5), y=np.where(lines.arm == "a", 0, np.arange(200) % 6))
    assert em.fit(x, em.Binomial("n"), 1, columns=["y"], predictors="arm").n_parameters == 2


@pytest.mark.parametrize(
    ("family", "predictors", "class_predictors", "identifiable"),
    [
        (em.Poisson(), ["arm"], ["arm"], False),
        (em.Gaussian("tied"), ["arm"], ["arm"], False),
        (em.Poisson(), ["arm", "x", "x in a"], ["arm"], False),
        (em.Gaussian(), ["arm"], ["arm"], True),  # each component's own sd links the levels
        (em.Poisson(), ["arm", "x"], ["arm"], True),
        (em.Poisson(), ["arm"], ["arm", "x"], True),
        (em.Poisson(), ["arm"], None, True),
    ],
)
def test_levels_whose_components_can_be_exchanged_alone(lines, family, predictors, class_predictors, identifiable):
    rng = np.random.default_rng(0)
    x = lines.assign(y=rng.poisson(rng.choice([10, 40], 200)), **{"x in a": lines.x * (lines.arm == "a")})
    fit = em.fit(x, family, 2, columns=["y"], predictors=predictors, class_predictors=class_predictors)
    assert fit.identifiable == identifiable


@pytest.mark.parametrize("far", [1e4, 1e6])
def test_one_far_predictor_is_no_separation(lines, far):
    x = np.array([far, *lines.x[1:]])
    fit = em.fit({"x": x, "y": 1 * (x + lines.y > 1)}, em.Binomial(), 1, predictors="x")
    terms = np.column_stack([np.ones(200), x])
    p = special.expit(terms @ fit.parameters["coefficients"][0])
    errors = np.sqrt(np.diag(np.linalg.inv((terms.T * p * (1 - p)) @ terms)))
    np.testing.assert_allclose(fit.standard_errors["coefficients"][0], errors, rtol=1e-3)


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_lines_that_hold_all_their_rows_exactly_have_collapsed(covariance):
    year, family = np.arange(2001.0, 2041), em.Gaussian(covariance)
    x = {"year": year, "y": np.where(year % 2, 0.3 * year + 5, 0.7 * year)}
    start = {"coefficients": [[0, 0.3], [0, 0.7]], "sds": [9, 9]}
    assert em.fit(x, family, 2, predictors="year", start=start).degenerate
    assert "collapses" in em.fit(x, family, 2, predictors="year").optima[-1].degenerate


def test_an_exposure_without_its_logarithm_is_refused():
    with pytest.raises(em.InputError, match=r"days.*logarithms"):
        em.fit({"y": [3, 9, 20, 41], "days": [30, 90, 180, 365]}, em.Poisson(), 1, offset="days")


def test_a_few_rows_that_the_class_predictors_cut_off_are_a_chance_clump(dataset):
    """Of four true groups, this seed's search finds six rows that gain 1.85 over the smallest."""
    roles = {"columns": ["u", "v"], "class_predictors": ["z0", "z1", "arm"], "case_weights": "w"}
    fit = em.fit(dataset("cut_off"), em.Gaussian(), 4, seed=1, **roles)
    assert fit.log_likelihood == pytest.approx(-956.855, abs=0.01)
    (clump,) = (own for own in fit.optima if own.log_likelihood == pytest.approx(-955.004, abs=0.01))
    assert "chance" in clump.degenerate
