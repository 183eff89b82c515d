"""StepMix estimators: their likelihood is ours, their verdicts are fair, and what is another model is refused."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stepmix import StepMix

import comparisons
import em
from comparisons.audits.given import read_given

pytestmark = pytest.mark.filterwarnings("ignore:Initializations did not converge")

ROWS = 300
BINARY, LEVELS, NORMALS = ["a", "b", "c", "d"], ["three", "gap"], ["u", "v"]


def simulated():
    rng = np.random.default_rng(0)
    z = rng.normal(size=ROWS)
    second = rng.logistic(z) > 0
    x = pd.DataFrame(rng.binomial(1, np.where(second, 0.85, 0.2), (4, ROWS)).T, columns=BINARY)
    x[NORMALS] = rng.normal(3.0 * second, 1, (2, ROWS)).T
    return x.assign(
        three=rng.binomial(2, np.where(second, 0.7, 0.3)),
        gap=1 + 2 * rng.binomial(1, np.where(second, 0.7, 0.3)),
        outcome=rng.normal(second),
        z=z,
        weight=rng.integers(1, 5, ROWS),
    )


X = simulated()
WITH_BLANKS = X.mask(np.random.default_rng(1).random(X.shape) < 0.15).assign(z=X["z"], weight=X["weight"])
WITH_BLANKS.loc[:4, [*BINARY, *LEVELS, *NORMALS]] = np.nan


def nested(**columns):
    return {model: {"model": model, "n_columns": len(names)} for model, names in columns.items()}


def fitted(x, y=None, sample_weight=None, k=2, **options):
    return StepMix(k, random_state=0, progress_bar=0, **options).fit(x, y, sample_weight=sample_weight)


def total(x, model, **options):
    given = read_given(x, model, **options)
    return given.problem.log_likelihood(given.point)


def verdict(x, model, **options):
    found = comparisons.audit(x, model, posterior=False, **options).verdict
    return found.em, *found.causes


@pytest.mark.parametrize(
    ("measurement", "columns"),
    [
        *((name, BINARY) for name in ("bernoulli", "binary_nan")),
        *((name, [*LEVELS, "a"]) for name in ("categorical", "categorical_nan")),
        *((f"gaussian_{name}", NORMALS) for name in ("unit", "spherical", "diag", "tied", "full")),
        *((f"gaussian_{name}_nan", NORMALS) for name in ("unit", "spherical", "diag")),
    ],
)
def test_each_measurement_model_has_our_likelihood(measurement, columns):
    x = WITH_BLANKS if measurement.endswith("nan") else X
    model = fitted(x[columns], measurement=measurement, max_iter=30)
    assert total(x, model) == pytest.approx(model.score(x[columns]) * ROWS, abs=1e-8)
    assert read_given(x, model).problem.model.n_parameters == model.n_parameters - 4 * ("gap" in columns)


@pytest.mark.parametrize(
    ("structural", "columns"),
    [
        ("covariate", ["z"]),
        ("gaussian_unit_nan", ["outcome"]),
        (nested(covariate=["z"], continuous_nan=["outcome"]), ["z", "outcome"]),
    ],
)
@pytest.mark.parametrize("k", [1, 3])
def test_mixed_and_structural_models_have_our_likelihood(structural, columns, k):
    x, y = WITH_BLANKS[[*BINARY, *NORMALS, *LEVELS]], WITH_BLANKS[columns]
    measurement = nested(binary_nan=BINARY, gaussian_spherical_nan=NORMALS, categorical_nan=LEVELS)
    model = fitted(x, y, k=k, measurement=measurement, structural=structural, max_iter=10)
    assert total(WITH_BLANKS, model) == pytest.approx(model.score(x, y) * ROWS, abs=1e-8)


def test_columns_go_by_name_or_else_by_position():
    x, y = X[BINARY], X["z"]
    by_name, by_position = (
        fitted(*data, structural="covariate", max_iter=10) for data in [(x, y), (x.to_numpy(), y.to_numpy())]
    )
    array, expected = np.column_stack([x, y]), pytest.approx(by_name.score(x, y) * ROWS, abs=1e-8)
    assert total(X[X.columns[::-1]], by_name) == expected
    assert total(array, by_name) == expected
    assert total(array, by_position) == expected
    assert total(X, by_position, columns=[*BINARY, "z"]) == expected
    assert total(X[["z", *BINARY]], fitted(x, y.to_numpy(), structural="covariate", max_iter=10)) == expected
    with pytest.raises(em.InputError, match="those of X and then those of Y"):
        total(X, by_position)


def test_a_finished_fit_is_confirmed_and_an_unfinished_one_refuted():
    assert verdict(X, fitted(X[BINARY], X["z"], structural="covariate")) == ("confirmed",)
    assert verdict(X, fitted(X[BINARY], X["z"], structural="covariate", max_iter=3)) == ("refuted", "stopped_early")


def test_unit_variances_are_not_held_against_a_fit():
    x = X[NORMALS] * 2
    assert verdict(x, fitted(x, measurement="gaussian_unit")) == ("confirmed",)


def test_a_variance_floor_is_named_among_mixed_columns():
    model = {"measurement": "binary", "structural": "gaussian_diag"}
    assert verdict(X, fitted(X[BINARY], X[NORMALS], **model)) == ("confirmed",)
    small = X[BINARY].join(X[NORMALS] / 2000)
    assert verdict(small, fitted(small[BINARY], small[NORMALS], **model)) == ("refuted", "ridge")


def test_sample_weights_must_be_given_again():
    x, weights = WITH_BLANKS[BINARY], X["weight"]
    model = fitted(x, sample_weight=weights, measurement="binary_nan")
    expected = model.score(x, sample_weight=weights) * weights.sum()
    assert total(WITH_BLANKS, model, counts="weight") == pytest.approx(expected, abs=1e-8)
    assert verdict(x, model, case_weights=weights / 7) == ("confirmed",)
    with pytest.raises(em.InputError, match="any sample_weight"):
        total(x, model)


def test_stepmixs_weighted_covariate_update_misses_the_maximum():
    """By its own score, the repair is better."""
    data = X[BINARY], X["z"], X["weight"] / X["weight"].mean()
    model = fitted(*data, structural="covariate")
    report = comparisons.audit(X, model, case_weights=data[2], posterior=False)
    assert report.verdict.em == "refuted"
    before, repaired = model.score(*data), report.repaired.parameters
    pis = np.column_stack([repaired["probs"][name][:, 1] for name in BINARY])
    better = {"measurement": {"pis": pis}, "structural": {"beta": repaired["class_coefficients"]}}
    model.set_parameters(model.get_parameters() | better)
    assert (model.score(*data) - before) * ROWS == pytest.approx(report.gain, abs=1e-4)


def test_steps_without_a_structural_model_are_one_step():
    assert total(X, fitted(X[BINARY], n_steps=3, max_iter=5)) == total(X, fitted(X[BINARY], max_iter=5))


ONE_HOT = {"integer_codes": False, "max_n_outcomes": 2, "total_outcomes": 4}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X[BINARY], X["outcome"]), {"n_steps": 2}, "2-step estimate"),
        ((X[BINARY], X["outcome"]), {"n_steps": 3, "correction": "BCH"}, "3-step estimate"),
        ((X[BINARY], X["z"]), {"structural": "covariate", "structural_params": {"intercept": False}}, "intercept"),
        ((X[[*BINARY, "z"]],), {"measurement": nested(binary=BINARY, covariate=["z"])}, "only as .* structural"),
        ((X[BINARY],), {"measurement": "categorical", "measurement_params": ONE_HOT}, "one-hot"),
        ((X[["a", "b", "three"]],), {}, "'2' is none of this StepMix model's codes, 0 to 1"),
        ((X[BINARY], X["a"]), {"structural": "binary"}, "two of StepMix's columns"),
    ],
)
def test_other_models_are_refused(data, options, message):
    with pytest.raises(em.InputError, match=message):
        total(X, fitted(*data, max_iter=2, **options))


def test_other_data_and_options_are_refused():
    model = fitted(X[LEVELS], measurement="categorical", max_iter=5)
    for x, options, message in [
        (X[:200], {}, "give the rows and columns"),
        (X[X["three"] > 0], {}, "a code that this column lacks"),
        (X.assign(three=X["three"] / 2), {}, "'0.5' is none of"),
        (WITH_BLANKS, {}, "takes no blanks"),
        (X.drop(columns="gap"), {}, "gap"),
        (X, {"class_predictors": "z"}, "states its own model"),
        (X, {"fixed": {"weights": [0.5, 0.5]}}, "states its own model"),
    ]:
        with pytest.raises(em.InputError, match=message):
            total(x, model, **options)
    with pytest.raises(em.InputError, match="not been fitted"):
        total(X, StepMix())
    with pytest.raises(em.InputError, match="in a pipeline"):
        total(X, make_pipeline(StandardScaler(), model))


def test_stepmix_is_never_imported():
    script = "import sys, comparisons.audits.given; sys.exit('stepmix' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
