"""`relabel` with nothing but the model, on draws whose true labels are known."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import comparisons
from em import InputError

CHAINS, DRAWS = 2, 250


def tree_of(draws, **groups):
    def dataset(arrays):
        dims = {name: [f"{name}_dim_{axis}" for axis in range(a.ndim - 2)] for name, a in arrays.items()}
        variables = {name: (("chain", "draw", *dims[name]), a) for name, a in arrays.items()}
        chains, length = next(iter(arrays.values())).shape[:2]
        return xr.Dataset(variables, {"chain": range(chains), "draw": range(length)})

    return xr.DataTree.from_dict({name: dataset(arrays) for name, arrays in ({"posterior": draws} | groups).items()})


def planted(case, orders=None):
    """Draws about the case's values, and the same with the components of each in a random order."""
    rng = np.random.default_rng(1)
    k = case.log_terms(case.values).shape[1]
    true, switched = [], []
    for _ in range(CHAINS * DRAWS):
        values = {name: value * rng.normal(1, 0.02, value.shape) for name, value in case.values.items()}
        if "w" in values:
            values["w"] /= values["w"].sum()
        true.append(values)
        order = rng.permutation(k) if orders is None else rng.choice(orders)
        switched.append(case.permuted(values, order) if case.permuted else values)
    return [
        {name: np.reshape([own[name] for own in draws], (CHAINS, DRAWS, *v.shape)) for name, v in case.values.items()}
        for draws in (true, switched)
    ]


def assert_recovers(case, true, result, orders):
    """Up to one order for all draws."""
    found = {name: result.trace["posterior"][name].to_numpy() for name in true}

    def matches(order):
        return all(
            np.allclose(found[name][at], value, rtol=1e-10)
            for at in np.ndindex(CHAINS, DRAWS)
            for name, value in case.permuted({name: own[at] for name, own in true.items()}, list(order)).items()
        )

    assert any(map(matches, orders))


def all_orders(k):
    return [order for order in np.ndindex((k,) * k) if len(set(order)) == k]


@pytest.mark.parametrize(
    "kind", ["normals", "lines", "weibulls", "bivariate", "batched_bivariate", "gated", "hierarchical", "sticks"]
)
def test_planted_switches_are_undone(kind, user_models):
    case = getattr(user_models, kind)()
    true, switched = planted(case)
    tree = tree_of(switched)
    copy = tree.copy(deep=True)
    result = comparisons.relabel(tree, model=case.model)
    k = result.permutations.shape[2]
    assert_recovers(case, true, result, all_orders(k))
    assert result.report.ok, str(result.report)
    assert (result.report.account.method, result.report.exchangeable) == ("stephens", [list(range(k))])
    assert tree.identical(copy)


def test_derived_values_and_other_groups_follow(user_models):
    case = user_models.normals()
    _, draws = planted(case)

    def derived(w, mu, sigma):
        centred = np.log(w) - np.log(w).mean(-1, keepdims=True)
        return {"gap": mu[..., 1] - mu[..., 0], "mean": (w * mu).sum(-1), "w_simplex__": centred[..., :-1]}

    tree = tree_of(
        draws | derived(**draws) | {"first": draws["mu"][..., 0]},
        log_prior={"mu": stats.norm.logpdf(draws["mu"], 0, 10)},
        posterior_predictive={"gap": derived(**draws)["gap"]},
        predictions={"gap": derived(**draws)["gap"] + 1},
        prior={"mu": draws["mu"]},
    )
    tree["posterior_predictive"] = tree["posterior_predictive"].isel(draw=slice(None, None, 4))
    result = comparisons.relabel(tree, model=case.model)
    posterior = result.trace["posterior"]
    expected = derived(**{name: posterior[name].to_numpy() for name in draws})
    for name, values in expected.items():
        np.testing.assert_allclose(posterior[name], values, atol=1e-12)
    np.testing.assert_allclose(result.trace["log_prior"]["mu"], stats.norm.logpdf(posterior["mu"], 0, 10))
    np.testing.assert_allclose(result.trace["posterior_predictive"]["gap"], expected["gap"][:, ::4])
    assert result.trace["prior"].identical(tree["prior"])
    assert result.report.label_dependent == ["first", "predictions/gap"]
    assert [v.name for v in result.report.variables if v.action == "kept"][:2] == ["sigma", "mean"]
    json.dumps(result.report.to_dict(), allow_nan=False)


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_a_trace_from_pymcs_sampler(user_models):
    case = user_models.lines()
    starts = [case.values, case.permuted(case.values, [1, 0])]
    with case.model:
        trace = pm.sample(
            300,
            tune=300,
            chains=2,
            cores=1,
            nuts_sampler="pymc",
            initvals=starts,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            idata_kwargs={"include_transformed": True},
        )
        result = comparisons.relabel(trace, model=case.model)
    account, posterior = result.report.account, result.trace["posterior"]
    assert account.rhat_before > 1.5 > 1.1 > account.rhat_after
    np.testing.assert_allclose(np.sort(posterior["beta"].mean(["chain", "draw"])[1]), [-0.083, 0.085], atol=0.005)
    np.testing.assert_allclose(posterior["sigma_log__"], np.log(posterior["sigma"]))
    assert result.trace["sample_stats"].identical(trace["sample_stats"])


def test_an_ordered_prior_is_named_and_nothing_moves(user_models):
    case = user_models.normals(transform=pm.distributions.transforms.ordered, initval=[-1, 0, 1])
    tree = tree_of(planted(case)[0])
    result = comparisons.relabel(tree, model=case.model)
    assert result.trace.identical(tree)
    assert (result.report.ok, result.report.asymmetric_priors) == (True, ["mu"])
    assert "The prior of mu is not symmetric" in str(result.report)


@pytest.mark.parametrize(
    ("kind", "prior", "name"), [("sticks", (3.0, 3.0), "v"), ("normals", np.array([0, 0.01, 0.02]), "mu")]
)
def test_switches_under_an_asymmetric_prior_are_reported_and_left(kind, prior, name, user_models):
    case = getattr(user_models, kind)(prior)
    tree = tree_of(planted(case)[1])
    result = comparisons.relabel(tree, model=case.model)
    assert result.trace.identical(tree)
    report = result.report
    assert (report.ok, report.labels_cross, report.asymmetric_priors) == (False, True, [name])
    assert "mu" in report.label_dependent


def test_a_potential_that_orders_is_the_only_prior_blamed(user_models):
    with pm.Model() as model:
        means = [pm.Normal(f"mu{k}", 0, pm.HalfNormal(f"tau{k}")) for k in range(2)]
        pm.Potential("order", pt.switch(means[0] < means[1], 0, -np.inf))
        pm.NormalMixture("y", [0.5, 0.5], pt.stack(means), 2, observed=user_models.Y)
    case = user_models.Case(model, {"mu0": -3, "mu1": 4, "tau0": 1, "tau1": 2}, lambda _: np.eye(2))
    assert comparisons.relabel(tree_of(planted(case)[0]), model=model).report.asymmetric_priors == ["order"]


def test_components_of_different_kinds_stay(user_models):
    case = user_models.zero_inflated()
    tree = tree_of(planted(case)[0])
    result = comparisons.relabel(tree, model=case.model)
    assert result.trace.identical(tree)
    assert (result.report.ok, result.report.exchangeable) == (True, [[0], [1]])
    assert "No draw was relabelled" in str(result.report)


def test_only_like_components_change_places(user_models):
    """Two normals beside a background, with log-odds against the background and all parameters in one vector."""
    with pm.Model() as model:
        logits, theta = pm.Normal("logits", shape=2), pm.Normal("theta", 0, 5, shape=4)
        normals = [pm.Normal.dist(theta[k], pt.exp(theta[k + 1])) for k in (0, 2)]
        w = pm.math.softmax(pt.concatenate([logits, [0]]))
        pm.Mixture("y", w, [*normals, pm.Uniform.dist(-10, 10)], observed=user_models.Y)

    def permuted(v, order):
        return {"logits": v["logits"][order[:2]], "theta": v["theta"].reshape(2, 2)[order[:2]].ravel()}

    case = user_models.Case(model, {"logits": [-0.3, 0.4], "theta": [-4, 0.1, 5, -0.2]}, lambda _: np.eye(3), permuted)
    orders = [[0, 1, 2], [1, 0, 2]]
    true, switched = planted(case, orders)
    result = comparisons.relabel(tree_of(switched), model=model)
    assert_recovers(case, true, result, orders)
    assert (result.report.ok, result.report.exchangeable) == (True, [[0, 1], [2]])


def test_refusals(user_models):
    case = user_models.normals()
    draws, _ = planted(case)
    other_data = tree_of(draws)
    other_data["observed_data"] = xr.Dataset({"y": ("row", user_models.Y + 1)})
    for tree, options, message in [
        (tree_of({"mu": draws["mu"]}), {}, "no draws of the model's free variable 'w'"),
        (tree_of(draws | {"mu": draws["mu"][..., :2]}), {}, "'mu' has draws of shape"),
        (tree_of(draws | {"sigma": -draws["sigma"]}), {}, "rules out some draws of 'sigma'"),
        (tree_of(draws | {"gap": draws["sigma"]}), {}, "'gap' is not what the model computes"),
        (other_data, {}, "observed other values of 'y'"),
        (tree_of(draws), {"variables": "mu"}, "no other option"),
        (tree_of(draws), {"model": "model.py"}, "must be a pm.Model"),
    ]:
        with pytest.raises(InputError, match=message):
            comparisons.relabel(tree, **({"model": case.model} | options))
