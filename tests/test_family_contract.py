"""Every family passes the contract, and agrees with SciPy on both sides. A new one needs an entry in CASES."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import comparisons
import em
import em.engine.passes
import em.families
import em.storage
from comparisons import contract
from comparisons.verdict.twin import twin
from em import prepare
from em.model.written import flattened

WEIGHTS = np.array([0.2, 0.3, 0.5])
MEANS = np.array([[0.0, 0.0, 1.0], [5.0, 1.0, -3.0], [-1.0, 7.0, 4.0]])
FULL = np.array(
    [[[1, 0.5, 0.2], [0.5, 2, 0], [0.2, 0, 1]], [[2, -0.7, 0], [-0.7, 1, 0.3], [0, 0.3, 1]], np.eye(3) * 1.5]
)
PROBS = {
    "a": np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.2, 0.7]]),
    "b": np.array([[0.1, 0.1, 0.8], [0.7, 0.2, 0.1], [0.2, 0.7, 0.1]]),
    "c": np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]),
    "d": np.array([[0.2, 0.8], [0.3, 0.7], [0.9, 0.1]]),
}
WORDS = np.array(["high", "low", "mid"], dtype=object)


@dataclass
class Case:
    family: object
    truth: dict
    draw: object
    log_density: object
    closed_form: object

    def sample(self, n=300):
        rng = np.random.default_rng(1)
        return self.draw(rng, rng.choice(3, n, p=WEIGHTS))


def rows_of(x):
    return np.column_stack(list(x.values()))


def gaussian(structure, covariances, constrain, blanks=0.0, d=3, df=None):
    means, covariances = MEANS[:, :d] * (1 if df is None else 2), covariances[:, :d, :d]

    def draw(rng, z):
        x = np.array([rng.multivariate_normal(means[c], covariances[c]) for c in z])
        if df is not None:
            x = means[z] + (x - means[z]) / np.sqrt(rng.chisquare(df[z]) / df[z])[:, None]
        x[:, 1:][rng.random((len(z), d - 1)) < blanks] = np.nan
        return dict(zip("uvw", x.T, strict=False))

    def log_density(x, p, c):
        def of_row(row, seen):
            own = p["means"][c][seen], p["covariances"][c][np.ix_(seen, seen)]
            if df is None or p["df"][c] == 1e15:  # SciPy's t has no digits left at what stands for infinity
                return stats.multivariate_normal(*own).logpdf(row[seen])
            return stats.multivariate_t(*own, p["df"][c]).logpdf(row[seen])

        return np.array([of_row(row, ~np.isnan(row)) for row in rows_of(x)])

    def closed_form(x):
        return {"means": rows_of(x).mean(0), "covariances": constrain(np.atleast_2d(np.cov(rows_of(x).T, bias=True)))}

    truth = {"means": means, "covariances": covariances}
    if df is not None:
        return Case(em.Student(structure), truth | {"df": df}, draw, log_density, None)
    return Case(em.Gaussian(structure), truth, draw, log_density, None if blanks else closed_form)


def of_parts(name):
    """Covariances with what the name shares taken from the first component."""
    turns = stats.special_ortho_group.rvs(3, size=3, random_state=1)
    shapes = np.array([[3, 1, 1 / 3], [1 / 4, 1, 4], [1, 1 / 3, 3]])
    volumes, shapes, turns = (
        {"I": np.array([identity] * 3), "E": own[[0, 0, 0]], "V": own}[letter]
        for letter, own, identity in zip(
            name, (np.array([0.5, 1, 0.7]), shapes, turns), (1, np.ones(3), np.eye(3)), strict=True
        )
    )
    return turns * (volumes[:, None] * shapes)[:, None] @ turns.mT


def draw_levels(rng, z):
    x = {name: np.array([WORDS[rng.choice(p.shape[1], p=p[c])] for c in z], dtype=object) for name, p in PROBS.items()}
    x["b"][::7] = None
    return x


def level_log_density(x, p, c):
    logs = {name: dict(zip(WORDS, np.log(value[c]), strict=False)) | {None: 0} for name, value in p["probs"].items()}
    return np.sum([[logs[name][cell] for cell in column] for name, column in x.items()], axis=0)


def level_shares(x):
    tallies = {name: np.array([(x[name] == word).sum() for word in WORDS[: p.shape[1]]]) for name, p in PROBS.items()}
    return {f"probs:{name}": tally / tally.sum() for name, tally in tallies.items()}


P, RATES = np.array([0.1, 0.5, 0.9]), np.array([1.0, 10.0, 40.0])
SCALES, SHAPES = np.array([3.0, 200, 1000]), np.array([0.9, 4, 6])
MEAN_COUNTS = np.array([4.0, 50, 300])
Weibull = runpy.run_path(Path(__file__).parents[1] / "examples" / "weibull.py")["Weibull"]
CASES = {
    "one column": gaussian("full", FULL / 9, lambda s: s, d=1),
    "full": gaussian("full", FULL, lambda s: s),
    "tied": gaussian("tied", FULL[[0, 0, 0]], lambda s: s),
    "diag": gaussian("diag", FULL * np.eye(3), lambda s: s * np.eye(3)),
    "spherical": gaussian("spherical", FULL[:, :1, :1] * np.eye(3), lambda s: np.trace(s) / 3 * np.eye(3)),
    "full with blanks": gaussian("full", FULL, None, blanks=0.2),
    "tied with blanks": gaussian("tied", FULL[[0, 0, 0]], None, blanks=0.2),
    "diag with blanks": gaussian("diag", FULL * np.eye(3), None, blanks=0.2),
    "EII": gaussian("EII", of_parts("EII"), lambda s: np.trace(s) / 3 * np.eye(3)),
    "EVI": gaussian("EVI", of_parts("EVI"), lambda s: s * np.eye(3)),
    "VEE": gaussian("VEE", of_parts("VEE"), lambda s: s),
    "VVE": gaussian("VVE", of_parts("VVE"), lambda s: s),
    "VEV with blanks": gaussian("VEV", of_parts("VEV"), None, blanks=0.2),
    "student in one column": gaussian("full", FULL / 9, None, d=1, df=np.array([3.0, 2, 4])),
    "student with blanks": gaussian("tied", FULL[[0, 0, 0]], None, blanks=0.2, df=np.array([3.0, 2, 4])),
    "multinomial": Case(
        em.Multinomial(),
        {"probs": PROBS["a"]},
        lambda rng, z: dict(zip("uvw", rng.multinomial(12, PROBS["a"][z]).T, strict=True)),
        lambda x, p, c: stats.multinomial.logpmf(rows_of(x), 12, p["probs"][c]),
        lambda x: {"probs": rows_of(x).mean(0) / 12},
    ),
    "negative binomial": Case(
        em.NegativeBinomial(),
        {"mean": MEAN_COUNTS, "shape": SHAPES * 3},
        lambda rng, z: {"x": rng.negative_binomial(3 * SHAPES[z], 1 / (1 + MEAN_COUNTS[z] / 3 / SHAPES[z]))},
        lambda x, p, c: stats.nbinom.logpmf(x["x"], p["shape"][c], 1 / (1 + p["mean"][c] / p["shape"][c])),
        lambda x: {"mean": x["x"].mean()},
    ),
    "gamma": Case(
        em.Gamma(),
        {"mean": SCALES, "shape": SHAPES * 3},
        lambda rng, z: {"x": rng.gamma(3 * SHAPES[z], SCALES[z] / 3 / SHAPES[z])},
        lambda x, p, c: stats.gamma.logpdf(x["x"], p["shape"][c], scale=p["mean"][c] / p["shape"][c]),
        lambda x: {"mean": x["x"].mean(), "shape": stats.gamma.fit(x["x"], floc=0)[0]},
    ),
    "lognormal": Case(
        em.LogNormal(),
        {"log_mean": np.log(SCALES), "log_sd": 1 / SHAPES},
        lambda rng, z: {"x": rng.lognormal(np.log(SCALES[z]), 1 / SHAPES[z])},
        lambda x, p, c: stats.lognorm.logpdf(x["x"], p["log_sd"][c], scale=np.exp(p["log_mean"][c])),
        lambda x: {"log_mean": np.log(x["x"]).mean(), "log_sd": np.log(x["x"]).std()},
    ),
    "binomial": Case(
        em.Binomial(20),
        {"p": P},
        lambda rng, z: {"x": rng.binomial(20, P[z])},
        lambda x, p, c: stats.binom.logpmf(x["x"], 20, p["p"][c]),
        lambda x: {"p": x["x"].mean() / 20},
    ),
    "trials by row": Case(
        em.Binomial("n"),
        {"p": P},
        lambda rng, z: {"n": (n := rng.integers(8, 30, len(z))), "x": rng.binomial(n, P[z])},
        lambda x, p, c: stats.binom.logpmf(x["x"], x["n"], p["p"][c]),
        lambda x: {"p": x["x"].sum() / x["n"].sum()},
    ),
    "poisson": Case(
        em.Poisson(),
        {"rate": RATES},
        lambda rng, z: {"x": rng.poisson(RATES[z])},
        lambda x, p, c: stats.poisson.logpmf(x["x"], p["rate"][c]),
        lambda x: {"rate": x["x"].mean()},
    ),
    "exponential": Case(
        em.Exponential(),
        {"rate": RATES**2},
        lambda rng, z: {"x": rng.exponential(RATES[z] ** -2)},
        lambda x, p, c: stats.expon.logpdf(x["x"], scale=1 / p["rate"][c]),
        lambda x: {"rate": 1 / x["x"].mean()},
    ),
    "categorical": Case(em.Categorical(), {"probs": PROBS}, draw_levels, level_log_density, level_shares),
    "weibull": Case(
        Weibull(),
        {"scale": SCALES, "shape": SHAPES},
        lambda rng, z: {"x": SCALES[z] * rng.weibull(SHAPES[z])},
        lambda x, p, c: stats.weibull_min.logpdf(x["x"], p["shape"][c], scale=p["scale"][c]),
        None,
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def truth_of(case):
    return {"weights": WEIGHTS} | case.truth


def scipy_rows(case, x, parameters):
    return special.logsumexp(
        [np.log(parameters["weights"][c]) + case.log_density(x, parameters, c) for c in range(3)], axis=0
    )


def test_every_built_in_family_has_a_name_and_a_case():
    tested = {case.family.name for case in CASES.values() if em.is_built_in(case.family)}
    assert tested == set(em.FAMILIES) == set(em.FamilyName)


@pytest.mark.parametrize("name", CASES)
def test_the_contract(name):
    """One test a family, so that its checks share one posterior."""
    case = contract.Case(CASES[name].family, truth_of(CASES[name]), CASES[name].sample())
    for check in contract.CHECKS:
        check(case)


class OtherScale(Weibull):
    def simulate(self, rng, size, scale, shape):
        return 1.1 * super().simulate(rng, size, scale, shape)


class LostConstant(Weibull):
    def log_density(self, x, scale, shape):
        return super().log_density(x, scale, shape) + 0.01


class WrongScore(em.Poisson):
    def score(self, parameters, statistics):
        return {"rate": 2 * super().score(parameters, statistics)["rate"]}


class WrongMStep(em.Poisson):
    def maximise(self, parameters, statistics, fixed):
        return {"rate": 1.2 * super().maximise(parameters, statistics, fixed)["rate"]}


@pytest.mark.parametrize(
    ("family", "like", "check"),
    [
        (OtherScale(), "weibull", contract.simulated_rows_give_the_parameters_back),
        (LostConstant(), "weibull", contract.pymc_confirms_the_fit),
        (WrongScore(), "poisson", contract.the_score_is_the_gradient),
        (WrongMStep(), "poisson", contract.the_likelihood_never_falls),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, em.Family) else "",
)
def test_the_contract_fails_a_faulty_family(family, like, check):
    with pytest.raises(AssertionError):
        check(contract.Case(family, truth_of(CASES[like]), CASES[like].sample()))


def test_verify_lists_what_fails():
    with pytest.raises(AssertionError, match=r"(?s)^the_score_is_the_gradient: the score predicts"):
        contract.verify(WrongScore(), {"weights": [0.4, 0.6], "rate": [2, 20]})


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if em.is_built_in(case.family)])
def test_em_for_the_map_is_confirmed_and_is_pymcs_map(name):
    case, prior = CASES[name], {"weights": {"concentration": 3}}
    if case.family.name in ("categorical", "multinomial"):
        prior["probs"] = {"concentration": 2}
    report = comparisons.compare(case.sample(150), case.family, 3, prior=prior, map=True, posterior=False)
    assert report.verdict.em == "confirmed", str(report)
    assert max(abs(row.map - row.estimate) / row.standard_error for row in report.table) < 0.01


@every_case
def test_density_is_scipys(case):
    x = case.sample(60)
    fit = em.fit(x, case.family, 3, start=truth_of(case), max_iter=0)
    np.testing.assert_allclose(fit.density(x, log=True), scipy_rows(case, x, truth_of(case)), rtol=1e-12, atol=1e-12)
    assert fit.log_likelihood == pytest.approx(scipy_rows(case, x, truth_of(case)).sum(), rel=1e-12)


@every_case
def test_pymc_likelihood_is_scipys_and_its_gradient_is_right(case):
    x = case.sample(60)
    mixture, truth = twin(prepare(x, case.family, 3)), flattened(truth_of(case))
    assert mixture.log_likelihood(truth) == pytest.approx(scipy_rows(case, x, truth_of(case)).sum(), rel=1e-12)
    at, target = mixture.coordinates(truth), mixture.target("posterior")
    slopes = [(target(at + move)[0] - target(at - move)[0]) / 2e-6 for move in 1e-6 * np.eye(mixture.size)]
    np.testing.assert_allclose(target(at)[1], slopes, rtol=1e-5, atol=1e-5)
    for name, value in mixture.parameters(at).items():
        np.testing.assert_allclose(value, truth[name], atol=1e-10, rtol=1e-10)


@pytest.mark.parametrize(
    "case", [c for c in CASES.values() if c.closed_form], ids=[n for n, c in CASES.items() if c.closed_form]
)
def test_one_component_has_its_closed_form(case):
    x = case.sample()
    found = flattened(em.fit(x, case.family, 1).parameters)
    for name, value in case.closed_form(x).items():
        np.testing.assert_allclose(found[name][0], value, rtol=1e-9, atol=1e-12)


@every_case
def test_counts_equal_repeated_rows_to_the_last_bit(case):
    x, counts = case.sample(), np.random.default_rng(3).integers(0, 4, 300)
    counted = em.fit(x, case.family, 3, counts=counts)
    repeated = em.fit({name: column.repeat(counts) for name, column in x.items()}, case.family, 3)
    np.testing.assert_array_equal(counted.point, repeated.point)
    np.testing.assert_equal(counted.standard_errors, repeated.standard_errors)
    assert counted.bic == repeated.bic
    assert counted.log_likelihood == pytest.approx(scipy_rows(case, x, counted.parameters) @ counts, rel=1e-11)


@every_case
def test_chunking_changes_nothing(case, monkeypatch):
    def five_steps():
        return em.fit(case.sample(), case.family, 3, start=truth_of(case), accelerate=False, max_iter=5)

    whole = five_steps()
    monkeypatch.setattr(em.engine.passes, "BLOCK_CELLS", 20)
    precision = 1e-10 if whole.model.has_own_m_step else 1e-7
    np.testing.assert_allclose(five_steps().point, whole.point, rtol=precision, atol=1e-13)


@every_case
def test_simulated_components_follow_the_weights(case):
    _, components = em.fit(case.sample(), case.family, 3, start=truth_of(case), max_iter=0).simulate(20_000, seed=4)
    assert stats.chisquare(np.bincount(components), 20_000 * WEIGHTS).pvalue > 1e-4


@every_case
def test_the_public_likelihood_is_scipys(case):
    x = case.sample(60)
    expected = scipy_rows(case, x, truth_of(case)).sum()
    assert em.log_likelihood(x, case.family, truth_of(case)) == pytest.approx(expected, rel=1e-12)
