import numpy as np
import pandas as pd
import polars as pl
import pytest

import em

X = [1.0, 2.5, 2.0, 8.0, 9.5, 9.0, 1.2, 8.8]
Y = [3.0, 1.0, 2.2, 0.5, 4.0, 2.0, 2.9, 3.3]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names_and_ids_and_text_are_left_out(frame):
    table = frame({"id": [7, 3, 9, 12, 5, 44, 1, 2], "n": list(range(8)), "who": list("abcdefgh"), "x": X, "y": Y})
    fit = em.fit(table, em.Gaussian("diag"), 2)
    assert fit.model.family.columns == ("x", "y")
    assert fit.usage.left_out == {"id": "an ID", "who": "text", "n": "a row numbering"}
    assert fit.log_likelihood == em.fit(np.c_[X, Y], em.Gaussian("diag"), 2).log_likelihood


@pytest.mark.parametrize(
    "x",
    [
        [*X, None],
        np.ma.masked_equal([*X, -1], -1),
        pd.Series([*X, None], dtype="Float64"),
        pl.Series([*X, None]),
        [[v] for v in [*X, np.nan]],
    ],
)
def test_every_container_and_its_blank(x):
    fit = em.fit(x, em.Gaussian(), 2)
    assert (fit.log_likelihood, fit.usage.blank_rows) == (em.fit(X, em.Gaussian(), 2).log_likelihood, 1)


@pytest.mark.parametrize(
    ("words", "success"), [(["red", "Blue", " RED ", "blue", "ｒｅｄ"], "Red"), (["赤", "青", "赤", "青", "赤"], "赤")]
)
def test_words_as_outcomes(words, success):
    assert em.fit(words, em.Binomial(success=success), 1).parameters["p"] == pytest.approx([0.6])
    assert sorted(em.fit(words, em.Categorical(), 1).parameters["probs"]["x"][0]) == pytest.approx([0.4, 0.6])


def test_a_full_stop_and_a_column_of_remarks_change_nothing():
    fit = em.fit(
        {"ball": ["red", "red.", "blue", "red", "blue"], "seen": [None, "check", None, None, None], "by": ["me"] * 5},
        em.Categorical(),
        1,
    )
    assert (fit.model.family.levels, list(fit.usage.left_out)) == ((("blue", "red"),), ["seen", "by"])


def test_case_alone_may_tell_levels_apart():
    assert em.fit(["AA", "Aa", "aa", "Aa"], em.Categorical(), 1).parameters["probs"]["x"][0] == pytest.approx(
        [0.25, 0.5, 0.25]
    )


def test_numeric_levels_sort_as_numbers():
    assert em.fit([10, 2, 2, 9], em.Categorical(), 1).model.family.levels == (("2", "9", "10"),)


def test_a_component_may_be_fixed_alone():
    rng = np.random.default_rng(0)
    x = rng.poisson(4, 2000) * (rng.random(2000) < 0.7)
    fit = em.fit(x, em.Poisson(), 2, fixed={"rate": [0, None]})
    weight, rate = fit.parameters["weights"][1], fit.parameters["rate"][1]
    assert (fit.parameters["rate"][0], fit.n_parameters) == (0, 2)
    assert weight * rate == pytest.approx(x.mean())
    assert 1 - weight + weight * np.exp(-rate) == pytest.approx(np.mean(x == 0))


@pytest.mark.parametrize(
    "spread", [{"sds": [2, 3]}, {"variances": [4, 9]}, {"precisions": [1 / 4, 1 / 9]}, {"covariances": [[[4]], [[9]]]}]
)
def test_spreads_under_their_own_names(spread):
    fit = em.fit(X, em.Gaussian(), 2, start={"means": [1, 9]} | spread, max_iter=0)
    assert fit.parameters["covariances"].ravel() == pytest.approx([4, 9])


G = em.Gaussian()
BAD = [
    ([], G, {}, "no rows"),
    ([1, 2, "x", 4], G, {}, "row 3, column 'x': 'x' is not a number"),
    ([1, np.inf, 3], G, {}, "row 2.*not a finite number"),
    ([1, 1e200, 3], G, {}, "row 2.*rescale"),
    ([[1, 2], [3]], G, {}, "one length"),
    ([3, 11], em.Binomial(10), {}, "row 2.*more successes"),
    (["red", "blue"], em.Binomial(), {}, "--success"),
    (["red", "blue"], em.Binomial(success="rde"), {}, "Did you mean 'red'"),
    ([1, -2], em.Poisson(), {}, "row 2.*negative"),
    ([1, 2.5], em.Poisson(), {}, "row 2.*whole number"),
    ([1, -2.5], em.Exponential(), {}, "row 2.*negative"),
    (X, G, {"counts": [1] * 7 + [-1]}, "row 8, column 'counts'.*negative"),
    (X, G, {"counts": [1] * 7 + [0.5]}, "row 8.*whole number"),
    (X, G, {"counts": [1, 2]}, "one length"),
    ({"a": X, "b": [1] * 8}, G, {}, "column 'b'.*the same"),
    ({"a": X, "b": X}, G, {}, "column 'b'.*copy of 'a'"),
    ({"a": X, "b": Y, "c": np.add(X, Y)}, G, {}, "column 'c'.*linear function"),
    ({"a": X, "b": Y}, em.Exponential(), {}, "one column"),
    ({"height": X}, G, {"columns": ["hieght"]}, "Did you mean 'height'"),
    ([1, 1, 2], G, {"k": 3}, "3 distinct rows"),
    (X, G, {"k": 0}, "K must be"),
    (X, G, {"k": 101}, "1 to 100"),
    (np.zeros((2, 501)), G, {}, "1 to 500"),
    (np.arange(1001), em.Categorical(), {}, "limit of 1,000"),
    (X, G, {"start": {"sigma": [1, 1]}}, "programs disagree"),
    (X, G, {"start": {"mean": [1, 2]}}, "Did you mean 'means'"),
    (X, G, {"start": {"means": [1, 2, 3]}}, "shape"),
    (X, G, {"start": {"weights": [0.5, 0.7]}}, "add up to 1"),
    (X, G, {"start": {"sds": [1, -1]}}, "positive"),
    (X, G, {"start": {"means": ["a", "b"]}}, "must be numbers"),
    (X, G, {"start": [1, 2]}, "mapping"),
    (X, em.Gaussian("tied"), {"start": {"sds": [1, 2]}}, "tied"),
    (np.c_[X, Y], G, {"start": {"covariances": [[[1, 2], [2, 1]]] * 2}}, "positive definite"),
    ([0, 1], em.Binomial(), {"start": {"p": [0, 0]}}, "impossible"),
    (X, G, {"tol": -1}, "tol"),
    (X, G, {"seed": -1}, "seed"),
    (X, "gaussian", {}, "family"),
]


@pytest.mark.parametrize(("x", "family", "options", "message"), BAD)
def test_bad_input_raises_the_documented_error(x, family, options, message):
    with pytest.raises(em.InputError, match=message):
        em.fit(x, family, **{"k": 2} | options)
