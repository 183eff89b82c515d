"""A model is mixing, a family and a prior, and its parameters own their coordinates."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import optimize, special, stats

import em
from em.model.mixing import ConstantMixing

COLUMNS = {"column": ("a", "b", "c"), "column_2": ("a", "b", "c")}
KINDS = [
    em.Real("x"),
    em.Positive("x", {"column": ("a", "b")}),
    em.Probability("x"),
    em.Simplex("x", {"level": ("a", "b", "c")}),
    em.Covariance("x", COLUMNS),
    em.Covariance("x", COLUMNS, correlated=False),
    em.Covariance("x", COLUMNS, correlated=False, sphere=(1.0, 4.0, 9.0)),
]


@pytest.mark.parametrize("parameter", KINDS, ids=repr)
def test_coordinates_go_there_and_back_through_valid_values(parameter):
    coordinates = np.random.default_rng(0).normal(size=(5, 2, parameter.n_free))
    values = parameter.from_coordinates(coordinates)
    assert values.shape == (5, 2, *parameter.shape)
    np.testing.assert_allclose(parameter.checked(values), values)
    np.testing.assert_allclose(parameter.to_coordinates(values), coordinates, atol=1e-10)
    moves = parameter.moves({"x": values[0, 0]}, np.ones(parameter.size, bool)).reshape(parameter.n_free, -1)
    assert np.linalg.matrix_rank(np.vstack([moves, parameter.tangents(values[0, 0])]), 1e-7) == parameter.n_free


class Direction(em.Parameter):
    """A unit vector in the plane: a constraint that no straight line keeps."""

    n_free = 1

    def to_coordinates(self, value):
        return np.arctan2(value[..., 1:], value[..., :1])

    def from_coordinates(self, coordinates):
        return np.concatenate([np.cos(coordinates), np.sin(coordinates)], axis=-1)


class VonMises(em.Family):
    parameters = (Direction("towards", {"axis": ("east", "north")}),)

    def log_density(self, x, towards):
        return 3 * (towards[..., 0] * np.cos(x) + towards[..., 1] * np.sin(x)) - np.log(2 * np.pi * special.i0(3))

    def simulate(self, rng, size, towards):
        return rng.vonmises(np.arctan2(towards[1], towards[0]), 3, size)


class VonMisesByFormulas(VonMises):
    """Its score points off the circle, where the likelihood would rise without bound."""

    def statistics(self, parameters, block, responsibilities):
        return {"resultant": responsibilities @ np.c_[np.cos(block.column(0)), np.sin(block.column(0))]}

    def maximise(self, parameters, statistics, fixed):
        return {"towards": statistics["resultant"] / np.linalg.norm(statistics["resultant"], axis=-1, keepdims=True)}

    def score(self, parameters, statistics):
        return {"towards": 3 * statistics["resultant"]}


@pytest.mark.parametrize("family", [VonMises(), VonMisesByFormulas()], ids=["numerical", "formulas"])
def test_a_curved_constraint_needs_no_case_of_its_own(family):
    x = np.random.default_rng(0).vonmises(np.repeat([0.6, 1.7], [700, 300]), 3)

    def log_likelihood(v):
        return np.log(stats.vonmises.pdf(x[:, None], 3, v[1:]) @ [v[0], 1 - v[0]]).sum()

    best = optimize.minimize(lambda v: -log_likelihood(v), [0.7, 0.6, 1.7], method="Nelder-Mead", tol=1e-10)
    h = 1e-4 * np.eye(3)
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [[sum(s * t * log_likelihood(best.x + s * a + t * b) for s, t in corners) for a in h] for b in h]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / -4e-8)))

    start = {"towards": [[1, 0], [-0.6, 0.8]]}
    fit, plain = (em.fit(x, family, 2, start=start, accelerate=fast, tol=1e-9) for fast in (True, False))
    assert (fit.n_parameters, fit.log_likelihood) == (3, pytest.approx(-best.fun, abs=1e-7))
    assert fit.n_passes < plain.n_passes / 2
    np.testing.assert_allclose([np.linalg.norm(step["towards"], axis=1) for step in fit.steps], 1)
    np.testing.assert_allclose(fit.standard_errors["weights"], errors[0], rtol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(fit.standard_errors["towards"], axis=1), errors[1:], rtol=1e-3)


def solved(x, family, k, **parts):
    problem = em.prepare(x, family, k)
    return em.solve(replace(problem, model=replace(problem.model, **parts)), None, em.Settings(), em.generator(0))


@dataclass(frozen=True)
class OnlyZerosInTheFirst(ConstantMixing):
    """Weights that vary by row: no row but a 0 can come from the first component."""

    def log_weights(self, parameters, block):
        ruled_out = np.array([[-np.inf], [0]]) * np.ones(block.size)
        return super().log_weights(parameters, block) + np.where(block.column(0) == 0, 0, ruled_out)


def test_weights_may_vary_by_row():
    x = np.r_[np.zeros(50), np.random.default_rng(0).poisson(2, 150)]
    by_mixing = solved(x, em.Poisson(), 2, mixing=OnlyZerosInTheFirst())
    by_fixing = em.fit(x, em.Poisson(), 2, fixed={"rate": [0, None]})
    assert by_mixing.log_likelihood == pytest.approx(by_fixing.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(by_mixing.responsibilities(), by_fixing.responsibilities(), atol=1e-5)
