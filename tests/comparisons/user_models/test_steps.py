"""Hand-written steps and their histories against their author's PyMC model: exact, valid or wrong."""

import numpy as np
import pandas as pd
import pytest

import comparisons
import em

WRONG = [
    ("lines", "flexmix", "sigma"),
    ("lines", "squared weights", "beta"),
    ("lines", "weights kept", "w"),
    ("weibulls", "shapes kept", "early_shape late_shape"),
    ("weibulls", "scale", "early_scale late_scale"),
    ("weibulls", "weights kept", "w"),
    ("zero_inflated", "zeros counted", "beta"),
    ("zero_inflated", "share of positives", "psi"),
    ("zero_inflated", "weights kept", "psi"),
    ("bivariate", "ridge", "chol_0 chol_1"),
    ("bivariate", "no correlations", "chol_0 chol_1"),
    ("bivariate", "weights kept", "w"),
    ("censored", "no conditional variance", "sigma"),
    ("censored", "mean kept", "mu"),
    ("censored", "limit as value", "mu sigma"),
]
RIGHT = [
    ("lines", None, "exact", None),
    ("weibulls", None, "exact", None),
    ("weibulls", "optimiser", "exact", None),
    ("zero_inflated", None, "exact", None),
    ("bivariate", None, "exact", None),
    ("lines", "ecm", "valid", "sigma"),
    ("zero_inflated", "one Newton step", "valid", "beta"),
    ("censored", None, "valid", None),
]


def check_step(case, fault):
    return comparisons.check_step(lambda values: case.step(values, fault), case.model)


@pytest.mark.parametrize(("kind", "fault", "expected", "parameter"), RIGHT)
def test_exact_and_valid_steps_are_told_apart(hand_em, kind, fault, expected, parameter):
    case = getattr(hand_em, kind)()
    history = case.path(fault, 20 if expected == "exact" else 60)
    for report in (check_step(case, fault), comparisons.check_history(case.model, history)):
        assert (report.ok, report.kind, report.parameter) == (True, expected, parameter)
        assert report.to_dict()["steps"]["kind"] == expected


@pytest.mark.parametrize(("kind", "fault", "parameters"), WRONG)
def test_a_wrong_step_is_refuted_with_its_variable(hand_em, kind, fault, parameters):
    case = getattr(hand_em, kind)()
    for report in (check_step(case, fault), comparisons.check_history(case.model, case.path(fault, 60))):
        assert (report.verdict, report.kind, report.causes[0]) == ("refuted", "wrong", "wrong_step")
        assert report.parameter in parameters.split()


@pytest.mark.parametrize(
    ("fault", "stage", "slip"),
    [
        ("no weights", "E-step", "leaves out the weights"),
        ("hard", "E-step", "hard assignment"),
        ("weights kept", "M-step", "'w' is never updated"),
    ],
)
def test_well_known_slips_are_named(hand_em, fault, stage, slip):
    report = check_step(hand_em.lines(), fault)
    assert report.stage == stage
    assert slip in report.slip


def test_a_step_that_keeps_the_maximum_can_still_have_wrong_fixed_points(hand_em):
    checks = check_step(hand_em.lines(), "weights kept").checks
    assert checks == {"matches_em": False, "never_lowers": True, "keeps_maximum": True, "right_fixed_points": False}


def test_a_step_that_overshoots_has_the_right_fixed_points_and_is_wrong(hand_em):
    case = hand_em.lines()

    def overshooting(values):
        new = case.step(values)
        return new | {"beta": values["beta"] + 3 * (new["beta"] - values["beta"])}

    report = comparisons.check_step(overshooting, case.model)
    assert (report.kind, report.checks["never_lowers"], report.checks["keeps_maximum"]) == ("wrong", False, True)


def test_a_ridge_far_below_an_optimisers_error_is_still_wrong(hand_em):
    case = hand_em.lines()

    def step(values):
        new = case.step(values)
        return new | {"sigma": new["sigma"] * (1 + 2e-5)}

    assert comparisons.check_step(step, case.model).parameter == "sigma"


def test_components_may_come_back_in_any_order(hand_em):
    case = hand_em.lines()

    def swapping(values):
        return {name: value[..., ::-1] for name, value in case.step(values).items()}, "more"

    comparisons.assert_em_step(swapping, case.model)
    with pytest.raises(AssertionError, match=r"'sigma\[0\]' is"):
        comparisons.assert_em_step(lambda values: case.step(values, "over n"), case.model)


@pytest.mark.parametrize("sigma", [[np.nan, 1.0], [-0.1, 0.1]])
def test_an_impossible_result_is_wrong(hand_em, sigma):
    case = hand_em.lines()
    report = comparisons.check_step(lambda values: case.step(values) | {"sigma": sigma}, case.model)
    assert (report.kind, report.parameter) == ("wrong", "sigma")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda values, x: values, r"called as step\(estimates\)"),
        (lambda values: None, "returned None"),
        (lambda values: {"w": values["w"]}, "there is no 'beta'"),
        (lambda values: values | {"sigmas": [1, 1]}, "Is 'sigmas' meant to be 'sigma'"),
    ],
)
def test_misuse_is_an_input_error(hand_em, step, message):
    with pytest.raises(em.InputError, match=message):
        comparisons.check_step(step, hand_em.lines().model)


def as_table(path):
    return pd.DataFrame(
        {
            "_".join([name, *map(str, index)]): entry
            for name, value in row.items()
            for index, entry in np.ndenumerate(value)
        }
        for row in path
    )


def test_a_printed_history_is_judged_at_its_digits(hand_em, tmp_path):
    case, file = hand_em.lines(), tmp_path / "history.csv"
    as_table(case.path(steps=12)).to_csv(file, float_format="%.4g", index=False)
    report = comparisons.check_history(case.model, file)
    assert report.kind == "exact"
    assert "rounding explains" in report.notes[0]

    right = case.path(steps=5)
    as_table(right + case.path("over n", 30, right[-1])[1:]).to_csv(file, float_format="%.4g", index=False)
    report = comparisons.check_history(case.model, file)
    assert (report.kind, report.iteration, report.parameter) == ("wrong", 6, "sigma")


def test_a_short_history_that_is_not_exact_is_left_open(hand_em):
    case = hand_em.lines()
    report = comparisons.check_history(case.model, case.path("ecm", 2))
    assert (report.verdict, report.kind, report.causes) == ("inconclusive", None, ["stopped_early"])
    assert (report.parameter, report.iteration) == ("sigma", 1)


@pytest.mark.parametrize("steps", [2, 4, 8, 16])
def test_no_length_of_history_passes_a_small_bias(hand_em, steps):
    case = hand_em.lines()
    assert not comparisons.check_history(case.model, case.path("flexmix", steps)).ok


def test_the_variable_that_is_off_at_rest_is_blamed_before_one_that_is_only_inexact(hand_em):
    case = hand_em.lines()
    path = case.path(steps=0)
    for _ in range(60):
        new = case.step(path[-1], "ecm")
        path.append(new | {"w": (88 * new["w"] + [3, 0]) / 91})
    report = comparisons.check_history(case.model, path)
    assert (report.kind, report.parameter) == ("wrong", "w")


def test_histories_as_people_keep_them(hand_em):
    case = hand_em.lines()
    path = case.path(steps=6)
    as_r_names = as_table(path).rename(columns=lambda name: name.replace("_", ".") + ".")
    for history in (
        [*path, path[-1]],
        pd.DataFrame(path),
        {name: [row[name] for row in path] for name in path[0]},
        as_r_names,
        as_table(path).reindex(range(20)),
    ):
        report = comparisons.check_history(case.model, history)
        assert (report.kind, report.n_steps) == ("exact", 6)

    ragged = {name: [row[name] for row in path] for name in path[0]}
    ragged["sigma"].pop()
    with pytest.raises(em.InputError, match="iteration 6 of the history lacks values of 'sigma'"):
        comparisons.check_history(case.model, ragged)

    case = hand_em.censored()
    assert comparisons.check_history(case.model, as_table(case.path(steps=40)).assign(sigma2=1.0)).ok
