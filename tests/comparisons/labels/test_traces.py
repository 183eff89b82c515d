import argparse
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import comparisons
import em
from comparisons.cli import relabel_command
from comparisons.labels import relabel
from em.errors import InputError

CHOLS = ["chol0", "chol1", "chol2"]


@pytest.fixture
def switched(normals):
    """The three chains that differ in their labels only."""
    return normals.isel(chain=slice(3), missing_dims="ignore").copy(deep=True)


@pytest.fixture
def plain(switched):
    switched["posterior"].dataset = switched["posterior"].to_dataset().drop_vars("gap")
    return switched


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command on a tree saved as trace.nc, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    parser = argparse.ArgumentParser()
    relabel_command.add_arguments(parser)

    def run(tree, line):
        if tree is not None:
            tree.to_netcdf("trace.nc")
        return relabel_command.run(parser.parse_args(["trace.nc", *shlex.split(line)]))

    return run


def actions(result):
    return {variable.path: variable.action for variable in result.report.variables}


def add(tree, group, **variables):
    tree[group] = tree[group].to_dataset().assign(variables) if group in tree.children else xr.Dataset(variables)


def test_named_variables_are_permuted_and_the_rest_is_kept(plain):
    original = plain.copy(deep=True)
    result = relabel(plain, "w,mu,sigma", order_by="mu")
    posterior = result.trace["posterior"]
    np.testing.assert_allclose(posterior["mu"].mean("draw"), [[-5, 0, 5]] * 3, atol=0.2)
    np.testing.assert_allclose(posterior["w"].mean("draw"), [np.array([21, 31, 41]) / 93] * 3, atol=0.02)
    assert actions(result) == {"w": "permuted", "mu": "permuted", "sigma": "permuted", "beta": "kept", "mean": "kept"}
    assert result.report.account.chain_labellings == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
    assert result.report.ok
    assert all(v.rhat_before > 1.5 > 1.05 > v.rhat_after for v in result.report.variables if v.name in ("w", "mu"))
    assert posterior["beta"].identical(original["posterior/beta"])
    assert posterior.attrs == original["posterior"].attrs
    assert set(result.trace.children) == {"posterior", *result.report.untouched_groups} == set(original.children)
    assert all(result.trace[group].identical(original[group]) for group in result.report.untouched_groups)
    assert plain.identical(original)


def test_relabelling_twice_changes_nothing(plain):
    once = relabel(plain, ["w", "mu", "sigma"]).trace
    assert relabel(once, ["w", "mu", "sigma"]).trace.identical(once)


def test_a_derived_difference_is_named_and_exits_with_3(switched, command, capsys, tmp_path):
    assert command(switched, "--vars w,mu,sigma --out new.nc --json report.json") == 3
    assert "still dependent on the labelling: gap." in capsys.readouterr().out
    assert json.loads((tmp_path / "report.json").read_text())["label_dependent"] == ["gap"]
    assert xr.load_datatree("new.nc")["posterior/gap"].equals(switched["posterior/gap"])


def test_dependence_is_seen_where_rhat_is_blind(plain):
    posterior = relabel(plain, "w,mu,sigma").trace["posterior"].to_dataset()
    rng = np.random.default_rng(0)
    order = rng.random((3, 300, 3)).argsort(axis=2)
    for name in ("w", "mu", "sigma"):
        posterior[name] = posterior[name].copy(data=np.take_along_axis(posterior[name].values, order, axis=2))
    mu = posterior["mu"].values
    posterior["gap"] = ("chain", "draw"), mu[..., 1] - mu[..., 0]
    posterior["spread"] = ("chain", "draw"), rng.normal(0, np.exp(mu[..., 0] / 5))
    posterior["noise"] = ("chain", "draw", "row"), rng.normal(size=(3, 300, 300))
    report = relabel(xr.DataTree.from_dict({"posterior": posterior}), "w,mu,sigma").report
    assert report.label_dependent == ["gap", "spread"]
    assert next(v.rhat_after for v in report.variables if v.name == "gap") < 1.05


def test_slow_mixing_is_not_taken_for_dependence(plain):
    add(plain, "posterior", slow=(("chain", "draw"), np.random.default_rng(0).normal(size=(3, 300)).cumsum(axis=1)))
    assert relabel(plain, "w,mu,sigma").report.label_dependent == []


def test_a_forgotten_variable_is_named(plain, clusters):
    assert relabel(plain, "mu,sigma").report.label_dependent == ["w"]
    assert relabel(clusters, dim="component", groups=[CHOLS]).report.label_dependent == ["z"]


@pytest.mark.parametrize("options", ["--vars w,mu,sigma", "--parameters weights=w,means=mu,sds=sigma"])
def test_a_chain_in_a_worse_mode_still_fails(normals, command, capsys, options):
    tree = xr.DataTree.from_dict({"posterior": normals["posterior"].to_dataset()[["w", "mu", "sigma"]]})
    tree["observed_data"] = normals["observed_data"].to_dataset()
    assert command(tree, f"{options} --out new.nc --json -") == 3
    assert json.loads(capsys.readouterr().out)["label_switching"]["rhat_after"] > 1.3


@pytest.mark.parametrize("method", ["pivot", "ecr"])
def test_a_dimension_groups_and_allocations(clusters, method):
    result = relabel(clusters, dim="component", groups=[CHOLS], allocations="z", method=method)
    assert set(actions(result).values()) == {"permuted"}
    assert result.report.ok
    assert result.report.account.rhat_before > 1.5

    def of_each_row(posterior):
        values = np.concatenate([posterior["mu"], np.stack([posterior[name] for name in CHOLS], axis=2)], axis=3)
        return np.take_along_axis(values, posterior["z"].values[..., None], axis=2)

    np.testing.assert_array_equal(of_each_row(result.trace["posterior"]), of_each_row(clusters["posterior"]))
    assert result.trace["posterior/z"].dtype == clusters["posterior/z"].dtype


def test_labels_counted_from_one(clusters):
    tree = clusters.copy()
    add(tree, "posterior", z=clusters["posterior/z"] + 1.0)
    with pytest.raises(InputError, match="Is the first label 0"):
        relabel(tree, dim="component", allocations="z")
    shifted = relabel(tree, dim="component", allocations="z", first_label=1).trace["posterior/z"]
    assert shifted.equals(relabel(clusters, dim="component", allocations="z").trace["posterior/z"] + 1)


def test_stephens_on_the_observed_data(plain, clusters, command, capsys):
    assert command(plain, "--parameters weights=w,means=mu,sds=sigma --out new.nc --json -") == 0
    account = json.loads(capsys.readouterr().out)["label_switching"]
    assert (account["method"], account["agreement"]) == ("stephens", {"ecr": 1, "pivot": 1})
    roles = {"weights": "w", "means": "mu", "cholesky": "chol0"}
    options = {"dim": "component", "groups": [CHOLS], "allocations": "z", "family": em.Gaussian("full")}
    for parameters in (roles, {"means": "mu", "sds": 0.5}):
        report = relabel(clusters, **options, parameters=parameters, observed="y").report
        assert report.ok
        assert (report.account.method, report.account.agreement) == ("stephens", {"ecr": 1, "pivot": 1})


@pytest.mark.parametrize(
    "options",
    [
        "--family binomial --trials 40 --parameters p=theta",
        "--family binomial --trials n --parameters p=theta",
        "--family poisson --parameters rate=lam",
        "--family exponential --parameters rate=theta",
    ],
)
def test_stephens_for_other_families(plain, command, options):
    theta = 1 / (1 + np.exp(-plain["posterior/mu"] / 3))
    tree = xr.DataTree()
    add(tree, "posterior", theta=theta, lam=40 * theta)
    add(tree, "observed_data", y=("row", np.random.default_rng(0).binomial(40, np.repeat([0.16, 0.5, 0.84], 20))))
    add(tree, "constant_data", n=("row", np.full(60, 40)))
    assert command(tree, f"{options} --order-by theta --out new.nc") == 0
    np.testing.assert_array_equal(xr.load_datatree("new.nc")["posterior/theta"], np.sort(theta, axis=2))


def test_other_groups_follow_if_their_draws_are_the_posteriors(clusters):
    tree, posterior = clusters.copy(), clusters["posterior"]
    thinned = {"chain": [2, 0], "draw": slice(5, None, 7)}
    add(tree, "posterior_predictive", copy=posterior["mu"].isel(thinned).T, z=posterior["z"].isel(thinned))
    add(tree, "log_prior", mu=posterior["mu"], z=-0.5 + 0 * posterior["z"])
    add(tree, "prior", mu=posterior["mu"])
    add(tree, "predictions", w=posterior["w"].assign_coords(draw=posterior["draw"] + 1000))
    result = relabel(tree, dim="component", groups=[CHOLS], allocations="z")
    new = result.trace
    assert new["posterior_predictive/copy"].equals(new["posterior/mu"].isel(thinned).T)
    assert new["posterior_predictive/z"].equals(new["posterior/z"].isel(thinned))
    assert new["log_prior/mu"].equals(new["posterior/mu"])
    assert new["log_prior/z"].equals(tree["log_prior/z"])
    assert new["prior"].identical(tree["prior"])
    assert result.report.label_dependent == ["predictions/w"]


def test_a_matrix_over_components_is_permuted_on_both_axes(plain):
    mu = plain["posterior/mu"]
    add(plain, "posterior", gaps=mu - mu.rename(mu_dim_0="other"))
    new = relabel(plain, "w,mu,sigma", dim="other").trace["posterior"]
    assert new["gaps"].equals(new["mu"] - new["mu"].rename(mu_dim_0="other"))


def test_an_axis_is_not_guessed(plain):
    add(plain, "posterior", square=plain["posterior/beta"] * plain["posterior/mu"].rename(mu_dim_0="square_dim_1"))
    with pytest.raises(InputError, match="'square:beta_dim_0' or 'square:square_dim_1'"):
        relabel(plain, "w,mu,sigma,square")
    new = relabel(plain, "w,mu,sigma,square:square_dim_1").trace["posterior"]
    np.testing.assert_array_equal(new["square"], new["beta"] * new["mu"])


def test_with_no_options_the_printed_command_works(clusters, command, capsys, tmp_path):
    assert command(clusters, "") == 2
    saved = (tmp_path / "trace.nc").read_bytes()
    line = next(line for line in capsys.readouterr().err.splitlines() if "mixcheck relabel trace.nc" in line)
    assert command(None, line.split("trace.nc")[1]) == 0
    assert (tmp_path / "trace.nc").read_bytes() == saved
    assert set(xr.load_datatree("relabelled.nc").children) == set(clusters.children)
    assert "--dim component --group chol0,chol1,chol2 --allocations z" in line


def test_with_no_keywords_the_printed_call_works(clusters):
    with pytest.raises(InputError) as listing:
        relabel(clusters)
    call = next(line for line in str(listing.value).splitlines() if "comparisons.relabel(" in line)
    assert "dim=['component'], groups=[['chol0', 'chol1', 'chol2']], allocations=['z']" in call
    assert eval(call, {"comparisons": comparisons, "trace": clusters}).report.ok


def test_the_printed_command_leaves_out_an_unrelated_vector_of_the_same_length(plain, command, capsys):
    assert command(plain, "--out new.nc") == 2
    *table, line = capsys.readouterr().err.strip().splitlines()
    assert any("beta_dim_0 (3)" in row for row in table)
    assert set(line.split("--vars ")[1].split()[0].split(",")) == {"w", "mu", "sigma"}


def test_names_cannot_steer_the_terminal(switched):
    switched["posterior"].dataset = switched["posterior"].to_dataset().rename(gap="\x1b[2Jgap", beta="b\x1b[2J")
    with pytest.raises(InputError) as listing:
        relabel(switched)
    for text in (str(listing.value), str(relabel(switched, "w,mu,sigma").report)):
        assert "\x1b" not in text
        assert r"\x1b[2Jgap" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vars w,mu,sigma --out trace.nc", "overwrite the input"),
        ("--vars w,mu,sigma", "--out FILE"),
        ("--vars w,sigm --out new.nc", "Did you mean 'sigma'"),
        ("--vars w,mean --out new.nc", "no axis for components"),
        ("--vars mu:w_dim_0 --out new.nc", "no dimension"),
        ("--dim draw --out new.nc", "no component dimension"),
        ("--vars mu --group gap,mean --out new.nc", "numbers of components differ"),
        ("--group gap,beta --out new.nc", "differ in shape"),
        ("--group gap,gap --out new.nc", "belongs in one group"),
        ("--vars mu --allocations beta --out new.nc", "whole numbers from 0 to 2"),
        ("--vars mu --method stephens --out new.nc", "needs the family"),
        ("--vars mu --method ecr --out new.nc", "needs allocations"),
        ("--vars mu --method order --out new.nc", "variable to order by"),
        ("--vars mu --order-by beta --out new.nc", "cannot be ordered"),
        ("--vars mu --family poisson --out new.nc", "need --parameters"),
        ("--parameters mu --out new.nc", "ROLE=NAME"),
        ("--parameters means=mu,sigma=sigma --out new.nc", "sigma"),
        ("--parameters means=mu,sds=sigma --observed x --out new.nc", "no observed or constant variable"),
    ],
)
def test_bad_options_write_nothing(switched, command, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        command(switched, options)
    assert [path.name for path in tmp_path.iterdir()] == ["trace.nc"]


def test_bad_traces(plain, tmp_path):
    (tmp_path / "text.nc").write_text("a,b\n")
    plain["posterior/mu"][0, 0, 0] = np.nan
    for trace, message in [
        (tmp_path / "absent.nc", "no file"),
        (tmp_path / "text.nc", "cannot read"),
        (xr.DataTree(), "no group 'posterior'"),
        (plain, "missing or infinite"),
    ]:
        with pytest.raises(InputError, match=message):
            relabel(trace, "mu")


def test_the_command_loads_no_numerical_library_until_it_runs():
    code = "import sys, comparisons.cli.relabel_command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
