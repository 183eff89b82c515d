"""The figures of regressions, class predictors, mixed columns and case weights show the fit's own numbers."""

import io
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from scipy import special, stats

import comparisons
import em
from comparisons import figures

DATA = Path(__file__).parents[2] / "data"
N = 300


class Geometric(em.Family):
    parameters = (em.Probability("p"),)

    def log_density(self, x, p):
        return np.log(p) + (x - 1) * np.log1p(-p)

    def simulate(self, rng, size, p):
        return rng.geometric(p, size)


@pytest.fixture(scope="module")
def table():
    """Membership follows `z`, and so does the number of trials."""
    rng = np.random.default_rng(0)
    z, u, exposure = rng.normal(size=(3, N))
    second = rng.random(N) < special.expit(2 * z)
    trials = np.where(z > 0, 40, 7)
    return pd.DataFrame(
        {
            "z": z,
            "u": u,
            "exposure": exposure,
            "trials": trials,
            "arm": rng.choice(["a", "b", "c"], N, p=[0.2, 0.6, 0.2]),
            "w": rng.lognormal(0, 0.7, N),
            "y": 6 * second + u + z + rng.normal(0, 0.5, N),
            "events": rng.poisson(np.exp(1 + 2 * second + 0.3 * u + exposure)),
            "successes": rng.binomial(trials, special.expit(3 * second - 1.5 + 0.3 * u)),
            "won": np.where(rng.random(N) < special.expit(2 * u), "yes", "no"),
            "left": rng.normal(4 * second),
            "right": rng.normal(-4 * second),
            "tries": rng.geometric(np.where(second, 0.3, 0.8)).astype(float),
        }
    )


@pytest.fixture(scope="module")
def ethanol():
    x = pd.read_csv(DATA / "ethanol.csv")
    return comparisons.compare(x, em.Gaussian(), 2, columns=["equivalence"], predictors="no", draws=300)


@pytest.fixture(scope="module")
def cheating():
    return comparisons.compare(
        pd.read_csv(DATA / "cheating.csv"), em.Categorical(), 2, class_predictors="GPA", draws=300
    )


def marks(axes, label):
    return [mark for mark in (*axes.get_children(), *axes.containers) if mark.get_label() == label]


def mark(axes, label):
    [found] = marks(axes, label)
    return found


def curves(axes, k=2):
    """The places of the first component's, and the heights of all, (places, K)."""
    lines = [mark(axes, f"EM, component {c + 1}") for c in range(k)]
    return lines[0].get_xdata(), np.transpose([line.get_ydata() for line in lines])


def dots(axes, component):
    """From left to right."""
    found = np.array(mark(axes, f"rows of component {component + 1}").get_offsets())
    return found[found[:, 0].argsort()]


def ticks(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


def assert_bands_hold_95_percent(axes, of_draws):
    """At their right ends. `of_draws` takes that place to each draw's values, (..., K)."""
    bands = [own for own in axes.collections if isinstance(own, PolyCollection)]
    assert len(bands) == 2
    for c, band in enumerate(bands):
        x, y = band.get_paths()[0].vertices.T
        lower, upper = np.unique(y[x == x.max()])
        values = of_draws(x.max())[..., c]
        assert np.mean((lower <= values) & (values <= upper)) == pytest.approx(0.95, abs=4 * np.sqrt(0.95 * 0.05 / 400))


def test_lines_are_the_predictions_over_the_rows(ethanol):
    [axes] = figures.data_and_fit(ethanol).axes
    x, y = curves(axes)
    np.testing.assert_allclose(y, ethanol.fit.predict({"no": x}, by_component=True))
    rows = pd.read_csv(DATA / "ethanol.csv")[["no", "equivalence"]].to_numpy()
    for c in range(2):
        np.testing.assert_allclose(
            np.unique(dots(axes, c), axis=0), np.unique(rows[ethanol.fit.assignments() == c], axis=0)
        )
    assert_bands_hold_95_percent(axes, lambda no: ethanol.posterior.draws["coefficients"] @ [1, no])


@pytest.mark.parametrize(
    ("family", "response", "link"),
    [
        (em.Gaussian(), "y", lambda y: y),
        (em.Poisson(), "events", np.log),
        (em.Binomial("trials"), "successes", special.logit),
    ],
)
@np.errstate(divide="ignore")
def test_other_predictors_are_held_and_rows_keep_their_residuals(table, family, response, link):
    fit = em.fit(table, family, 2, columns=[response], predictors=["u", "arm"], offset="exposure", case_weights="w")
    figure = figures.data_and_fit(fit)
    along, by_level = figure.axes
    typical = {name: np.average(table[name], weights=table.w) for name in ("u", "exposure")} | {"arm": "b"}

    def predicted(**varied):
        return fit.predict(pd.DataFrame(typical | {"trials": 1} | varied), by_component=True)

    x, y = curves(along)
    np.testing.assert_allclose(y, predicted(u=x))
    assert ticks(by_level) == ["a", "b", "c"]
    np.testing.assert_allclose(curves(by_level)[1], predicted(arm=["a", "b", "c"]))
    assert f"arm = b, exposure = {typical['exposure']:.4g}" in " ".join(figure.get_suptitle().split())
    for c in range(2):
        own = table[fit.assignments() == c].sort_values("u")
        shown = own[response] / (own.trials if response == "successes" else 1)
        x, y = dots(along, c).T
        residuals = link(shown) - link(fit.predict(own, by_component=True)[:, c])
        np.testing.assert_allclose(y, fit.model.family.mean(link(predicted(u=x)[:, c]) + residuals), atol=1e-8)


def test_an_offset_alone_is_the_axis(table):
    fit = em.fit(table, em.Poisson(), 2, columns=["events"], offset="exposure")
    [axes] = figures.data_and_fit(fit).axes
    x, y = curves(axes)
    np.testing.assert_allclose(y, fit.predict({"exposure": x}, by_component=True))
    assert axes.get_xlabel() == "exposure (the offset)"


def test_single_trials_are_pooled_into_shares(table):
    fit = em.fit(table, em.Binomial(success="yes"), 1, columns=["won"], predictors="u")
    [axes] = figures.data_and_fit(fit).axes
    [squares] = [line for line in axes.lines if line.get_marker() == "s" and len(line.get_xdata())]
    tenths = (table.sort_values("u").won == "yes").to_numpy().reshape(10, -1)
    np.testing.assert_allclose(squares.get_ydata(), tenths.mean(1))
    assert axes.get_ylabel() == "share of yes"


def test_an_audit_draws_the_given_lines(table):
    given = {"weights": [0.5, 0.5], "coefficients": [[0, 1], [5, 2]], "sds": [1, 1]}
    audit = comparisons.audit(table, given, em.Gaussian(), columns=["y"], predictors="u", posterior=False)
    [axes] = figures.data_and_fit(audit).axes
    for line, (intercept, slope) in zip(marks(axes, "as given"), given["coefficients"], strict=True):
        np.testing.assert_allclose(line.get_ydata(), intercept + slope * line.get_xdata())
        assert line.get_linestyle() == ":"


def test_class_shares_are_the_fits_with_their_bands(cheating):
    [axes] = figures.class_shares(cheating).axes
    x, y = curves(axes)
    np.testing.assert_allclose(y, cheating.fit.class_shares({"GPA": x}))
    coefficients = cheating.posterior.draws["class_coefficients"]
    assert_bands_hold_95_percent(axes, lambda gpa: special.softmax(coefficients @ [1, gpa], axis=-1))


def test_class_shares_show_levels_and_hold_the_other_predictors(table):
    fit = em.fit(table, em.Gaussian(), 2, columns=["left"], class_predictors=["z", "arm"])
    assert [axes.get_xlabel() for axes in figures.class_shares(fit).axes] == ["z", "arm"]
    [axes] = figures.class_shares(fit, "arm").axes
    np.testing.assert_allclose(
        curves(axes)[1], fit.class_shares(pd.DataFrame({"arm": ticks(axes), "z": table.z.mean()}))
    )
    with pytest.raises(em.InputError, match="no class predictor 'arms'"):
        figures.class_shares(fit, "arms")


def test_a_far_predictor_is_left_off_the_class_shares(table):
    far = table.assign(z=np.append(table.z[:-1], 100))
    [axes] = figures.class_shares(em.fit(far, em.Gaussian(), 2, columns=["left"], class_predictors="z")).axes
    assert axes.get_xlabel() == "z (central 90% of the rows)"
    assert axes.get_xlim()[1] < 3


@pytest.mark.parametrize(("k", "class_predictors"), [(2, None), (1, "z")])
def test_class_shares_need_predictors_and_components(table, k, class_predictors):
    fit = em.fit(table, em.Gaussian(), k, columns=["left"], class_predictors=class_predictors)
    assert not figures.has_class_shares(fit)
    with pytest.raises(em.InputError, match="class predictors and at least 2 components"):
        figures.class_shares(fit)


def test_pages_have_the_class_shares_where_they_apply(table, cheating, ethanol):
    selection = comparisons.select(table, em.Gaussian(), [1, 2], columns=["left"], class_predictors="z")
    assert 'alt="The class shares"' in cheating.to_html()
    assert 'alt="The class shares"' in selection.to_html()
    page = ethanol.to_html()
    assert 'alt="The class shares"' not in page
    assert 'alt="The chains before and after relabelling"' in page


def test_bars_allow_for_trials_that_go_with_a_class_predictor(table):
    fit = em.fit(table, em.Binomial("trials"), 2, columns=["successes"], class_predictors="z")
    [axes] = figures.data_and_fit(fit).axes
    x, y = mark(axes, "EM").get_data()
    edges = np.append(x, 2 * x[-1] - x[-2]) - (x[1] - x[0]) / 2
    trials = table.trials.to_numpy()[:, None]
    by_row = stats.binom.cdf(edges[:, None, None] * trials, trials, fit.parameters["p"]) * fit.class_shares()
    np.testing.assert_allclose(y, np.diff(by_row.sum(-1).mean(-1)), atol=1e-12)


def test_class_predictors_leave_no_ridge(table):
    assert not figures.has_ridge(em.fit(table, em.Binomial(success="yes"), 2, columns=["won"], class_predictors="z"))


def test_each_factor_is_drawn_on_the_rows_that_have_it(table):
    x = table.assign(
        y=table.y.where(table.z < 0.5), tries=table.tries.where(table.u < 1), arm=table.arm.where(table.u > -1)
    )
    family = em.Product(
        em.Gaussian(columns=["left", "right"]),
        em.Gaussian(columns=["y"]),
        em.Categorical(columns=["arm"]),
        Geometric(columns=["tries"]),
        em.Binomial(success="yes", columns=["won"]),
    )
    fit = em.fit(x, family, 2, class_predictors="z", case_weights="w")
    plane, levels, first_class, _, measured, tries, won = figures.data_and_fit(fit).axes
    parameters = fit.parameters

    def weights_where(seen):
        return np.average(fit.class_shares()[seen], axis=0, weights=x.w[seen])

    np.testing.assert_allclose(dots(plane, 0), x[fit.assignments() == 0].sort_values("left")[["left", "right"]])
    np.testing.assert_allclose(mark(levels, "data").datavalues, x.groupby("arm").w.sum() / x.w[x.arm.notna()].sum())
    np.testing.assert_allclose(mark(first_class, "EM").datavalues, parameters["probs"]["arm"][0])

    grid, density = mark(measured, "EM").get_data()
    normals = stats.norm.pdf(grid[:, None], parameters["means_y"].ravel(), np.sqrt(parameters["covariances_y"].ravel()))
    np.testing.assert_allclose(density, normals @ weights_where(x.y.notna()))
    heights, edges, _ = mark(measured, "data").get_data()
    seen = x.dropna(subset="y")
    np.testing.assert_allclose(heights, np.histogram(seen.y, edges, weights=seen.w, density=True)[0])

    counts, chances = mark(tries, "EM").get_data()
    np.testing.assert_allclose(
        chances, stats.geom.pmf(counts[:, None], parameters["p_tries"]) @ weights_where(x.tries.notna())
    )
    assert ticks(won) == ["not yes", "yes"]


def test_a_light_row_off_the_axis_is_still_noted(table):
    x = table.assign(left=np.append(table.left[:-1], 500), w=np.append(np.ones(N - 1), 0.1))
    [axes] = figures.data_and_fit(em.fit(x, em.Gaussian(), 1, columns=["left"], case_weights="w")).axes
    assert "% of the weight further out" in axes.get_title()


@pytest.mark.parametrize("draw", [figures.data_and_fit, figures.class_shares])
def test_predictors_and_levels_are_never_read_as_mathematics(table, draw):
    x = {"y": table.y, r"$\nonsense$": table.u, "a$b": table.arm.map({"a": r"$\x$", "b": "$y$", "c": "z$"})}
    names = [r"$\nonsense$", "a$b"]
    fit = em.fit(x, em.Gaussian(), 2, predictors=names, class_predictors=names)
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(fit).savefig(svg, format="svg")
    for text in (*names, r"$\x$", "$y$", "z$"):
        assert f">{text}</text>" in svg.getvalue()
    assert "a$b = $y$" in " ".join(svg.getvalue().split())
