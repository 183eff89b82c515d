import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import bayes
import em
from comparisons.verdict.twin import twin

BINOMIAL = bayes.built_in("binomial", {})


def gaussian(x, k, structure="full", fixed=None, prior=None):
    return twin(em.prepare(np.asarray(x), em.Gaussian(structure), k, fixed=fixed), prior)


def maximum_of(mixture):
    search = bayes.Search(mixture, np.random.default_rng(0), is_sound=lambda parameters: True)
    search.run_round()
    return search.maxima[0]


def peak_of(mixture):
    return bayes.find_map(mixture, bayes.find_modes(mixture, np.random.default_rng(0)))[0]


def test_no_jacobian_leaks_into_the_maximum_or_the_map():
    mixture = bayes.Mixture(BINOMIAL, np.array([[6, 9]]), 1)
    best = maximum_of(mixture)
    assert best.parameters["p"] == pytest.approx(2 / 3, abs=1e-6)
    assert peak_of(mixture).parameters["p"] == pytest.approx(2 / 3, abs=1e-6)
    assert np.linalg.norm(bayes.map_deviations(mixture, best.parameters)["p"]) == pytest.approx(0.1571, abs=1e-4)


def test_its_own_starts_avoid_the_saddle(dataset):
    mixture = gaussian(dataset("two-normals"), 2)
    assert maximum_of(mixture).value == pytest.approx(-2952.133553, abs=1e-5)
    assert np.ptp(peak_of(mixture).parameters["means"]) > 9


def test_columns_are_summed_before_they_are_mixed(dataset):
    x, means, sds = dataset("faithful").to_numpy(), np.array([[2, 55], [4, 80.0]]), np.array([[0.3, 6], [0.4, 5]])
    ours = {"weights": np.array([0.4, 0.6]), "means": means, "covariances": sds[:, None] ** 2 * np.eye(2)}
    joint = np.log(stats.norm.pdf(x[:, None], means, sds).prod(-1) @ ours["weights"]).sum()
    assert gaussian(x, 2, "diag").log_likelihood(ours) == pytest.approx(joint, rel=1e-12)


def test_the_likelihood_is_stock_pymcs(dataset):
    x = dataset("faithful").to_numpy()
    p = {
        "weights": np.array([0.4, 0.6]),
        "means": np.array([[2, 55], [4, 80.0]]),
        "covariances": np.array([[[0.1, 0.5], [0.5, 30]]] * 2),
    }
    stock = pm.Mixture.dist(
        p["weights"], [pm.MvNormal.dist(m, c) for m, c in zip(p["means"], p["covariances"], strict=True)]
    )
    assert gaussian(x, 2).log_likelihood(p) == pytest.approx(
        pm.logp(stock, x).sum().eval(mode="FAST_COMPILE"), rel=1e-12
    )


@pytest.mark.parametrize("structure", ["full", "tied", "diag", "spherical"])
def test_the_map_target_has_the_stated_priors(dataset, structure):
    prior = {
        "weights": {"concentration": [2, 3]},
        "means": {"mean": 3, "sd": 2},
        "covariances": {"df": 6.5, "scale": 0.7},
    }
    mixture = gaussian(dataset("iris"), 2, structure, prior=prior)

    def log_prior(vector):
        p = mixture.parameters(vector)
        blocks = {"full": p["covariances"], "tied": p["covariances"][:1], "spherical": p["covariances"][:, :1, :1]}
        spreads = blocks.get(structure, np.diagonal(p["covariances"], axis1=1, axis2=2).reshape(-1, 1, 1))
        spread = sum(stats.invwishart(6.5, 0.7 * np.eye(len(c))).logpdf(c) for c in spreads)
        return spread + stats.norm(3, 2).logpdf(p["means"]).sum() + stats.dirichlet([2, 3]).logpdf(p["weights"])

    vectors = 0.3 * np.random.default_rng(0).normal(size=(4, mixture.size))
    gaps = [mixture.target("map")(v)[0] - mixture.target("likelihood")(v)[0] - log_prior(v) for v in vectors]
    assert np.ptp(gaps) < 1e-8


def test_draws_follow_a_conjugate_covariance_posterior(dataset):
    x, centre = dataset("iris").to_numpy()[:12, :3], np.array([[5, 3.4, 1.5]])
    mixture = gaussian(x, 1, fixed={"means": centre}, prior={"covariances": {"df": 6, "scale": [0.5, 1, 2]}})
    rng = np.random.default_rng(0)
    draws = next(bayes.rounds(mixture, bayes.find_modes(mixture, rng), mixture.labellings, rng)).draws["covariances"][
        :, :, 0
    ]
    exact = stats.invwishart(6 + 12, np.diag([0.5, 1, 2]) + (x - centre).T @ (x - centre)).mean()
    for i, j in np.ndindex(3, 3):
        assert abs(draws[..., i, j].mean() - exact[i, j]) < 4 * array_stats.mcse(draws[..., i, j], method="mean")


@pytest.mark.parametrize(("family", "shape", "rate"), [("poisson", 2 + 14, 3 + 4), ("exponential", 2 + 4, 3 + 14)])
def test_draws_follow_a_conjugate_rate_posterior(family, shape, rate):
    mixture = bayes.Mixture(
        bayes.built_in(family, {}), np.array([1, 2, 4, 7]), 1, prior={"rate": {"shape": 2, "rate": 3}}
    )
    rng = np.random.default_rng(0)
    draws = next(bayes.rounds(mixture, bayes.find_modes(mixture, rng), mixture.labellings, rng)).draws["rate"][..., 0]
    assert abs(draws.mean() - shape / rate) < 4 * array_stats.mcse(draws, method="mean")
    assert peak_of(mixture).parameters["rate"] == pytest.approx((shape - 1) / rate, rel=1e-5)


def test_a_large_sample_is_not_ended_after_one_step(dataset):
    saxony = dataset("saxony")
    mixture = bayes.Mixture(BINOMIAL, np.c_[saxony["boys"], [12] * 13], 2, counts=160.0 * saxony["families"].to_numpy())
    near = bayes.local_optima(mixture, {"weights": np.array([0.715, 0.285]), "p": np.array([0.481, 0.615])})
    assert near.direct.value == pytest.approx(160 * -12492.406222133, abs=1e-4)


def test_mode_masses_match_numerical_integration():
    """With unequal fixed weights, the two ways of giving the groups to the components are different modes."""
    x, weights = np.array([[1, 30]] * 6 + [[28, 30]] * 4), np.array([0.58, 0.42])
    modes = bayes.find_modes(bayes.Mixture(BINOMIAL, x, 2, fixed={"weights": weights}), np.random.default_rng(0))
    grid = stats.binom.pmf(x[:, :1], 30, np.linspace(0, 1, 1001))
    density = (weights[0] * grid[:, :, None] + weights[1] * grid[:, None, :]).prod(0)
    assert modes[0].mass == pytest.approx(np.triu(density).sum() / density.sum(), abs=0.02)


def test_default_priors_follow_the_units_and_not_the_distance_between_groups(two_groups):
    def variances(x):
        return np.sort(peak_of(gaussian(x, 2)).parameters["covariances"].ravel())

    assert variances(1e-4 * two_groups + 3) == pytest.approx(1e-8 * variances(two_groups), rel=1e-4)
    assert variances(two_groups + np.repeat([0, 1000], 200)) == pytest.approx(
        np.sort(two_groups.reshape(2, -1).var(1)), rel=0.03
    )


def test_blocks_and_shared_logarithms_change_no_likelihood():
    x = np.random.default_rng(0).normal(size=40_003)
    mixture = gaussian(x, 2)
    vector = np.array([0.3, -0.5, 0.5, -3, -4])
    p = mixture.parameters(vector)
    exact = np.log(stats.norm.pdf(x[:, None], p["means"].ravel(), p["covariances"].ravel() ** 0.5) @ p["weights"])
    assert mixture.target("likelihood")(vector)[0] == pytest.approx(exact.sum(), rel=1e-12)
    np.testing.assert_allclose(mixture.by_row(vector[None])[0], exact, rtol=1e-11)


def test_one_graph_serves_every_size(two_groups):
    assert gaussian(two_groups, 2).graph is gaussian(two_groups[:50], 5, "tied").graph


@pytest.mark.parametrize(
    "prior",
    [{"mean": {}}, {"means": {"sigma": 1}}, {"means": {"sd": -1}}, {"means": {"sd": [1, 2, 3]}}, {"means": 2}, [1]],
)
def test_bad_priors_are_refused(two_groups, prior):
    with pytest.raises(em.InputError):
        gaussian(two_groups, 2, prior=prior)
