"""What `check_step` accepts, what it calls a usage mistake, and what it says of a wrong step."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import comparisons
import em


def normalised(terms):
    return terms / terms.sum(1, keepdims=True)


def normal_terms(p, x):
    return p["weights"] * stats.norm.pdf(x[:, None], p["means"], p["sds"])


def normal_update(shares, x):
    means = x @ shares / shares.sum(0)
    sds = np.sqrt((shares * (x[:, None] - means) ** 2).sum(0) / shares.sum(0))
    return {"weights": shares.mean(0), "means": means, "sds": sds}


def right(p, x):
    return normal_update(normalised(normal_terms(p, x)), x)


def with_e_step(shares):
    return lambda p, x: normal_update(shares(normal_terms(p, x), p), x)


def with_change(change):
    return lambda p, x: right(p, x) | change(right(p, x), p)


def descending(step):
    def sorted_step(p, x):
        after = step(p, x)
        return {name: value[np.argsort(-after["means"])] for name, value in after.items()}

    return sorted_step


@pytest.fixture
def check(two_groups):
    return partial(comparisons.check_step, x=two_groups, family=em.Gaussian(), k=3, spread="sds", tries=8)


@pytest.mark.parametrize(
    "step",
    [
        descending(right),
        lambda p, x: {name: np.roll(value, 1) for name, value in right(p, x).items()},
        lambda p, x: right(p, x) | {"log_likelihood": -np.inf, "info": {"note": "done"}, "shares": np.ones((4, 3))},
        lambda p, x: right(p, x) | {"variances": right(p, x)["sds"] ** 2},
        lambda p, x: p | {"variances" if n == "sds" else n: v ** (1 + (n == "sds")) for n, v in right(p, x).items()},
        lambda p, x: (right(p, x), -800.0),
        lambda p, x: [-800.0, {"converged": False}, right(p, x)],
        lambda p, x: {"parameters": right(p, x), "log_likelihood": -800.0},
    ],
)
def test_a_right_step_may_reorder_and_return_more(check, step):
    assert check(step).checks == {"matches_em": True, "never_lowers": True, "keeps_maximum": True}


@pytest.mark.parametrize(("rows", "offset"), [(400, 1000), (100_000, 0)])
def test_a_step_computed_in_float32_is_right(rows, offset):
    def step(p, x):
        p = {name: np.float32(value) for name, value in p.items()}
        terms = p["weights"] / p["sds"] * np.exp(-(((x[:, None] - p["means"]) / p["sds"]) ** 2) / 2)
        return normal_update(normalised(terms), x)

    x = np.random.default_rng(0).normal(offset + np.repeat([0, 4], rows // 2)).astype("float32")
    assert comparisons.check_step(step, x, em.Gaussian(), 2, spread="sds").ok


def test_float32_is_forgiven_and_hides_no_slip(check):
    def narrow(step):
        return lambda p, x: {name: np.float32(value) * (1 + 2e-6) for name, value in step(p, x).items()}

    report = check(narrow(right))
    assert report.ok
    assert "float32" in report.notes[0]
    assert not check(narrow(with_change(lambda new, old: {"sds": new["sds"] * 1.001}))).ok


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda p, x: None, "returned None"),
        (lambda p, x: tuple(right(p, x).values()), "as a mapping"),
        (with_change(lambda new, old: {"means": new["means"][:2]}), "'means' has the shape"),
        (lambda p, x: {"weights": p["weights"], "mean": p["means"], "sds": p["sds"]}, "'mean' meant to be 'means'"),
        (lambda p, x: {"means": p["means"], "sds": p["sds"]}, "no 'weights'"),
        (lambda p, x: p | {"sd": right(p, x)["sds"]}, "'sd' meant to be 'sds'"),
        (lambda p: p, r"step\(parameters, x\)"),
        (lambda x, p: right(p, x), r"step\(parameters, x\)"),
        (lambda p, x: p["variances"], "pass spread='variances'"),
        ("my_step", "not callable"),
    ],
)
def test_a_usage_mistake_is_no_refutation(check, step, words):
    with pytest.raises(em.InputError, match=words):
        check(step)


def test_nor_is_the_wrong_spread_for_a_step_that_reads_by_position(check):
    with pytest.raises(em.InputError, match="pass spread='sds'"):
        check(
            lambda p, x: right(dict(zip(["weights", "means", "sds"], p.values(), strict=True)), x), spread="variances"
        )


@pytest.mark.parametrize("factor", [np.nan, np.inf, -1, 0])
@pytest.mark.parametrize(("name", "parameter"), [("sds", "covariances"), ("weights", "weights"), ("means", "means")])
def test_invalid_numbers_are_a_wrong_step(check, name, parameter, factor):
    report = check(with_change(lambda new, old: {name: new[name] * factor}))
    assert (report.verdict, report.parameter, report.stage) == ("refuted", parameter, "M-step")


@pytest.mark.parametrize("order", [lambda step: step, descending])
@pytest.mark.parametrize(
    ("step", "stage", "slip"),
    [
        (with_e_step(lambda terms, p: normalised(terms * p["sds"])), "E-step", "1/sd"),
        (with_e_step(lambda terms, p: terms / terms.sum(0)), "E-step", "wrong axis"),
        (with_e_step(lambda terms, p: terms), "E-step", "does not normalise"),
        (with_e_step(lambda terms, p: normalised(terms**0.9)), "E-step", None),
        (with_e_step(lambda terms, p: normalised(terms * p["weights"])), "E-step", None),
        (with_e_step(lambda terms, p: normalised(terms * p["sds"] ** 0.99)), "E-step", None),
        (with_e_step(lambda terms, p: terms / (terms.sum(1, keepdims=True) + 0.01)), "E-step", None),
        (with_change(lambda new, old: {"sds": np.sqrt(new["sds"] ** 2 + 0.01)}), "M-step", "ridge of 0.01"),
        (with_change(lambda new, old: {"sds": new["sds"] * 1.1}), "M-step", None),
        (with_change(lambda new, old: {"weights": normalised(new["weights"][None] + 0.1)[0]}), "M-step", None),
        (with_change(lambda new, old: {"weights": old["weights"], "sds": new["sds"] * 1.1}), "M-step", None),
    ],
)
def test_the_wrong_half_is_told_and_only_a_reproducing_slip_is_named(check, step, stage, slip, order):
    report = check(order(step))
    assert (report.verdict, report.stage) == ("refuted", stage)
    assert slip in report.slip if slip else report.slip is None
    assert f"The {stage} is wrong" in report.findings[0].message


def test_a_slip_at_only_some_points_is_not_named(check):
    frozen = with_change(lambda new, old: {"weights": old["weights"]})
    report = check(lambda p, x: frozen(p, x) if p["weights"].argmax() else right(p, x), tries=25)
    assert (report.parameter, report.slip) == ("weights", None)


def test_sorting_only_the_means_is_wrong(check):
    assert check(with_change(lambda new, old: {"means": np.sort(new["means"])})).parameter == "means"


def from_halves(family, power=1, change=None):
    def step(p, x):
        after = em.m_step(x, family, normalised(em.e_step(x, family, p) ** power), parameters=p)
        if change:
            change(after)
        return after

    return step


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("faithful", em.Gaussian("full")),
        ("faithful", em.Gaussian("tied")),
        ("faithful", em.Gaussian("spherical")),
        ("airquality", em.Gaussian("diag")),
        ("carcinoma", em.Categorical()),
        ("counts", em.Poisson()),
        ("counts", em.Exponential()),
        ("counts", em.Binomial(40)),
    ],
)
def test_a_nameless_e_step_in_every_family(dataset, name, family):
    x = np.random.default_rng(0).poisson(np.repeat([4, 12], 100)) if name == "counts" else dataset(name)
    assert comparisons.check_step(from_halves(family), x, family, 2, tries=5).ok
    report = comparisons.check_step(from_halves(family, power=1.2), x, family, 2, tries=5)
    assert (report.stage, report.slip) == ("E-step", None)


def test_an_m_step_that_is_wrong_in_every_parameter():
    def smoothed(p, x):
        shares = normalised(p["weights"] * stats.poisson.pmf(x[:, None], p["rate"]))
        return {"weights": (shares.sum(0) + 1) / (len(x) + 2), "rate": (x @ shares + 1) / (shares.sum(0) + 1)}

    x = np.random.default_rng(0).poisson(np.repeat([4, 12], 100))
    assert comparisons.check_step(smoothed, x, em.Poisson(), 2).stage == "M-step"


def test_the_entry_is_named_by_component_column_and_level(dataset):
    def in_a_mean(after):
        after["means"][1, 1] += 0.01

    def in_a_level(after):
        after["probs"]["C"][0, 1] *= 1.01

    for name, family, change, words in [
        ("faithful", em.Gaussian(), in_a_mean, "'means' of component 2, column 'waiting'"),
        ("carcinoma", em.Categorical(), in_a_level, "'probs:C' of component 1, level '2'"),
    ]:
        report = comparisons.check_step(from_halves(family, change=change), dataset(name), family, 2, tries=5)
        assert (len(report.entries), report.stage) == (1, "M-step")
        assert words in report.findings[0].message


def test_the_report_displays_in_a_notebook_and_as_a_page(check):
    report = check(with_e_step(lambda terms, p: terms / terms.sum(0)))
    assert "wrong axis" in report._repr_html_()
    assert report.to_html().startswith("<!doctype html>")
    assert report.to_dict()["steps"]["stage"] == "E-step"
    assert "Steps confirmed" in check(right).to_html()


def table_of(step, x, offset=0):
    rows = [{"weights": np.array([0.3, 0.7]), "means": np.array([1.0, 2]) + offset, "sds": np.array([1.0, 3])}]
    for _ in range(6):
        rows.append(step(rows[-1], x + offset))
    return pd.DataFrame([{f"{name}_{c}": value[c] for name, value in row.items() for c in (0, 1)} for row in rows])


def test_a_history_may_reorder_and_hold_more(two_groups):
    table = table_of(descending(right), two_groups).assign(seconds=0.1, remark="fine")
    assert comparisons.check_history(two_groups, table).ok
    assert comparisons.check_history(two_groups, table.select_dtypes("number").astype("float32")).ok


def test_a_history_tells_the_wrong_half_too(two_groups):
    named = table_of(with_e_step(lambda terms, p: normalised(terms * p["sds"])), two_groups)
    nameless = table_of(with_e_step(lambda terms, p: normalised(terms**0.8)), two_groups)
    assert "1/sd" in comparisons.check_history(two_groups, named.round(5)).slip
    report = comparisons.check_history(two_groups, nameless.round(5))
    assert (report.iteration, report.stage, report.slip) == (1, "E-step", None)


@pytest.mark.parametrize(("form", "verdict", "status"), [("%.0f", "inconclusive", 3), ("%.0f.000", "refuted", 1)])
def test_coarse_digits_confirm_no_history_and_zeros_count(mixcheck, two_groups, form, verdict, status):
    np.savetxt("x.csv", two_groups + 1000)
    table = table_of(right, two_groups, offset=1000)
    for name in ("means_0", "means_1"):
        table[name] = [form % value for value in table[name]]
    table.to_csv("history.csv", index=False)
    done = mixcheck("audit", "x.csv", "--history", "history.csv", "--html", "page.html")
    assert done.status == status
    assert done.out.startswith(f"Steps {verdict.upper()}")


def test_a_history_of_one_component_needs_no_indices(two_groups):
    table = {"weights": [1, 1], "means": [0, two_groups.mean()], "sds": [1, two_groups.std()]}
    assert comparisons.check_history(two_groups, table).ok
