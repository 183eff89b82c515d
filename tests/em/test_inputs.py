import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import em

X = [1.0, 2.5, 2.0, 8.0, 9.5, 9.0, 1.2, 8.8]
Y = [3.0, 1.0, 2.2, 0.5, 4.0, 2.0, 2.9, 3.3]


def dataset(columns):
    return xr.Dataset({name: ("row", values) for name, values in columns.items()})


def records(columns):
    return pd.DataFrame(columns).to_records(index=False)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, dataset, records])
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
        pa.array([*X, None]),
        pa.chunked_array([X, [None]], pa.float64()),
        xr.DataArray([*X, np.nan], dims="columns"),
        xr.DataArray(dask.array.from_array(np.array([*X, np.nan]))),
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


@pytest.mark.parametrize(
    "spellings", [("AA", "Aa", "aa"), ("A", "a"), ("Ab", "aB"), ("AABB", "aabb"), ("A/A", "A/a"), ("mMol", "MMol")]
)
def test_spellings_that_could_be_levels_are_asked_about(spellings):
    x, n = ["--", *spellings], len(spellings)
    for family in (em.Categorical(), em.Binomial(success=spellings[0])):
        with pytest.raises(em.InputError, match=r"row 3.*spellings='distinct'.*spellings='merge'"):
            em.fit(x, family, 1)
    for choice, levels, successes in (("distinct", n + 1, 1), ("merge", 2, n)):
        assert len(em.fit(x, em.Categorical(spellings=choice), 1).model.family.levels[0]) == levels
        bag = em.fit(x, em.Binomial(success=spellings[0], spellings=choice), 1)
        assert bag.parameters["p"] == pytest.approx([successes / (n + 1)])


def test_ordinary_words_merge_unasked_and_only_the_success_matters():
    x = ["No", "no", "NO", "Don't know", "don't know", "Don't Know"]
    assert len(em.fit(x, em.Categorical(), 1).model.family.levels[0]) == 2
    assert em.fit(["AA", "aa", "--", "--"], em.Binomial(success="--"), 1).parameters["p"] == pytest.approx([0.5])


def test_a_saved_fit_keeps_its_spellings(tmp_path):
    em.save(em.fit(["A", "a", "a", "b"], em.Binomial(success="A", spellings="distinct"), 1), tmp_path / "fit.json")
    assert em.load(tmp_path / "fit.json").density(["A", "a", "b"]) == pytest.approx([0.25, 0.75, 0.75])


def test_a_new_spelling_joins_no_level_if_it_could_be_several():
    with pytest.raises(em.InputError, match="'aA' is not one of the levels"):
        em.fit(["AA", "Aa", "aa"], em.Categorical(), 1).density(["aA"])


def test_labelled_arrays_and_arrow_categories():
    labelled = xr.DataArray(np.c_[X, Y], dims=("row", "variable"), coords={"variable": ["a", "b"]})
    assert em.fit(labelled, em.Gaussian(), 1, columns=["b"]).parameters["means"].item() == pytest.approx(np.mean(Y))
    coded = pa.table({"c": pa.array(["u", None, "v", "u"]).dictionary_encode()})
    assert em.fit(coded, em.Categorical(), 1).parameters["probs"]["c"][0] == pytest.approx([2 / 3, 1 / 3])


def test_a_blank_row_has_no_class_and_no_density():
    x, without = [None, *X], em.fit(X, em.Gaussian(), 2)
    fit = em.fit(x, em.Gaussian(), 2)
    assert fit.assignments().tolist() == [-1, *without.assignments()]
    np.testing.assert_allclose(fit.responsibilities(), [[np.nan] * 2, *without.responsibilities()])
    np.testing.assert_allclose(fit.density(x), [np.nan, *without.density()])
    assert em.log_likelihood(x, em.Gaussian(), fit.parameters) == pytest.approx(without.log_likelihood)


def test_a_step_passes_over_a_blank_row():
    start, family = {"weights": [0.5, 0.5], "means": [2, 7], "sds": [3, 3]}, em.Gaussian()
    with_blank, without = (em.m_step(x, family, em.e_step(x, family, start)) for x in ([None, *X], X))
    for name in without:
        np.testing.assert_allclose(with_blank[name], without[name])
    assert em.e_step([None, *X], family, start | {"weights": [0.3, 0.7]})[0] == pytest.approx([0.3, 0.7])
    fit = em.fit([None, *X], family, 2)
    np.testing.assert_allclose(em.m_step([None, *X], family, fit.responsibilities())["means"], fit.parameters["means"])
    with pytest.raises(em.InputError, match="responsibilities"):
        em.m_step([5.0, *X], family, fit.responsibilities())


@pytest.mark.parametrize(
    ("family", "k"), [(em.Binomial(), 3), (em.Binomial(), 6), (em.Binomial(2), 4), (em.Categorical(), 3)]
)
def test_more_classes_than_outcomes_are_not_identifiable(family, k):
    fit = em.fit([1] * 61 + [0] * 39, family, k)
    assert "not_identifiable" in fit.causes
    if family != em.Binomial(2):
        assert fit.log_likelihood == pytest.approx(61 * np.log(0.61) + 39 * np.log(0.39))


def test_items_that_never_vary_change_nothing():
    rng = np.random.default_rng(0)
    items = (rng.random((300, 4)) < rng.choice([0.2, 0.8], (300, 1))).astype(float)
    x = np.c_[items[:, 0], np.zeros(300), items[:, 1:], np.ones(300), np.where(items[:, 0], 7, np.nan)]
    fit, without = em.fit(x, em.Categorical(), 2), em.fit(items, em.Categorical(), 2)
    assert (fit.log_likelihood, fit.bic) == pytest.approx((without.log_likelihood, without.bic))
    assert fit.standard_errors["weights"] == pytest.approx(without.standard_errors["weights"], rel=1e-3)
    assert fit.assignments(x).tolist() == without.assignments().tolist()
    assert "not_identifiable" in em.fit(x[:, [0, 1, 2, 5]], em.Categorical(), 2).causes


@pytest.mark.parametrize(
    ("values", "days"),
    [
        (range(10), [162, 267, 271, 185, 111, 61, 27, 8, 3, 1]),
        (range(7), [30, 12, 5, 14, 20, 9, 12]),
        (range(3, 11), [4, 15, 40, 52, 37, 20, 6, 2]),
        ([0, 1, 2, 5], [40, 22, 9, 1]),
    ],
)
def test_a_frequency_table_is_asked_about(values, days):
    table = {"deaths": list(values), "days": days}
    with pytest.raises(em.InputError, match=r"columns=\['deaths'\]` `counts='days'.*columns=\['days'\]"):
        em.fit(table, em.Poisson(), 1)
    tallied = em.fit(table, em.Poisson(), 1, columns=["deaths"], counts="days")
    assert tallied.parameters["rate"] == pytest.approx([np.average(values, weights=days)])
    assert em.fit(table, em.Poisson(), 1, columns=["days"]).parameters["rate"] == pytest.approx([np.mean(days)])


@pytest.mark.parametrize(
    ("table", "family"),
    [
        ({"times": [109, 65, 22, 3, 1], "x": range(5)}, em.Poisson()),
        ({"x": np.arange(8) / 4 + 1, "times": [4, 15, 40, 52, 37, 20, 6, 2]}, em.Gaussian()),
        ({"x": [1, 2, 3, 4, 5], "n": [7, 12, 30, 12, 9]}, em.Categorical()),
        ({"x": range(5), "n": [40, 80, 50, 20, 10], "percent": [20, 40, 25, 10, 5]}, em.Poisson()),
        ({"x": range(5), "n": [40, 80, 50, 20, 10], "so far": [40, 120, 170, 190, 200]}, em.Gaussian()),
        ({"x": ["0-4", "5-9", "10+"], "count": [12, 30, 7]}, em.Poisson()),
    ],
)
def test_frequency_tables_of_other_shapes(table, family):
    with pytest.raises(em.InputError, match=r"columns=\['x'\]` `counts="):
        em.fit(table, family, 1)


def test_counts_of_patterns_are_asked_about_and_a_numbered_sample_is_not():
    with pytest.raises(em.InputError, match=r"columns=\['a', 'b'\]` `counts='n'"):
        em.fit({"a": list("ppqq"), "b": list("uvuv"), "n": [10, 17, 24, 12]}, em.Categorical(), 1)
    with pytest.raises(em.InputError, match=r"columns=\['a', 'b'\]` `counts='cases'"):
        em.fit({"a": list("pppqqq"), "b": list("uvwuvw"), "cases": [10, 17, 24, 12, 3, 8]}, em.Categorical(), 1)
    with pytest.raises(em.InputError, match=r"columns=\['row_names'\]` `counts='count'"):
        em.fit({"row_names": [2, 1, 3, 0, 7], "count": [40, 31, 20, 9, 2]}, em.Poisson(), 1)
    assert em.fit({"site": list("abcde"), "count": [40, 31, 20, 9, 2]}, em.Poisson(), 1).usage.n_rows == 5
    sample = {"day": range(100), "count": np.random.default_rng(0).poisson(3, 100)}
    assert em.fit(sample, em.Poisson(), 1).usage.left_out == {"day": "a row numbering"}


def test_serial_dates_are_left_out_but_other_numbers_called_date_are_not():
    days = [44936, 44968, 44997, 45029, 45060, 45090, 45100, 45230]
    assert list(em.fit({"visit date": days, "x": X}, em.Gaussian(), 1).usage.left_out) == ["visit date"]
    assert em.fit({"date": Y, "x": X}, em.Gaussian(), 1).usage.left_out == {}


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
    (["red", "blue"], em.Binomial(), {}, "`success`"),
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
    ([0, 1], em.Binomial(), {"k": 3}, "at least 3 rows"),
    (np.ones((5, 2)), em.Categorical(), {}, "blank or the same"),
    (["a", "b"], em.Categorical(spellings="keep"), {}, "'merge' or 'distinct'"),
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


def test_a_constant_first_item_does_not_decide_the_order(dataset):
    items = dataset("carcinoma")
    with_constant = em.fit({"same": np.ones(len(items)), **items}, em.Categorical(), 3)
    weights = em.fit(items, em.Categorical(), 3).parameters["weights"]
    assert with_constant.parameters["weights"] == pytest.approx(weights, abs=1e-4)
