"""Hand-written EM against its author's PyMC model: right when it is right, and each planted fault with its cause."""

import json
import pickle

import numpy as np
import pytensor
import pytest
from scipy.differentiate import hessian

import comparisons
import em

KINDS = ["lines", "weibulls", "zero_inflated", "bivariate", "censored"]
ETHANOL_MAXIMUM = 122.038356  # BFGS on a SciPy likelihood


def audit(case, estimates, **options):
    return comparisons.audit(case.model, estimates, posterior=False, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_em_is_confirmed_and_agrees_with_its_posterior(hand_em, kind):
    case = getattr(hand_em, kind)()
    path = case.path()
    before = pytensor.dprint(case.model.basic_RVs, file="str"), list(case.model.named_vars)
    history = [case.log_likelihood(values) for values in path]
    report = comparisons.audit(case.model, path[-1], log_likelihood=case.log_likelihood, history=history)
    assert (report.verdict.em, report.verdict.posterior, report.verdict.causes) == ("confirmed", "agrees", [])
    assert [check.status for check in report.checks] == ["holds"] * 4
    assert report.repaired.log_likelihood == pytest.approx(history[-1], abs=1e-8)
    for name, value in path[-1].items():
        error = report.repaired.standard_errors[name]
        assert (np.abs(report.repaired.parameters[name] - value) < 1e-3 * error).all()
        assert (np.abs(report.map.parameters[name] - value) < error).all()
        lower, upper = report.trace["posterior"][name].quantile([0.16, 0.84], ("chain", "draw"))
        np.testing.assert_allclose((upper - lower) / 2, error, rtol=0.25)  # a scale's long tail would inflate its sd
    assert not any(check.misfit for check in report.predictive)
    assert (pytensor.dprint(case.model.basic_RVs, file="str"), list(case.model.named_vars)) == before
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"]["em"] == "confirmed"
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert "<h2>Checks</h2>" in report.to_html()


@pytest.mark.parametrize(
    ("kind", "fault", "cause", "named"),
    [
        ("lines", "ridge", "ridge", "0.001"),
        ("lines", "over n", "wrong_step", "'sigma'"),
        ("lines", "squared weights", "wrong_step", "'beta'"),
        ("weibulls", "shapes kept", "wrong_step", "'early_shape and late_shape'"),
        ("weibulls", "scale", "wrong_step", "_scale"),
        ("weibulls", "weights kept", "wrong_step", "'w'"),
        ("zero_inflated", "zeros counted", "wrong_step", "'beta'"),
        ("zero_inflated", "share of positives", "wrong_step", "'psi'"),
        ("zero_inflated", "weights kept", "wrong_step", "'psi'"),
        ("bivariate", "ridge", "ridge", "0.3"),
        ("bivariate", "no correlations", "wrong_step", "'chol_0 and chol_1'"),
        ("bivariate", "weights kept", "wrong_step", "'w'"),
        ("censored", "no conditional variance", "wrong_step", "'sigma'"),
        ("censored", "mean kept", "wrong_step", "'mu'"),
        ("censored", "limit as value", "wrong_step", "come to rest"),
    ],
)
def test_a_wrong_update_is_refuted_with_its_cause_and_repaired(hand_em, kind, fault, cause, named):
    case = getattr(hand_em, kind)()
    path = case.path(fault)
    history = [case.log_likelihood(values) for values in path[-3:]] if fault == "limit as value" else None
    report = audit(case, path[-1], history=history)
    assert (report.verdict.em, report.verdict.causes[0]) == ("refuted", cause)
    assert named in report.findings[0].message
    assert report.repaired.log_likelihood == pytest.approx(case.log_likelihood(case.fit()), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_an_early_stop_a_wrong_likelihood_and_a_fall_are_refuted(hand_em, kind):
    case = getattr(hand_em, kind)()
    fit = case.fit()
    level = case.log_likelihood(fit)

    def wrong_elsewhere(values):
        return 2 * case.log_likelihood(values) - level

    for report, cause in [
        (audit(case, case.fit(steps=1)), "stopped_early"),
        (audit(case, fit, log_likelihood=level - 2), "wrong_likelihood"),
        (audit(case, fit, log_likelihood=wrong_elsewhere), "wrong_likelihood"),
        (audit(case, fit | {"history": [level - 3, level - 4, level]}), "not_monotone"),
    ]:
        assert (report.verdict.em, report.verdict.causes[0]) == ("refuted", cause)


def test_the_ethanol_lines_and_flexmixs_corrected_variances(hand_em):
    case = hand_em.lines()
    report = audit(case, case.fit("flexmix"))
    assert (report.verdict.em, report.verdict.causes) == ("close", ["denominator"])
    assert report.repaired.log_likelihood == pytest.approx(ETHANOL_MAXIMUM, abs=1e-6)
    assert audit(case, case.fit("flexmix"), strict=True).verdict.em == "refuted"


def test_standard_errors_are_those_of_scipys_hessian(hand_em):
    case = hand_em.lines()
    fit, errors = case.fit(), audit(case, case.fit()).repaired.standard_errors
    centre = np.concatenate([fit["w"][:1], fit["beta"].ravel(), fit["sigma"]])

    def log_likelihood(z):
        x = centre + z / 100
        return case.log_likelihood({"w": np.array([x[0], 1 - x[0]]), "beta": x[1:5].reshape(2, 2), "sigma": x[5:]})

    information = -hessian(
        lambda z: np.apply_along_axis(log_likelihood, 0, z), np.zeros(7), order=4, maxiter=1, initial_step=0.01
    ).ddf
    found = np.concatenate([errors["w"][:1], errors["beta"].ravel(), errors["sigma"]])
    np.testing.assert_allclose(found, np.sqrt(np.diag(np.linalg.inv(information))) / 100, rtol=1e-4)


def test_a_local_maximum_is_refuted_and_the_better_one_keeps_the_labels(hand_em):
    case = hand_em.weibulls()
    start = {"w": [0.8, 0.2], "early_shape": 1, "early_scale": 4, "late_shape": 2, "late_scale": 8}
    report = audit(case, case.fit(start=start))
    assert (report.verdict.em, report.verdict.causes) == ("refuted", ["local_optimum"])
    assert report.better.log_likelihood == pytest.approx(case.log_likelihood(case.fit()))
    assert report.better.parameters["early_scale"] < report.better.parameters["late_scale"]
    assert "The better fit" in report.to_html()


def test_a_line_through_two_rows_never_wins(hand_em):
    case = hand_em.lines()
    through = np.polyfit(hand_em.NO[:2], hand_em.EQUIVALENCE[:2], 1)[::-1]
    spike = {"w": [2 / 88, 86 / 88], "beta": np.column_stack([through, [0.96, -0.02]]), "sigma": [1e-13, 0.2]}
    report = audit(case, spike)
    assert report.verdict.em == "refuted"
    assert "a component has 2 rows and collapses" in report.findings[-1].message
    assert report.repaired.log_likelihood == pytest.approx(ETHANOL_MAXIMUM, abs=1e-6)


def test_a_dropped_constant_is_named(hand_em):
    case = hand_em.lines()
    constant = 88 * np.log(2 * np.pi) / 2
    of_function = audit(case, case.fit(), log_likelihood=lambda values: case.log_likelihood(values) + constant)
    assert "a constant is missing" in of_function.findings[0].message
    assert (
        "without its constant" in audit(case, case.fit(), log_likelihood=ETHANOL_MAXIMUM + constant).findings[0].message
    )


def test_a_claim_from_before_the_last_step_is_forgiven(hand_em):
    case = hand_em.bivariate()
    levels = [case.log_likelihood(values) for values in case.path()]
    stop = int(np.argmax(np.diff(levels) < 0.01)) + 1
    report = audit(case, case.fit(steps=stop), log_likelihood=levels[stop - 1])
    assert "a lag of one step" in report.checks[0].detail


@pytest.mark.parametrize(("decimals", "verdict"), [(4, "confirmed"), (3, "confirmed"), (2, "inconclusive")])
def test_rounding_is_forgiven_within_half_a_standard_error(hand_em, decimals, verdict):
    case = hand_em.lines()
    rounded = {name: value.round(decimals if name == "beta" else 4) for name, value in case.fit().items()}
    assert audit(case, rounded, log_likelihood=122.04).verdict.em == verdict
    assert audit(case, rounded | {"w": np.array([0.3812, 0.6188])}).verdict.em == "refuted"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"sigma": ...}, {}, "there is no 'sigma'"),
        ({"sigma": ..., "sigmas": [1, 1]}, {}, "Is 'sigmas' meant for it"),
        ({"sigma": [0.1, -0.1]}, {}, "'sigma' is .* not inside the range"),
        ({"sigma": [np.inf, 1.5]}, {}, r"'sigma' is \[inf 1.5\]"),
        ({"w": [0.55, 0.55]}, {}, "'w' is .* not inside the range"),
        ({"beta": [1, 2]}, {}, "'beta' has the shape"),
        ({}, {"family": em.Gaussian()}, "`family` does not go with a PyMC model"),
        ({}, {"likelihood": "y"}, "'y' is no potential"),
        ({}, {"log_likelihood": lambda values: values["sd"]}, "log_likelihood raised KeyError"),
        ({}, {"log_likelihood": lambda values: values["w"]}, "must return one number"),
    ],
)
def test_bad_input_is_refused(hand_em, change, options, message):
    case = hand_em.lines()
    with pytest.raises(em.InputError, match=message):
        audit(case, {name: value for name, value in (case.start | change).items() if value is not ...}, **options)
