"""The ordinary PyMC model is the compiled path's, and PyMC's own functions take it."""

from dataclasses import dataclass, field

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayes
from em import Structure

NAN = np.nan
RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(40, 3)) @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 30]] + [5, -2, 100] + 4 * (np.arange(40) % 2)[:, None]
WITH_BLANKS = np.where(RNG.random(ROWS.shape) < [0, 0.3, 0.3], NAN, ROWS)
LEVELS = np.where(RNG.random((40, 4)) < [0, 0.2, 0.2, 0], NAN, RNG.integers([2, 3, 2, 1], size=(40, 4)))
COUNTS = np.array([0.0, 0, 1, 2, 5, 7, 9, 12])
BAGS = np.array([[0, 5], [1, 9], [7, 8], [19, 20], [3, 3.0]])
COVARIANCE = np.array([[1, 0.3, 2], [0.3, 4, 1], [2, 1, 900]])
CATEGORICAL = {"columns": ("a", "b/c", "d", "e"), "levels": ("xy", "xyz", "xy", "x")}
SLOW_BUT_UNCOMPILED = pytensor.compile.Mode("py", "fast_compile")


@dataclass
class Case:
    name: str
    values: np.ndarray
    k: int = 2
    options: dict = field(default_factory=dict)
    counts: np.ndarray | None = None
    fixed: dict = field(default_factory=dict)
    prior: dict | None = None

    def twin(self):
        family, fixed = bayes.built_in(self.name, self.options), {n: np.array(v) for n, v in self.fixed.items()}
        return bayes.Mixture(family, self.values, self.k, counts=self.counts, fixed=fixed, prior=self.prior)


def gaussian(values, structure, **more):
    return Case("gaussian", values, options={"covariance": Structure(structure).parts.letters}, **more)


CASES = {
    "one column": gaussian(
        ROWS[:, 0], "full", prior={"means": {"mean": [[3], [9]]}, "weights": {"concentration": [2, 5]}}
    ),
    "one column, tied": gaussian(ROWS[:, 0], "tied", k=3, fixed={"weights": [NAN, 0.2, NAN]}),
    "one component": gaussian(ROWS, "full", k=1),
    **{name: gaussian(ROWS, name, prior={"covariances": {"df": 6}}) for name in ("full", "tied", "diag", "spherical")},
    **{f"{name}, blanks": gaussian(WITH_BLANKS, name) for name in ("full", "tied", "diag", "spherical")},
    "sphere in units": Case("gaussian", ROWS, options={"covariance": "VII", "units": (1, 2, 30)}),
    "fixed covariance": gaussian(
        ROWS, "full", fixed={"covariances": [COVARIANCE * NAN, COVARIANCE], "means": [[5, -2, 100], [NAN] * 3]}
    ),
    "fixed tied covariance": gaussian(ROWS, "tied", fixed={"covariances": [COVARIANCE] * 2, "weights": [0.4, 0.6]}),
    "blanks and counts": gaussian(WITH_BLANKS, "full", counts=1.0 + np.arange(40) % 3),
    "poisson at 0": Case("poisson", COUNTS, k=3, fixed={"rate": [0, NAN, NAN]}),
    "huge counts": Case("poisson", COUNTS, counts=np.array([1, 1e12, 3e11, 1, 2e11, 5, 1e11, 1e10])),
    "exponential": Case("exponential", 1e-9 * (COUNTS + 0.5), prior={"rate": {"shape": [1, 3]}}),
    "fixed exponential": Case("exponential", COUNTS + 0.5, fixed={"rate": [NAN, 2], "weights": [NAN, 0.3]}),
    "trials by row": Case("binomial", BAGS, k=3, fixed={"p": [NAN, NAN, 1]}, prior={"p": {"alpha": 2}}),
    "categorical": Case("categorical", LEVELS, options=CATEGORICAL, prior={"probs": {"concentration": [1, 3]}}),
    "fixed categorical": Case("categorical", LEVELS, options=CATEGORICAL, fixed={"probs:a": [[1, 0], [NAN, NAN]]}),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@every_case
def test_its_posterior_is_the_compiled_one(case, caplog):
    """The two sets of coordinates differ by a linear map, so the log-densities differ by a constant."""
    twin, rng = case.twin(), np.random.default_rng(1)
    model, names = twin.pymc_model, list(twin.parameters(np.zeros(twin.size)))
    reported = model.replace_rvs_by_values([model[name.replace(":", "_").replace("/", "∕")] for name in names])
    outputs = [model.logp(), model.datalogp, *reported]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode=SLOW_BUT_UNCOMPILED)
    start, gaps = pm.initial_point.make_initial_point_fn(model=model, jitter_rvs=set(), return_transformed=True)(0), []
    for _ in range(4):
        point = {name: value + 0.5 * rng.normal(size=value.shape) for name, value in start.items()}
        log_posterior, log_likelihood, *values = evaluate(point)
        parameters = dict(zip(names, values, strict=True))
        assert log_likelihood == pytest.approx(twin.log_likelihood(parameters), rel=1e-11)
        assert log_likelihood == pytest.approx(twin.pymc_model_log_likelihood(parameters), rel=1e-11)
        gaps.append(log_posterior - twin.target("posterior")(twin.coordinates(parameters))[0])
    assert sum(value.size for value in start.values()) == twin.size
    assert np.ptp(gaps) < 1e-11 * abs(log_posterior)
    assert not caplog.records  # PyTensor only logs a rewrite that fails


@every_case
@pytest.mark.filterwarnings("ignore:The effect of Potentials")
def test_it_simulates_rows_like_its_own(case):
    model = case.twin().pymc_model
    assert all(isinstance(rv.owner.op, pm.Mixture.rv_type) for rv in model.observed_RVs)
    simulated = pm.sample_prior_predictive(3, model, random_seed=0, compile_kwargs={"mode": SLOW_BUT_UNCOMPILED})
    assert simulated.prior["weights"].dims == ("chain", "draw", "component")
    for name, observed in simulated.observed_data.items():
        assert simulated.prior_predictive[name].shape == (1, 3, *observed.shape)


@pytest.mark.parametrize("name", ["poisson at 0", "categorical"])
def test_pymc_samples_it_and_finds_its_map(name):
    twin = CASES[name].twin()
    with twin.pymc_model as model:
        trace = pm.sample(20, tune=20, chains=1, random_seed=0, progressbar=False, compute_convergence_checks=False)
        predicted = pm.sample_posterior_predictive(trace, random_seed=0, progressbar=False).posterior_predictive
        found = pm.find_MAP(progressbar=False)
    assert trace.posterior["weights"].shape == (1, 20, twin.k)
    assert predicted["observed"].shape[2] == len(twin.values)
    assert {variable.name for variable in model.unobserved_RVs} <= found.keys()


def test_a_rows_cells_are_simulated_from_one_class():
    options = {"columns": "ab", "levels": ("xy", "xy")}
    apart = {"probs:a": [[1, 0], [0, 1]], "probs:b": [[1, 0], [0, 1]], "weights": [0.5, 0.5]}
    model = Case("categorical", np.tile([[0, 0], [1, 1.0]], (50, 1)), options=options, fixed=apart).twin().pymc_model
    first, second = pm.draw(model["observed"], random_seed=0, mode=SLOW_BUT_UNCOMPILED).T
    assert (first == second).all()
    assert 30 < first.sum() < 70


def test_each_model_is_new_and_no_part_of_the_callers():
    twin = CASES["full, blanks"].twin()
    parameters = twin.parameters(np.zeros(twin.size))
    before = twin.pymc_model_log_likelihood(parameters)
    with pm.Model("outer") as outer:
        model = twin.pymc_model
        assert pm.modelcontext(None) is outer
    assert not outer.named_vars
    assert not outer.coords
    with model:
        pm.Potential("extra", -model["means"].sum())
    assert "extra" not in twin.pymc_model.named_vars
    assert twin.pymc_model_log_likelihood(parameters) == before


@pytest.mark.parametrize("blanks", [False, True])
def test_its_likelihood_keeps_its_digits_far_from_zero_and_near_singularity(blanks):
    """The oracle knows each row's standard normal coordinates, which powers of two leave exact."""
    z = np.random.default_rng(0).integers(-8, 9, size=(3000, 3)) / 4
    factor = np.array([[1, 0, 0], [1, 2.0**-18, 0], [0.5, 0, 2]])
    means = np.array([[2.0**27] * 3, [2.0**27 + 1000] * 3])
    x = means[np.arange(len(z)) % 2] + z @ factor.T
    by_cell = stats.norm.logpdf(z) - np.log(np.diag(factor))
    if blanks:
        x[::3, 2], by_cell[::3, 2] = NAN, 0
    parameters = {"weights": np.full(2, 0.5), "means": means, "covariances": np.array([factor @ factor.T] * 2)}
    found = gaussian(x, "full").twin().pymc_model_log_likelihood(parameters)
    assert found == pytest.approx(by_cell.sum() + len(x) * np.log(0.5), rel=1e-12)


@pytest.mark.parametrize("decimals", [0, 15])
def test_both_likelihoods_are_scipys_on_many_rows_whether_or_not_they_repeat(decimals):
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(70_001, 2)).round(decimals), rng.integers(1, 4, 70_001).astype(float)
    x[::7, 1] = NAN
    means, weights = np.array([[0, 1], [-1, 0], [900, 900]]), np.array([0.2, 0.8, 0])
    parameters = {"weights": weights, "means": means, "covariances": np.array([np.eye(2)] * 3)}
    expected = logsumexp(np.nansum(stats.norm.logpdf(x[:, None], means), -1), 1, b=weights) @ counts
    twin = gaussian(x[:50], "diag", k=3).twin()
    assert twin.log_likelihood(parameters) > expected
    assert twin.on_rows(x, counts).log_likelihood(parameters) == pytest.approx(expected, rel=1e-12)
    assert twin.on_rows(x, counts).pymc_model_log_likelihood(parameters) == pytest.approx(expected, rel=1e-12)
