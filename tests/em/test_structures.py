"""mclust's 14 structures. The maxima on iris are mclust 6.1's, from 120 starts."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, special, stats

import comparisons
import em

IRIS = {
    "EII": (-401.802176, 15),
    "VII": (-384.314095, 17),
    "EEI": (-361.425522, 18),
    "VEI": (-339.468727, 20),
    "EVI": (-338.788848, 24),
    "VVI": (-306.860461, 26),
    "EEE": (-256.354043, 24),
    "VEE": (-237.560163, 26),
    "EVE": (-233.332601, 30),
    "VVE": (-215.240715, 32),
    "EEV": (-214.485012, 36),
    "VEV": (-186.073283, 38),
    "EVV": (-205.535881, 42),
    "VVV": (-180.185477, 44),
}
MCLUST_IS_SHORT = ("EVE", "VVE", "EEV", "EVV")
CURVED = [name for name in IRIS if "E" in name and "V" in name]


def assert_structure(covariances, name):
    volume, shape, orientation = name
    volumes = np.exp(np.linalg.slogdet(covariances).logabsdet / covariances.shape[-1])
    forms = covariances / volumes[:, None, None]
    if volume == "E":
        np.testing.assert_allclose(volumes, volumes[0], rtol=1e-9)
    if shape != "V":
        shapes = np.linalg.eigvalsh(forms)
        np.testing.assert_allclose(shapes, np.broadcast_to(shapes[0] if shape == "E" else 1, shapes.shape), rtol=1e-8)
    if orientation == "I":
        np.testing.assert_array_equal(forms, forms * np.eye(forms.shape[-1]))
    for first, second in combinations(forms, 2) if orientation != "V" else ():
        np.testing.assert_allclose(first @ second, second @ first, atol=1e-8)
        if shape == "E":
            np.testing.assert_allclose(first, second, atol=1e-8)


@pytest.fixture(scope="module")
def iris(dataset):
    return dataset("iris").select_dtypes("number").to_numpy()


@pytest.mark.parametrize("name", IRIS)
def test_iris_reaches_mclusts_maximum_within_the_structure(iris, name):
    fit, (level, n_parameters) = em.fit(iris, em.Gaussian(name), 3), IRIS[name]
    assert (fit.n_parameters, fit.converged, fit.causes) == (n_parameters, True, [])
    assert level - 1e-4 < fit.log_likelihood < (np.inf if name in MCLUST_IS_SHORT else level + 1e-4)
    assert_structure(fit.parameters["covariances"], name)


@pytest.mark.parametrize("name", CURVED)
def test_plain_steps_never_fall_with_blanks(iris, name):
    x = np.where(np.random.default_rng(0).random(iris.shape) < 0.1, np.nan, iris)
    fit = em.fit(x, em.Gaussian(name), 3, start={"means": iris[[0, 1, 100]]}, accelerate=False, max_iter=60)
    assert np.diff(fit.history).min() > -1e-9
    assert_structure(fit.parameters["covariances"], name)


@pytest.mark.parametrize("name", ["VEI", "EVI", "VEE", "EVV"])
def test_units_change_nothing_where_the_structure_has_none(iris, name):
    units = np.array([1e-8, 1, 1e6, 1e2])
    fit, scaled = (em.fit(x, em.Gaussian(name), 3) for x in (iris, iris * units))
    assert scaled.log_likelihood == pytest.approx(fit.log_likelihood - 150 * np.log(units).sum(), abs=1e-6)
    np.testing.assert_allclose(scaled.standard_errors["means"] / units, fit.standard_errors["means"], rtol=1e-3)


@pytest.mark.parametrize("name", CURVED)
def test_the_maximum_and_its_errors_are_those_of_volumes_shapes_and_angles(dataset, name):
    x = stats.zscore(dataset("faithful").to_numpy()) * [1, 2]
    sizes = [{"I": 0, "E": 1, "V": 2}[letter] for letter in name]

    def covariances(v):
        volumes, shapes, angles = (np.resize(own, 2) for own in np.split(v[5:], np.cumsum(sizes)[:2]))
        turns = np.array([[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in angles])
        return turns * np.exp(volumes[:, None] + shapes[:, None] * [-1, 1])[:, None] @ turns.mT

    def loss(v):
        normals = map(stats.multivariate_normal, v[1:5].reshape(2, 2), covariances(v))
        return -np.log(special.expit([v[0], -v[0]]) @ [normal.pdf(x) for normal in normals]).sum()

    def slopes(function, v, h):
        return np.array([function(v + h * e) - function(v - h * e) for e in np.eye(len(v))]) / (2 * h)

    start = np.concatenate([[-0.5, -1.2, -2.4, 0.7, 1.3], np.repeat([-1.5, 1, 0], sizes)])
    best = optimize.minimize(loss, start, jac=lambda v: slopes(loss, v, 1e-6), tol=1e-7).x
    jacobian = slopes(covariances, best, 1e-6).reshape(len(best), -1)
    information = slopes(lambda v: slopes(loss, v, 1e-4), best, 1e-4)
    errors = np.sqrt((jacobian * np.linalg.solve(information, jacobian)).sum(0))

    fit = em.fit(x, em.Gaussian(name), 2)
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(-loss(best), abs=1e-6), len(best))
    np.testing.assert_allclose(np.nan_to_num(fit.standard_errors["covariances"]).ravel(), errors, rtol=1e-3)


def test_select_tries_all_fourteen_and_none_is_below_one_nested_in_it(iris):
    selection = comparisons.select(iris[::2], ks=[1, 4])
    assert len(selection.candidates) == 28
    fits = [candidate.fit for candidate in selection.candidates if candidate.k == 4]
    nested = [(a, b) for a in fits for b in fits if a.model.family.is_special_case_of(b.model.family)]
    assert len(nested) == 61
    assert all(a.log_likelihood < b.log_likelihood + 1e-3 for a, b in nested)


def test_on_one_column_only_the_volume_is_left(two_groups):
    assert len(comparisons.select(two_groups, ks=[2]).candidates) == 2
    for name, same in (("EVV", "tied"), ("E", "tied"), ("VEI", "full"), ("V", "full")):
        np.testing.assert_array_equal(*(em.fit(two_groups, em.Gaussian(own), 2).point for own in (name, same)))


def test_covariances_off_the_structure_are_refused(iris):
    full = em.fit(iris, em.Gaussian(), 3).parameters
    with pytest.raises(em.InputError, match="not symmetric and VEV"):
        em.fit(iris, em.Gaussian("VEV"), 3, start=full)
    with pytest.raises(em.InputError, match="for all components or for none"):
        em.fit(iris, em.Gaussian("VEV"), 3, fixed={"covariances": [np.eye(4), None, None]})
    rounded = {"covariances": em.fit(iris, em.Gaussian("VEV"), 3).parameters["covariances"].round(3)}
    assert em.fit(iris, em.Gaussian("VEV"), 3, start=rounded | {"means": full["means"]}).converged
    with pytest.raises(em.InputError, match="not exactly VEV"):
        em.fit(iris, em.Gaussian("VEV"), 3, fixed=rounded)


def test_rounding_that_breaks_the_constraint_is_forgiven_and_nothing_else(iris):
    x = iris @ (np.eye(4) + 3)
    exact = em.fit(x, em.Gaussian("EVV"), 2).parameters
    given = {name: np.vectorize(lambda value: float(f"{value:.5g}"))(values) for name, values in exact.items()}
    assert comparisons.audit(x, given, em.Gaussian("EVV"), posterior=False).verdict.em == "confirmed"
    unequal = exact | {"covariances": exact["covariances"] * np.array([1, 1.01])[:, None, None]}
    with pytest.raises(em.InputError, match="rounding does not explain"):
        comparisons.audit(x, unequal, em.Gaussian("EVV"), posterior=False)
