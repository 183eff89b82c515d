"""Mixed columns."""

import numpy as np
import pytest

import em


def test_a_product_of_one_column_gaussians_is_a_diagonal_one(dataset):
    x = dataset("airquality")
    columns = list(x.columns[:3])
    product = em.fit(x, em.Product(*(em.Gaussian(columns=[name]) for name in columns)), 2)
    diagonal = em.fit(x, em.Gaussian("diag"), 2, columns=columns)
    assert product.bic == pytest.approx(diagonal.bic, abs=1e-4)
    np.testing.assert_allclose(product.responsibilities(), diagonal.responsibilities(), atol=1e-3)
    assert len({quantity.label for quantity in product.model.quantities}) == len(product.model.quantities)


def test_a_product_of_categoricals_is_one(dataset):
    x = dataset("carcinoma")
    product = em.Product(em.Categorical(columns=list(x.columns[:2])), em.Categorical(columns=list(x.columns[2:])))
    assert em.fit(x, product, 3).bic == pytest.approx(em.fit(x, em.Categorical(), 3).bic, abs=1e-4)


def test_the_columns_together_decide_what_is_identified():
    rng = np.random.default_rng(0)
    second = rng.random(300) < 0.5
    x = {name: rng.binomial(1, 0.2 + 0.6 * second) for name in "abc"}
    two, three = (em.Product(em.Categorical(columns=["a"]), em.Binomial(columns=list(own))) for own in ("b", "bc"))
    assert (em.fit(x, two, 2).identifiable, em.fit(x, three, 2).identifiable) == (False, True)


def test_a_spike_in_one_factor_is_degenerate():
    rng = np.random.default_rng(0)
    x = {"n": rng.poisson(3, 100), "y": np.concatenate([np.full(30, 0.5), rng.normal(size=70)])}
    start = {"weights": [0.3, 0.7], "means": [0.5, 0], "sds": [0.01, 1], "rate": [3, 3]}
    fit = em.fit(x, em.Product(em.Poisson(columns="n"), em.Gaussian(columns="y")), 2, start=start)
    assert fit.degenerate
    assert "30 rows tied at 0.5 in 'y'" in fit.findings[0].message


def test_a_block_of_rows_may_lack_a_whole_factor(monkeypatch):
    rng = np.random.default_rng(0)
    x = {"n": rng.poisson(np.tile([2, 9], 100)), "y": np.where(np.arange(200) < 50, rng.gamma(3, size=200), np.nan)}
    family = em.Product(em.Poisson(columns="n"), em.Gamma(columns="y"))
    whole = em.fit(x, family, 2)
    monkeypatch.setattr("em.engine.passes.BLOCK_CELLS", 32)
    assert em.fit(x, family, 2, start=whole.parameters).log_likelihood == pytest.approx(whole.log_likelihood)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        (lambda: em.Product(em.Gaussian(), em.Poisson(columns="n")), {}, "must name its columns"),
        (lambda: em.Product(em.Gaussian(columns="n"), em.Poisson(columns="n")), {}, "named twice"),
        (lambda: em.Product(em.Gaussian(columns="y"), em.Poisson(columns="n")), {"columns": ["y"]}, "its own columns"),
        (lambda: em.Product(em.Gaussian(columns="n"), em.Poisson(columns="y")), {}, "row 1.*not a whole number"),
        (lambda: em.Product(em.Gaussian(columns="y"), em.Poisson(columns="none")), {}, "every cell is blank"),
    ],
)
def test_refusals(family, options, message):
    with pytest.raises(em.InputError, match=message):
        em.fit({"y": [0.5, 1, 3], "n": [1, 4, 2], "none": [None] * 3}, family(), 1, **options)


def test_a_label_gains_columns_only_where_it_names_none():
    rng = np.random.default_rng(0)
    x = {name: rng.normal(size=90) for name in "uv"} | {name: rng.choice(["no", "yes"], 90) for name in "ab"}
    product = em.Product(em.Gaussian("spherical", columns=["u", "v"]), em.Categorical(columns=["a", "b"]))
    labels = {quantity.label for quantity in em.fit(x, product, 1).model.quantities}
    assert {"variance[1] u, v", "P(a = yes)[1]", "P(b = yes)[1]"} <= labels
