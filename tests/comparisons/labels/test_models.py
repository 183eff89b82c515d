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


def test_switches_under_a_symmetry_that_is_not_found_are_not_ok(user_models):
    with pm.Model() as model:
        half = pm.Normal("half", 0, 5)
        pm.NormalMixture("y", [0.5, 0.5], pt.stack([-half, half]), 4, observed=user_models.Y / 2)
    rng = np.random.default_rng(0)
    steady = rng.normal(2, 0.1, (CHAINS, DRAWS))
    assert comparisons.relabel(tree_of({"half": steady}), model=model).report.ok
    report = comparisons.relabel(tree_of({"half": steady * rng.choice([-1, 1], steady.shape)}), model=model).report
    assert (report.ok, report.labels_cross) == (False, True)


def test_groups_that_switch_apart_are_not_ok():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=(4, 2))
        pm.NormalMixture("y", [0.5, 0.5], mu[:, None], 1, observed=rng.normal(np.repeat([-4, 4], 15), size=(4, 30)))
    draws = rng.normal([-4, 4], 0.2, (CHAINS, DRAWS, 4, 2))
    assert comparisons.relabel(tree_of({"mu": draws}), model=model).report.ok
    draws[:, :, 0] *= rng.choice([-1, 1], (CHAINS, DRAWS, 1))
    report = comparisons.relabel(tree_of({"mu": draws}), model=model).report
    assert (report.ok, report.rows_swap) == (False, True)


def test_an_uncertain_boundary_is_no_switch():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 0, 5, shape=2), 0.5, observed=np.linspace(-3, 3, 100))
    draws = rng.normal([-1.5, 1.5], 0.6, (CHAINS, DRAWS, 2))
    assert comparisons.relabel(tree_of({"mu": draws}), model=model).report.ok


def test_a_list_of_censored_components_is_read(user_models):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=2)
        parts = [pm.Censored.dist(pm.Normal.dist(mu[k], 2), lower=None, upper=5) for k in range(2)]
        pm.Mixture("y", [0.5, 0.5], parts, observed=np.minimum(user_models.Y, 5))
    rng = np.random.default_rng(0)
    result = comparisons.relabel(
        tree_of({"mu": rng.permuted(rng.normal([-2, 5], 0.2, (CHAINS, DRAWS, 2)), axis=2)}), model=model
    )
    assert result.report.ok
    np.testing.assert_allclose(np.sort(result.trace["posterior"]["mu"].mean(["chain", "draw"])), [-2, 5], atol=0.05)


def test_predictors_that_were_changed_and_a_mixture_within_are_refused(user_models):
    tree = tree_of({"slope": np.random.default_rng(0).normal([-2, 2], 0.1, (CHAINS, DRAWS, 2))})
    with pm.Model() as model:
        means = pm.Data("x", user_models.X)[:, None] * pm.Normal("slope", shape=2)
        pm.NormalMixture("y", [0.5, 0.5], means, 1, observed=user_models.Y)
        pm.set_data({"x": user_models.X[:7]})
    with pytest.raises(InputError, match="set them back"):
        comparisons.relabel(tree, model=model)
    pm.set_data({"x": 0 * user_models.X}, model)
    tree["constant_data"] = xr.Dataset({"x": ("row", user_models.X)})
    with pytest.raises(InputError, match="has other values of 'x'"):
        comparisons.relabel(tree, model=model)
    with pm.Model() as nested:
        inner = pm.NormalMixture.dist([0.5, 0.5], pm.Normal("slope", shape=2), 1)
        pm.Mixture("y", [0.1, 0.9], [pm.Normal.dist(0, 20), inner], observed=user_models.Y)
    with pytest.raises(InputError, match=r"^a component of 'y' is a mixture itself"):
        comparisons.relabel(tree, model=nested)
