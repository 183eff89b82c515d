"""A family with no figure code of its own is drawn from its log-density. SciPy says what should be seen."""

import numpy as np
import pytest
from scipy import special, stats

import comparisons
import em
from comparisons import figures


class Weibull(em.Family):
    parameters = (em.Positive("scale"), em.Positive("shape"))

    def log_density(self, x, scale, shape):
        return np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape

    def simulate(self, rng, size, scale, shape):
        return scale * rng.weibull(shape, size)


class Lognormal(em.Family):
    parameters = (em.Real("mu"), em.Positive("sigma"))

    def log_density(self, x, mu, sigma):
        return -np.log(x * sigma * np.sqrt(2 * np.pi)) - (np.log(x) - mu) ** 2 / (2 * sigma**2)

    def simulate(self, rng, size, mu, sigma):
        return rng.lognormal(mu, sigma, size)


class Beta(em.Family):
    """With shapes of 2 its formula gives numbers outside (0, 1) too."""

    parameters = (em.Positive("a"), em.Positive("b"))

    def log_density(self, x, a, b):
        return (a - 1) * np.log(np.abs(x)) + (b - 1) * np.log(np.abs(1 - x)) - special.betaln(a, b)

    def simulate(self, rng, size, a, b):
        return rng.beta(a, b, size)


class Cauchy(em.Family):
    parameters = (em.Real("centre"), em.Positive("scale"))

    def log_density(self, x, centre, scale):
        return -np.log(np.pi * scale) - np.log1p(((x - centre) / scale) ** 2)

    def simulate(self, rng, size, centre, scale):
        return centre + scale * rng.standard_cauchy(size)


class Geometric(em.Family):
    """Counts from 1. At 0 its formula gives a number all the same."""

    parameters = (em.Probability("p"),)

    def log_density(self, x, p):
        return np.log(p) + (x - 1) * np.log1p(-p)

    def simulate(self, rng, size, p):
        return rng.geometric(p, size)


class Skellam(em.Family):
    parameters = (em.Positive("up"), em.Positive("down"))

    def log_density(self, x, up, down):
        root = 2 * np.sqrt(up * down)
        return root - up - down + x / 2 * np.log(up / down) + np.log(special.ive(np.abs(x), root))

    def simulate(self, rng, size, up, down):
        return rng.poisson(up, size) - rng.poisson(down, size)


class TwoCounts(em.Family):
    """Independent Poisson counts in two columns."""

    parameters = (em.Positive("first"), em.Positive("second"))
    one_column = False
    discrete = True

    def encode(self, table):
        return np.array([table[name] for name in self.columns], float)

    def simulate_like(self, component, like, rng):
        return rng.poisson([[component["first"]], [component["second"]]], like.shape).astype(float)

    def block_log_density(self, parameters, block):
        first = stats.poisson.logpmf(block.column(0), parameters["first"][..., None])
        return first + stats.poisson.logpmf(block.column(1), parameters["second"][..., None])


CASES = {
    "weibull": (Weibull(), lambda scale, shape: stats.weibull_min(shape, scale=scale), [1, 6], [0.6, 5]),
    "lognormal": (Lognormal(), lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)), [-2, 4], [0.7, 1.5]),
    "beta": (Beta(), stats.beta, [0.5, 8], [4, 0.7]),
    "cauchy": (Cauchy(), stats.cauchy, [-6, 6], [1, 2]),
    "geometric": (Geometric(), stats.geom, [0.08, 0.7]),
    "skellam": (Skellam(), stats.skellam, [1, 9], [8, 2]),
}


def case(name):
    """The data, their fit, and the fitted components in SciPy."""
    family, distribution, *truth = CASES[name]
    x = distribution(*np.array(truth)).rvs((300, 2), random_state=np.random.default_rng(0)).ravel()
    names = [parameter.name for parameter in family.parameters]
    fit = em.fit(x, family, 2, start={"weights": [0.5, 0.5], **dict(zip(names, truth, strict=True))})
    return x, fit, distribution(*(fit.parameters[name] for name in names))


def drawn(fit):
    [axes] = figures.data_and_fit(fit).axes
    return axes, {mark.get_label(): mark for mark in (*axes.get_children(), *axes.containers)}


@pytest.mark.parametrize("name", ["weibull", "beta", "cauchy"])
def test_a_density_is_drawn_on_its_support_and_a_pole_flattens_nothing(name):
    rows, fit, components = case(name)
    axes, marks = drawn(fit)
    x, y = marks["EM"].get_data()
    heights, edges, _ = marks["data"].get_data()
    least, greatest = components.support()
    assert least[0] < x.min() and x.max() < greatest[0] and np.isfinite(y).all()
    assert least[0] <= edges.min() and edges.max() <= greatest[0]
    top = axes.get_ylim()[1]
    assert heights.max() <= top < 3 * heights.max()
    expected = components.pdf(x[:, None]) @ fit.parameters["weights"]
    np.testing.assert_allclose(np.minimum(y, top), np.minimum(expected, top))
    np.testing.assert_allclose(heights * np.diff(edges) * len(rows), np.histogram(rows, edges)[0])


def test_a_heavy_right_tail_gets_a_logarithmic_axis_on_which_areas_are_shares():
    _, fit, _ = case("lognormal")
    axes, marks = drawn(fit)
    x, y = marks["EM"].get_data()
    heights, edges, _ = marks["data"].get_data()
    normals = stats.norm.pdf(np.log(x)[:, None], fit.parameters["mu"], fit.parameters["sigma"])
    assert axes.get_xscale() == "log"
    np.testing.assert_allclose(y, normals @ fit.parameters["weights"])
    assert heights @ np.diff(np.log(edges)) == pytest.approx(1)


def test_far_tails_are_left_off_and_counted():
    rows, fit, _ = case("cauchy")
    axes, marks = drawn(fit)
    edges = marks["data"].get_data().edges
    beyond = ((rows < edges[0]) | (rows > edges[-1])).sum()
    assert 0 < beyond <= 0.02 * len(rows) and np.ptp(edges) < np.ptp(rows) / 3
    assert f"Not shown: {beyond} observations" in axes.get_title()


@pytest.mark.parametrize("name", ["geometric", "skellam"])
def test_counts_get_bars_under_their_chances(name):
    rows, fit, components = case(name)
    _, marks = drawn(fit)
    x, y = marks["EM"].get_data()
    edges = np.append(x, 2 * x[-1] - x[-2]) - (x[1] - x[0]) / 2
    np.testing.assert_allclose(y, np.diff(components.cdf(edges[:, None]) @ fit.parameters["weights"]), atol=1e-12)
    np.testing.assert_allclose(marks["data"].datavalues * len(rows), np.histogram(rows, edges)[0])
    assert marks["data"].datavalues.sum() == pytest.approx(1)


def test_several_columns_are_drawn_by_component():
    x = np.random.default_rng(0).poisson(np.repeat([[2, 20], [15, 4]], 100, axis=0))
    fit = em.fit(x, TwoCounts(), 2, start={"weights": [0.5, 0.5], "first": [2, 15], "second": [20, 4]})
    _, marks = drawn(fit)
    np.testing.assert_array_equal(marks["rows of component 1"].get_offsets(), np.unique(x[:100], axis=0))


def test_a_chance_of_another_family_has_no_ridge():
    assert not figures.has_ridge(em.fit([1, 1, 2, 1, 9, 14, 20], Geometric(), 2))


def test_a_selection_has_its_page():
    rows, _, _ = case("lognormal")
    page = comparisons.select(rows, Lognormal(), [1, 2]).to_html()
    assert "K = 2 (lognormal)" in page and page.count("<img") == 2


def test_a_family_without_a_covariance_is_not_advised_to_tie_it():
    summary = comparisons.select([1, 1, 1, 1, 2, 3, 9], Lognormal(), [3]).to_dict()["summary"]
    assert summary == "No model has a sound fit. Try a smaller K."
