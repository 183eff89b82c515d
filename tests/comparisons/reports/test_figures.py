"""Each figure is checked against the numbers that it shows."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from scipy import stats

import comparisons
import em
from comparisons import figures


def run(name, **options):
    s = comparisons.scenario(name)
    return comparisons.compare(s.x, s.family, s.k, draws=500, **s.options | options)


@pytest.fixture(scope="module")
def normals():
    return run("two-normals")


@pytest.fixture(scope="module")
def faithful():
    return run("faithful")


@pytest.fixture(scope="module")
def bags():
    return run("bag-equal")


def marks(axes, label):
    return [mark for mark in (*axes.get_children(), *axes.containers) if mark.get_label() == label]


def mark(axes, label):
    [found] = marks(axes, label)
    return found


def heights(bars):
    return np.array([bar.get_height() for bar in bars])


def normal_mixture(x, parameters):
    means, variances = parameters["means"][..., 0], parameters["covariances"][..., 0, 0]
    return (parameters["weights"] * stats.norm.pdf(x, means, np.sqrt(variances))).sum(-1)


def test_the_density_is_the_fitted_mixture_over_the_data(normals):
    [axes] = figures.data_and_fit(normals).axes
    x, y = mark(axes, "EM").get_data()
    np.testing.assert_allclose(y, normal_mixture(x[:, None], normals.fit.parameters))
    truth = 0.3 * stats.norm.pdf(x, -5, 1) + 0.7 * stats.norm.pdf(x, 5, 4)
    np.testing.assert_allclose(mark(axes, "true parameters").get_ydata(), truth)
    values, edges, _ = mark(axes, "data").get_data()
    rows = comparisons.scenario("two-normals").x["x"]
    np.testing.assert_allclose(values * np.diff(edges) * len(rows), np.histogram(rows, edges)[0])


def test_the_band_holds_95_percent_of_the_posterior(normals):
    outline = mark(figures.data_and_fit(normals).axes[0], "95% posterior band").get_paths()[0].vertices
    x = outline[np.abs(outline[:, 0] + 5).argmin(), 0]
    lower, upper = np.unique(outline[outline[:, 0] == x, 1])
    densities = normal_mixture(x, normals.posterior.draws)
    four_errors = 4 * np.sqrt(0.95 * 0.05 / 400)
    assert np.mean((lower <= densities) & (densities <= upper)) == pytest.approx(0.95, abs=four_errors)


def test_rounded_values_draw_no_comb():
    values = np.arange(100.0)
    histogram = mark(figures.data_and_fit(em.fit(values / 10, em.Gaussian(), 1)).axes[0], "data")
    assert np.ptp(histogram.get_data().values) < 1e-9


def test_ellipses_hold_95_percent_of_each_component(faithful):
    [axes] = figures.data_and_fit(faithful).axes
    parameters = faithful.fit.parameters
    for outline, mean, covariance in zip(
        mark(axes, "EM").get_segments(), parameters["means"], parameters["covariances"], strict=True
    ):
        distances = np.einsum("ni,ij,nj->n", outline - mean, np.linalg.inv(covariance), outline - mean)
        np.testing.assert_allclose(distances, stats.chi2.ppf(0.95, 2))
    rows = np.column_stack(list(comparisons.scenario("faithful").x.values()))
    first = np.unique(rows[faithful.fit.assignments() == 0], axis=0)
    np.testing.assert_array_equal(mark(axes, "rows of component 1").get_offsets(), first)


def test_of_many_columns_and_rows_with_blanks_the_telling_ones_are_drawn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 30))
    x[:8000, [3, 9, 20, 25]] += 3
    start = {"means": [x[:8000].mean(0), x[8000:].mean(0)]}
    x[::50, 3] = np.nan
    fit = em.fit(x, em.Gaussian("diag"), 2, start=start)
    figure = figures.data_and_fit(fit)
    named = {name for axes in figure.axes for name in (axes.get_xlabel(), axes.get_ylabel())}
    assert named == {fit.model.family.columns[j] for j in (3, 9, 20, 25)}
    assert "4 of 30 columns" in figure.get_suptitle()
    assert "a sample of 2,000" in figure.get_suptitle()


def test_count_bars_are_shares_of_the_counted_observations():
    days = np.array([162, 267, 271, 185, 111, 61, 27, 8, 3, 1])
    fit = em.fit(np.arange(10), em.Poisson(), 2, counts=days)
    [axes] = figures.data_and_fit(fit).axes
    x, y = mark(axes, "EM").get_data()
    np.testing.assert_allclose(heights(mark(axes, "data"))[:10], days / days.sum())
    np.testing.assert_allclose(y, stats.poisson.pmf(x[:, None], fit.parameters["rate"]) @ fit.parameters["weights"])


def test_large_counts_share_bars():
    fit = em.fit(np.random.default_rng(0).poisson(1e6, 500), em.Poisson(), 1)
    [axes] = figures.data_and_fit(fit).axes
    x, y = mark(axes, "EM").get_data()
    within = np.arange(x[30] - (x[1] - x[0] - 1) / 2, x[30] + (x[1] - x[0]) / 2)
    assert len(x) <= 60
    assert y[30] == pytest.approx(stats.poisson.pmf(within, fit.parameters["rate"][0]).sum())


@pytest.mark.parametrize(("kinds", "tolerance"), [(6, 1e-12), (400, 1 / 50)])
def test_trials_by_row_are_drawn_as_shares(kinds, tolerance):
    trials = 10 + np.arange(400) % kinds
    fit = em.fit(np.random.default_rng(0).binomial(trials, 0.3), em.Binomial(trials), 1)
    [axes] = figures.data_and_fit(fit).axes
    x, y = mark(axes, "EM").get_data()
    edges, successes = np.append(x, 2 * x[-1] - x[-2]) - (x[1] - x[0]) / 2, np.arange(trials.max() + 1)[:, None]
    chances = stats.binom.pmf(successes, trials, fit.parameters["p"][0]) / len(trials)
    np.testing.assert_allclose(y, np.histogram(successes / trials, edges, weights=chances)[0], atol=tolerance)
    assert heights(mark(axes, "data")).sum() == pytest.approx(1)


def test_words_name_their_bars(bags):
    [axes] = figures.data_and_fit(bags).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["not red", "red"]
    np.testing.assert_allclose(heights(mark(axes, "data")), [4 / 7, 3 / 7])
    red = mark(axes, "95% posterior band")[1]
    assert red.get_y() < 3 / 7 < red.get_y() + red.get_height()


def test_level_bars_show_the_answers_and_each_class():
    rng = np.random.default_rng(0)
    answers = (rng.random((300, 4)) < rng.choice([0.2, 0.8], (300, 1))).astype(float)
    answers[:40, 0] = np.nan
    fit = em.fit(dict(zip("abcd", answers.T, strict=True)), em.Categorical(), 2)
    whole, *classes = figures.data_and_fit(fit).axes
    np.testing.assert_allclose(mark(whole, "data").datavalues, np.nanmean(answers, 0))
    drawn = [mark(axes, "EM").datavalues for axes in classes]
    np.testing.assert_allclose(np.transpose(drawn), [fit.parameters["probs"][name][:, 1] for name in "abcd"])


def test_the_climb_ends_a_little_above_the_true_parameters(normals):
    whole, end = figures.log_likelihood(normals).axes
    np.testing.assert_array_equal(mark(whole, "EM").get_ydata(), normals.fit.history)
    x, y = mark(end, "EM").get_data()
    assert (x[-1], y[-1]) == pytest.approx((20, -2952.133831))
    assert mark(end, "true parameters").get_ydata()[0] == pytest.approx(-2956.789901)
    assert np.ptp(end.get_ylim()) < 25


@pytest.mark.parametrize(("rows", "lines"), [(1, ["as given", "repaired"]), (1000, ["as given"])])
def test_an_audit_compares_a_history_only_on_its_own_scale(rows, lines):
    s, history = comparisons.scenario("two-normals"), [-3000.5 / rows, -2956.79 / rows]
    audit = comparisons.audit(s.x, s.options["truth"] | {"history": history}, s.family, posterior=False)
    axes = figures.log_likelihood(audit).axes[0]
    assert [line.get_label() for line in axes.lines] == lines
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), history)


def test_estimates_are_the_tables_in_posterior_sds(normals):
    [axes] = figures.estimates(normals).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [row.label for row in normals.table]
    em_intervals, posterior_intervals = (np.array(lines.get_segments())[..., 0] for lines in axes.collections)
    for i, row in enumerate(normals.table):
        drawn = [mark(axes, name).get_xdata()[i] for name in ("MAP", "posterior mean, 95% interval", "true parameters")]
        drawn = row.estimate + row.sd * np.array([*drawn, *posterior_intervals[i], *em_intervals[i]])
        wald = stats.norm.interval(0.95, row.estimate, row.standard_error)
        np.testing.assert_allclose(drawn, [row.map, row.mean, row.truth, row.lower, row.upper, *wald])


def test_relabelled_chains_keep_components_apart(bags):
    before, after = (np.array([line.get_ydata() for line in axes.lines]) for axes in figures.chains(bags).axes)
    before, after = before.reshape(2, -1), after.reshape(2, -1)
    assert (after[0] > after[1]).all()
    assert not (before[0] > before[1]).all()
    np.testing.assert_array_equal(np.sort(before, 0), np.sort(after, 0))


def test_paths_end_at_different_points_of_the_ridge(bags):
    [axes] = figures.ridge(bags).axes
    ends = np.array([line.get_xydata()[-1] for line in marks(axes, "EM from other starts")])
    np.testing.assert_allclose(ends.mean(1), 3 / 7, atol=1e-4)
    assert np.ptp(ends[:, 0]) > 0.2
    own = mark(axes, "this fit").get_xydata()
    np.testing.assert_allclose(own[[0, 1, -1]], [(0.8, 0.3), (27 / 38, 81 / 389), (0.675072, 0.182071)], atol=1e-6)


@pytest.mark.parametrize(
    ("fixed", "held"), [({"weights": [0.5, 0.5]}, [True, False, False]), (None, [True, True, False])]
)
def test_the_ridge_is_where_some_allowed_weight_gives_the_share_of_red(fixed, held):
    fit = em.fit([1, 0, 1, 1, 0, 0, 0], em.Binomial(), 2, fixed=fixed, start={"p": [0.8, 0.3]})
    [shaded] = figures.ridge(fit).axes[0].collections[0].get_paths()
    assert shaded.contains_points([(5 / 7, 1 / 7), (0.9, 0.35), (0.8, 0.6)]).tolist() == held


def test_only_two_loosely_determined_bags_have_a_ridge(normals):
    assert figures.has_ridge(em.fit([5, 9, 8, 4, 7], em.Binomial(10), 2))
    assert not figures.has_ridge(em.fit([5, 9, 8, 4, 7], em.Binomial(10), 2, counts=[100] * 5))
    with pytest.raises(em.InputError, match="two binomial components"):
        figures.ridge(normals)


@pytest.mark.parametrize("draw", [figures.chains, figures.estimates])
def test_a_figure_with_nothing_to_draw_says_why(draw):
    with pytest.raises(em.InputError, match="posterior"):
        draw(run("bag-equal", posterior=False))


def test_criteria_are_excesses_over_each_choice():
    selection = comparisons.select(comparisons.scenario("two-normals").x, em.Gaussian(), range(1, 4))
    panels = figures.criteria(selection).axes
    assert [axes.get_title() for axes in panels] == ["BIC", "AIC", "ICL"]
    for axes in panels:
        scores = np.array([candidate.scores[axes.get_title()] for candidate in selection.candidates])
        np.testing.assert_allclose(axes.lines[0].get_ydata(), scores - scores.min())
        assert mark(axes, "chosen").get_xdata() == [1 + scores.argmin()]


@pytest.mark.parametrize("name", [r"$\nonsense$", r"a\$b$", "x$"])
def test_a_name_is_never_read_as_mathematics(name):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figures.data_and_fit(em.fit({name: [1.0, 2, 4]}, em.Gaussian(), 1)).savefig(svg, format="svg")
    assert f">{name}</text>" in svg.getvalue()


def test_drawing_a_fit_imports_neither_pyplot_nor_pymc():
    code = (
        "import sys, em, comparisons; comparisons.figures.data_and_fit(em.fit([1, 2, 4], em.Poisson(), 1));"
        "print('matplotlib.pyplot' in sys.modules or 'pymc' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
