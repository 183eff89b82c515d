"""Relabelling checks its own result, and the commands that it suggests are right."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import em
from comparisons.labels import relabel
from comparisons.labels.permutations import agreement, inverse, reorder, reorder_axes
from em.errors import InputError

SHAPE = (4, 200, 3)
MEANS = np.array([-3.0, 0.0, 3.0])
MOVES = np.array([[0.7, 0.2, 0.1], [0.05, 0.65, 0.3], [0.35, 0.1, 0.55]])
BY_CHAIN = np.broadcast_to(np.array([[0, 1, 2], [2, 0, 1], [0, 2, 1], [1, 2, 0]])[:, None], SHAPE)
BY_DRAW = np.random.default_rng(1).random(SHAPE).argsort(axis=2)
NEVER = np.broadcast_to(np.arange(3), SHAPE)
each_switching = pytest.mark.parametrize("switched", [BY_CHAIN, BY_DRAW], ids=["by chain", "by draw"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def posterior(**variables):
    """With the names of dimensions that PyMC and Stan make up."""
    dims = {name: ("chain", "draw", *(f"{name}_dim_{i}" for i in range(v.ndim - 2))) for name, v in variables.items()}
    return xr.Dataset({name: (dims[name], values) for name, values in variables.items()})


def save(dataset, **groups):
    xr.DataTree.from_dict({"posterior": dataset, **groups}).to_netcdf("trace.nc")


def means(rng, switched):
    return reorder(rng.normal(MEANS, 0.1, SHAPE), switched)


def transitions(rng):
    return np.stack([rng.dirichlet(300 * row, SHAPE[:2]) for row in MOVES], axis=2)


def run_first_suggestion(mixcheck):
    """Returns what it wrote, with the components in order of their means."""
    lines = mixcheck("relabel", "trace.nc").err.splitlines()
    words = next(shlex.split(line) for line in lines if line.startswith("  mixcheck"))
    assert mixcheck(*words[1:], "--order-by", "mu").status == 0
    return xr.load_datatree("relabelled.nc")["posterior"]


def test_an_order_that_scrambles_clean_draws_has_failed(rng, mixcheck):
    save(posterior(mu=rng.normal(0, 0.1, SHAPE), sd=rng.lognormal(MEANS, 0.05, SHAPE)))
    done = mixcheck(*shlex.split("relabel trace.nc --vars mu,sd --method order --order-by mu --out new.nc --json -"))
    assert (done.status, done.json["widened"]) == (3, ["sd"])


def test_an_order_that_sorts_overlapping_components_apart_is_not_passed(rng):
    report = relabel(posterior(mu=rng.normal(MEANS / 3, 1, SHAPE)), "mu", method="order", order_by="mu").report
    assert report.label_dependent == ["mu"]


@each_switching
def test_permuting_an_unrelated_vector_has_failed(rng, switched):
    draws = posterior(mu=means(rng, switched), beta=rng.normal([-1, 0, 1], 0.3, SHAPE))
    report = relabel(draws, "mu,beta").report
    assert (report.ok, report.widened) == (False, ["beta"])
    assert "Relabelling has failed" in str(report)
    assert "Labels do not explain" not in str(report)


@each_switching
def test_an_unrelated_vector_that_outvotes_the_means_does_not_pass(rng, switched):
    report = relabel(posterior(mu=means(rng, switched), beta=rng.normal(MEANS, 1e-6, SHAPE)), "mu,beta").report
    assert report.label_dependent == ["mu"]


def test_a_parameter_left_behind_changes_the_likelihood(rng, mixcheck):
    """Equal weights look the same in any labelling, so only the model shows that they must move."""
    observed = xr.Dataset({"y": ("row", rng.normal(MEANS.repeat(30)))})
    save(posterior(mu=means(rng, BY_CHAIN), w=rng.dirichlet([30] * 3, SHAPE[:2])), observed_data=observed)
    line = "relabel trace.nc --parameters weights=w,means=mu,sds=1 --out new.nc --json - --vars"
    forgotten, named = (mixcheck(*line.split(), names) for names in ("mu", "mu,w"))
    assert (forgotten.status, forgotten.json["likelihood_changed"]) == (3, True)
    assert (named.status, named.json["likelihood_changed"]) == (0, False)


def test_permuting_the_columns_too_changes_the_likelihood(rng):
    centres = 6 * np.eye(3) + np.arange(3)
    draws = posterior(mu=reorder(rng.normal(centres, 0.1, (*SHAPE, 3)), BY_CHAIN))
    model = {"parameters": {"means": "mu", "sds": 1}, "observed": rng.normal(centres.repeat(20, axis=0))}
    assert relabel(draws, dim="mu_dim_0,mu_dim_1", **model).report.likelihood_changed
    assert relabel(draws, dim="mu_dim_0", **model).report.ok


@pytest.mark.parametrize("switched", [BY_CHAIN, BY_DRAW, BY_CHAIN[[1] * 4]], ids=["by chain", "by draw", "never"])
@pytest.mark.parametrize(
    "names", [{}, *({"mu_dim_0": "state", "T_dim_0": "state", "T_dim_1": second} for second in ("next", "state"))]
)
@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_the_suggestion_permutes_both_axes_of_a_transition_matrix(rng, mixcheck, switched, names):
    truth, draws = transitions(rng), posterior(mu=means(rng, switched))
    variables = draws.assign(posterior(T=reorder_axes(truth, switched, [2, 3]))).data_vars
    save(xr.Dataset({name: ([names.get(dim, dim) for dim in v.dims], v.values) for name, v in variables.items()}))
    np.testing.assert_array_equal(run_first_suggestion(mixcheck)["T"], truth)


@each_switching
@pytest.mark.parametrize("axis", [2, 3])
def test_the_suggestion_permutes_one_axis_of_a_matrix_that_only_happens_to_be_square(rng, mixcheck, switched, axis):
    truth = transitions(rng)
    save(posterior(mu=means(rng, switched), emissions=reorder_axes(truth, switched, [axis])))
    np.testing.assert_array_equal(run_first_suggestion(mixcheck)["emissions"], truth)


@each_switching
def test_a_forgotten_second_axis_is_blamed_on_the_labelling(rng, switched):
    draws = posterior(mu=means(rng, switched), T=reorder_axes(transitions(rng), switched, [2, 3]))
    report = relabel(draws, "mu,T:T_dim_0").report
    assert report.label_dependent == ["T"]
    assert "T_dim_0 and T_dim_1" in " ".join(str(report).split())
    assert "Labels do not explain" not in str(report)
    with pytest.raises(InputError, match="'T:T_dim_0,T:T_dim_1' if both"):
        relabel(draws, "mu,T")


def test_a_transition_matrix_alone_is_matched_on_its_diagonal(rng):
    truth = np.stack([rng.dirichlet(20000 * row, SHAPE[:2]) for row in MOVES], axis=2)
    result = relabel(posterior(T=reorder_axes(truth, BY_CHAIN, [2, 3])), dim="T_dim_0,T_dim_1", order_by="T")
    np.testing.assert_array_equal(result.trace["posterior/T"], truth[:, :, ::-1, ::-1])


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("first", [0, 1])
def test_the_suggestion_counts_allocations_as_they_are_stored(rng, mixcheck, first, dtype):
    truth = np.broadcast_to(np.arange(3).repeat(4), (*SHAPE[:2], 12))
    z = np.take_along_axis(inverse(BY_CHAIN), truth, axis=2) + first
    save(posterior(mu=means(rng, BY_CHAIN), z=z.astype(dtype)))
    np.testing.assert_array_equal(run_first_suggestion(mixcheck)["z"], truth + first)


def test_ecr_follows_the_allocations_where_the_parameters_say_nothing(rng):
    z = np.take_along_axis(inverse(BY_CHAIN), np.broadcast_to(np.arange(3).repeat(4), (*SHAPE[:2], 12)), axis=2)
    result = relabel(posterior(w=rng.dirichlet([50] * 3, SHAPE[:2]), z=z), "w", allocations="z", method="ecr")
    assert (result.trace["posterior/z"] == result.trace["posterior/z"][0, 0]).all()


def test_allocations_from_one_that_never_use_the_last_label(rng, mixcheck):
    switched = np.broadcast_to(np.array([[0, 1, 2], [1, 0, 2]] * 2)[:, None], SHAPE)
    truth = np.broadcast_to(np.arange(2).repeat(4), (*SHAPE[:2], 8))
    save(posterior(mu=means(rng, switched), z=np.take_along_axis(inverse(switched), truth, axis=2) + 1))
    np.testing.assert_array_equal(run_first_suggestion(mixcheck)["z"], truth + 1)
    assert relabel("trace.nc", "mu", allocations="z").report.label_dependent == ["z"]


@each_switching
@pytest.mark.parametrize("concentration", [[300, 150, 50], [150, 150, 150]])
@pytest.mark.parametrize(("count", "names"), [(2, "mu,w"), (3, "mu,w"), (3, "mu,w,v"), (3, "mu,v")])
def test_stick_breaking_fractions_are_blamed_on_the_labelling(rng, switched, concentration, count, names):
    w = reorder(rng.dirichlet(concentration, SHAPE[:2]), switched)
    fractions = w / w[..., ::-1].cumsum(axis=2)[..., ::-1]
    fractions[..., -1] = rng.random(SHAPE[:2])
    draws = posterior(mu=means(rng, switched), w=w, v=fractions[..., :count])
    result = relabel(draws if "w" in names else draws.drop_vars("w"), names, order_by="mu")
    assert result.report.label_dependent == ["v"]
    assert "stick-breaking" in str(result.report)
    assert "Labels do not explain" not in str(result.report)
    np.testing.assert_array_equal(result.permutations, inverse(switched))


def test_fractions_are_right_while_nothing_moves(rng):
    w = rng.dirichlet([300, 150, 50], SHAPE[:2])
    draws = posterior(mu=means(rng, NEVER), w=w, v=w[..., :2] / (1 - w[..., :1] * [0, 1]))
    assert relabel(draws, "mu,w").report.ok
    assert relabel(draws, "mu,w", order_by="w").report.label_dependent == ["v"]


@each_switching
def test_probabilities_of_each_component_are_not_taken_for_fractions(rng, switched):
    p = reorder(rng.beta([20, 50, 80], [80, 50, 20], SHAPE), switched)
    assert relabel(posterior(mu=means(rng, switched), p=p), "mu,p").report.ok


def test_a_contrast_that_switches_within_chains_is_blamed_on_the_labelling(rng):
    mu = means(rng, BY_DRAW)
    assert relabel(posterior(mu=mu, contrast=mu - mu[..., :1]), "mu,contrast").report.label_dependent == ["contrast"]


def test_a_chain_in_another_mode_is_not_blamed_on_the_labelling(rng):
    mu = rng.normal(MEANS, 0.1, SHAPE)
    mu[3] += 1
    report = relabel(posterior(mu=reorder(mu, BY_CHAIN), w=rng.dirichlet([50] * 3, SHAPE[:2])), "mu,w").report
    assert (report.ok, report.label_dependent, report.widened) == (False, [], [])


def test_stephens_keeps_the_permutations_of_r_where_labels_do_switch(data_folder):
    def read(name):
        return np.loadtxt(data_folder / "relabel" / f"{name}.csv", delimiter=",", skiprows=1)

    mu, sd, w = np.split(read("draws")[None], 3, axis=2)
    parameters = {"weights": "w", "means": "mu", "sds": "sd"}
    result = relabel(posterior(mu=mu, sd=sd, w=w), parameters=parameters, observed=read("data")[:, 0])
    assert agreement(result.permutations[0], read("permutations_stephens").astype(int)) >= 0.99
    assert result.report.ok


def test_a_dataset_a_lone_group_and_a_flat_file_are_the_posterior(rng, tmp_path):
    draws = posterior(mu=means(rng, BY_CHAIN))
    tree = xr.DataTree.from_dict({"posterior": draws})
    draws.to_netcdf(tmp_path / "flat.nc")
    for form in (draws, tree["posterior"], tmp_path / "flat.nc"):
        assert relabel(form, "mu").trace.identical(relabel(tree, "mu").trace)
    with pytest.raises(InputError, match="not dict"):
        relabel({"mu": draws["mu"].values}, "mu")
    with pytest.raises(InputError, match="needs `parameters`"):
        relabel(draws, "mu", family=em.Poisson())


def test_the_callers_error_state_is_not_tripped(rng):
    draws = posterior(mu=100 * means(rng, BY_DRAW), w=rng.dirichlet([100, 100, 0.002], SHAPE[:2]))
    with np.errstate(all="raise"):
        result = relabel(draws, parameters={"weights": "w", "means": "mu", "sds": 1}, observed=100 * MEANS.repeat(5))
    assert result.report.account.method == "stephens"


@pytest.mark.parametrize(
    ("landmark", "offset", "damage"),
    [
        pytest.param(b"\x89HDF", 0, b"\xff" * 8, id="signature"),
        pytest.param(b"OHDR", 20, b"\xff" * 8, id="root group"),
        pytest.param(b"mu_dim_0", 0, b"\xff" * 8, id="a name"),
        pytest.param(b"GCOL", 16, bytes(64), id="heap, on which HDF5 loops"),
    ],
)
def test_a_damaged_file_is_bad_input(rng, mixcheck, monkeypatch, landmark, offset, damage):
    monkeypatch.setattr("comparisons.labels.loading._STRUCTURE_SECONDS", 3)
    save(posterior(mu=means(rng, BY_CHAIN)))
    content = bytearray(Path("trace.nc").read_bytes())
    start = content.index(landmark) + offset
    content[start : start + len(damage)] = damage
    Path("trace.nc").write_bytes(content)
    done = mixcheck("relabel", "trace.nc", "--vars", "mu", "--out", "new.nc")
    assert (done.status, len(done.err.splitlines())) == (2, 1)
    assert "cannot read trace.nc" in done.err


def test_a_matrix_whose_diagonal_hides_the_labels_does_not_pass():
    rng, truth = np.random.default_rng(0), np.array([[0.6, 0.35, 0.05], [0.2, 0.6, 0.2], [0.1, 0.3, 0.6]])
    moves = np.stack([rng.dirichlet(200 * row, (2, 400)) for row in truth], axis=2)
    moves[1] = moves[1][:, [1, 2, 0]][:, :, [1, 2, 0]]
    result = relabel(xr.Dataset({"T": (("chain", "draw", "from", "to"), moves)}), "T:from,T:to")
    assert (result.report.ok, result.report.label_dependent) == (False, ["T"])


def test_fractions_that_pass_one_by_rounding_take_no_part():
    rng = np.random.default_rng(0)
    w, mu = rng.dirichlet([180, 120, 60], (2, 400)), rng.normal([0, 4, 8], 0.2, (2, 400, 3))
    w[1], mu[1] = w[1][:, [1, 2, 0]], mu[1][:, [1, 2, 0]]
    draws = {"w": w, "mu": mu, "v": w / (1 - w.cumsum(2) + w)}
    assert draws["v"].max() > 1
    result = relabel(xr.Dataset({name: (("chain", "draw", "k"), v) for name, v in draws.items()}), dim="k")
    assert result.report.label_dependent == ["v"]
    assert np.sort(result.trace["posterior"]["mu"].mean(("chain", "draw"))) == pytest.approx([0, 4, 8], abs=0.05)
