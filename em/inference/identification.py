"""Whether a model's rows can determine its parameters.

A family's own rule settles that, unless predictors or other columns can make up for what it lacks. Then the scores of
simulated rows do: they span just the directions in which the distribution changes (Rothenberg 1971), and at a random
point they span as many as anywhere.
"""

from dataclasses import replace

import numpy as np

from em.arrays import Array
from em.data.rows import Data
from em.engine.neutral import neutral_point
from em.engine.passes import e_step
from em.families.regression.family import Regression
from em.findings import Cause, Finding
from em.model.coefficients import Coefficients
from em.model.covariance import Covariance
from em.model.mixing import ConstantMixing
from em.model.mixture import Model
from em.model.product import Product
from em.model.simulation import simulate_rows

_RIDGE = (
    "The data cannot determine the parameters: a whole ridge of values fits equally well, and the start decides which "
    "of them EM returns."
)
_ONLY_BY_PREDICTORS = (
    "Without its predictors this model could not be determined, so the estimates rest on the form in which they enter "
    "it, and may mean little even on many rows."
)
_UNLINKED = (
    "The data cannot determine the parameters: some rows, such as those of one level, have both regressions and class "
    "shares of their own, so their components can be exchanged without the others'. That changes the slopes and the "
    "odds ratios, and not the likelihood. Give the column one of the two roles, or add a predictor that links the rows."
)
_TRIES = 3  # a random point can be too near one of lower rank
_FEWEST_ROWS, _ROWS_A_PARAMETER, _REPEATS = 2000, 20, 8  # each row's predictors should meet all its outcomes
_STEP = 1e-5  # of a central difference, which is then right to about 1e-10
_NO_RANK = 1e-8  # of the greatest singular value


def doubt_of_identification(model: Model, data: Data) -> Finding | None:
    if _has_unlinked_rows(model, data):
        return Finding(Cause.NOT_IDENTIFIABLE, _UNLINKED)
    family, constant = model.family, replace(model, mixing=ConstantMixing())
    if (why := family.why_unidentified(model.k, constant.n_parameters, model.fixed, data)) is None:
        return None
    if not (model.predictor_columns or isinstance(family, Product)):
        return Finding(Cause.NOT_IDENTIFIABLE, f"{_RIDGE} {why}")
    if (rank := _determined_parameters(model, data)) < model.n_parameters:
        determined = f"These rows determine {rank} of the model's {model.n_parameters} free parameters."
        advice = why if family.predictor_columns else "Use fewer components or more columns, or fix some parameters."
        return Finding(Cause.NOT_IDENTIFIABLE, f"{_RIDGE} {determined} {advice}")
    if family.predictor_columns or (model.mixing.predictors and doubt_of_identification(constant, data)):
        advice = why if family.predictor_columns else "More columns, or more trials a row, would make them firmer."
        return Finding(Cause.WEAKLY_IDENTIFIED, f"{_ONLY_BY_PREDICTORS} {advice}")
    return None


def _has_unlinked_rows(model: Model, data: Data) -> bool:
    """Whether the rows fall into parts that share no parameter of one component.

    Coefficients link two rows unless the hat matrix of their terms has a 0 there.
    """
    family = model.family
    if not isinstance(family, Regression) or data.class_terms is None or model.is_free("coefficients").sum() < 2:
        return False
    if not all(isinstance(own, Coefficients) or own.shared for own in family.parameters):
        return False
    whitened = family.whitened(data.values), data.class_terms[len(data.class_terms) // 2 :]
    bases = [_basis(np.vstack([np.ones(data.size), terms]).T) for terms in whitened]
    linked = np.arange(data.size) == 0
    while not linked.all():
        reached = linked.copy()
        for basis in bases:
            reached |= np.linalg.norm(basis @ _basis(basis[linked].T), axis=1) > _NO_RANK
        if np.array_equal(reached, linked):
            return True
        linked = reached
    return False


def _basis(columns: Array) -> Array:
    """Orthonormal, of their span."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, lengths > _NO_RANK * lengths[0]]


def _determined_parameters(model: Model, data: Data) -> int:
    rng, rank = np.random.default_rng(0), 0
    rows = data.sample(_FEWEST_ROWS, rng)
    n = max(_FEWEST_ROWS, _ROWS_A_PARAMETER * model.n_parameters, _REPEATS * rows.size)
    like = rows.take(np.arange(n) % rows.size)
    for _ in range(_TRIES):
        point = _random_point(model, rows, rng)
        slopes = _slopes(model, point, simulate_rows(model, point, like, rng)[0].merged())
        rank = max(rank, int(np.linalg.matrix_rank(slopes, rtol=_NO_RANK)) if len(slopes) else 0)
        if rank >= model.n_parameters:
            break
    return rank


def _random_point(model: Model, data: Data, rng: np.random.Generator) -> Array:
    parameters = model.unpack(neutral_point(model, data))
    for parameter in model.layout:
        values = parameters[parameter.name]
        if parameter.name == "weights":
            values *= rng.uniform(0.5, 1, model.k)
        elif parameter.has_units:
            values += np.nan_to_num(parameter.scales(parameters)) * rng.standard_normal(values.shape)
        elif not (parameter.shared or isinstance(parameter, Covariance)):
            coordinates = parameter.to_coordinates(values)
            moved = parameter.from_coordinates(np.nan_to_num(coordinates) + rng.standard_normal(coordinates.shape))
            values[...] = moved
    return model.normalise(model.pack(parameters))


def _slopes(model: Model, point: Array, rows: Data) -> Array:
    """Of each row's log-likelihood, (directions, rows)."""
    parameters, free, slopes = model.unpack(point), model.unpack(model.free), []
    for parameter in model.layout:
        moves = list(parameter.directions(parameters, free[parameter.name]))
        if isinstance(parameter, Coefficients):
            moves = list(
                parameter.from_coordinates(np.eye(model.k * parameter.size).reshape(-1, model.k, parameter.size))
            )
        for move in moves:
            ends = [parameters | {parameter.name: parameters[parameter.name] + sign * _STEP * move} for sign in (1, -1)]
            points = model.normalise(np.array(list(map(model.pack, ends))))
            ahead, behind = e_step(model, model.unpack(points), rows.block())[1]
            slopes.append(np.nan_to_num(ahead - behind, posinf=0, neginf=0))
    return np.array(slopes)
