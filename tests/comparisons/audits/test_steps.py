from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import comparisons
import em

BALLS = np.array([1, 0, 1, 1, 0, 0, 0])


def bag_step(parameters, x, fault=None):
    weights, p = parameters["weights"], parameters["p"]
    shares = stats.bernoulli.pmf(x[:, None], p) ** (fault != "no E-step") * weights ** (fault != "no weights")
    shares = np.eye(2)[shares.argmax(1)] + 1e-300 if fault == "hard" else shares / shares.sum(1, keepdims=True)
    return {"weights": weights if fault == "frozen" else shares.mean(0), "p": x @ shares / shares.sum(0)}


def normal_step(parameters, x, old_mean=False):
    shares = parameters["weights"] * stats.norm.pdf(x[:, None], parameters["means"], parameters["sds"])
    shares /= shares.sum(1, keepdims=True)
    means = x @ shares / shares.sum(0)
    gaps = x[:, None] - (parameters["means"] if old_mean else means)
    return {"weights": shares.mean(0), "means": means, "sds": np.sqrt((shares * gaps**2).sum(0) / shares.sum(0))}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no weights", "leaves out the weights"),
        ("hard", "hard assignment"),
        ("no E-step", "E-step"),
        ("frozen", "never updated"),
    ],
)
def test_faults_that_an_audit_cannot_see_are_caught_in_the_code(fault, words):
    parameters = {"weights": np.array([0.4, 0.6]), "p": np.array([0.8, 0.3])}
    for _ in range(200):
        parameters = bag_step(parameters, BALLS, fault)
    assert comparisons.audit(BALLS, parameters, em.Binomial(), posterior=False).verdict.em == "confirmed"
    report = comparisons.check_step(partial(bag_step, fault=fault), BALLS, em.Binomial(), 2)
    assert (report.ok, report.parameter) == (False, "weights")
    assert words in report.findings[0].message


def test_true_steps_pass_also_with_fixed_values(two_groups):
    comparisons.assert_em_step(bag_step, BALLS, em.Binomial(), 2)
    assert comparisons.check_step(
        partial(bag_step, fault="frozen"), BALLS, em.Binomial(), 2, fixed={"weights": [0.3, 0.7]}
    ).ok
    assert not comparisons.check_step(bag_step, BALLS, em.Binomial(), 2, fixed={"weights": [0.3, 0.7]}).ok
    assert comparisons.check_step(normal_step, two_groups, em.Gaussian(), 2, spread="sds").checks == dict.fromkeys(
        ["matches_em", "never_lowers", "keeps_maximum"], True
    )


def test_the_assertion_form_names_the_parameter(two_groups):
    with pytest.raises(AssertionError, match="'covariances' of component 1"):
        comparisons.assert_em_step(partial(normal_step, old_mean=True), two_groups, em.Gaussian(), 2, spread="sds")


def history(x, wrong_from):
    rows = [{"weights": np.array([0.3, 0.7]), "means": np.array([1.0, 2]), "sds": np.array([1.0, 3])}]
    for t in range(1, 7):
        rows.append(normal_step(rows[-1], x, old_mean=t >= wrong_from))
    return rows


@pytest.mark.parametrize("digits", ["%.17g", "%.5g", "%.4f"])
@pytest.mark.parametrize(("wrong_from", "status", "iteration"), [(99, 0, None), (2, 1, 2)])
def test_a_history_names_its_first_wrong_step(mixcheck, two_groups, digits, wrong_from, status, iteration):
    np.savetxt("x.csv", two_groups)
    rows = [
        {f"{name}{c + 1}": value[c] for name, value in row.items() for c in (0, 1)}
        for row in history(two_groups, wrong_from)
    ]
    pd.DataFrame(rows).to_csv("history.csv", float_format=digits, index_label="iteration")
    done = mixcheck("audit", "x.csv", "--history", "history.csv", "--json", "-")
    assert (done.status, done.json["steps"]["iteration"]) == (status, iteration)


def test_a_history_as_a_list_in_several_columns(dataset):
    steps = em.fit(dataset("faithful"), em.Gaussian(), 2, start={"means": [[2, 60], [3, 70]]}, accelerate=False).steps
    assert comparisons.check_history(dataset("faithful"), steps).ok
    assert comparisons.check_history(dataset("faithful"), steps[:3] + steps[4:]).iteration == 3


def textbook_t_step(p, x, *, frozen=False, bias=1.0):
    """Every parameter from one E-step, with the degrees of freedom from the rows' expected precisions."""
    df, means, scatters = p["df"], p["means"].ravel(), p["covariances"].ravel()
    r = p["weights"] * stats.t.pdf(x[:, None], df, means, np.sqrt(scatters))
    r /= r.sum(1, keepdims=True)
    u = (df + 1) / (df + (x[:, None] - means) ** 2 / scatters)
    means = x @ (r * u) / (r * u).sum(0)
    scatters = (r * u * (x[:, None] - means) ** 2).sum(0) / r.sum(0)
    rest = bias + (r * (np.log(u) - u)).sum(0) / r.sum(0) + special.digamma((df + 1) / 2) - np.log((df + 1) / 2)
    found = [optimize.brentq(lambda v, c=c: np.log(v / 2) - special.digamma(v / 2) + c, 1e-3, 1e16) for c in rest]
    return {"weights": r.mean(0), "means": means[:, None], "variances": scatters, "df": df if frozen else found}


def test_a_textbook_step_for_the_t_is_valid_and_wrong_ones_are_not():
    x = np.random.default_rng(0).standard_t(3, 400) + np.repeat([0, 9], 200)
    assert comparisons.check_step(textbook_t_step, x, em.Student(), 2, tries=5).kind == "valid"
    for fault in ({"frozen": True}, {"bias": 0.99}):
        assert comparisons.check_step(partial(textbook_t_step, **fault), x, em.Student(), 2, tries=5).kind == "wrong"

    history = [{"weights": [0.5, 0.5], "means": [[1.0], [7.0]], "variances": [2.0, 2.0], "df": [4.0, 4.0]}]
    for _ in range(150):
        last = {name: np.array(value) for name, value in history[-1].items()}
        history.append(textbook_t_step(last | {"covariances": last["variances"]}, x))
    assert comparisons.check_history(x, history, em.Student()).kind == "valid"
    assert comparisons.check_history(x, history[:4], em.Student()).verdict == "inconclusive"
