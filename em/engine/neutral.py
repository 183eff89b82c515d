"""A point that favours nothing: where starts begin, and what fills in a start that leaves names out."""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.engine.numerical import Ascent, Expectation
from em.model.family import Family
from em.model.mixture import Model
from em.model.product import Product

_GUESSES = 200  # enough to try most combinations of the landmarks for three parameters
_GUESSING_ROWS = 250
_JITTER = 0.1  # keeps guesses off round values such as a shape of 1, where a support can gain its edge
_MOST_ITERATIONS = 300  # a guess can be many powers of ten off, and an iteration may mend only a factor of e


def neutral_point(model: Model, data: Data) -> Array:
    """K copies of one broad component, with the fixed values in place."""
    component = _neutral_component(model.family, data)
    for parameter in model.mixing.parameters:
        component[parameter.name] = parameter.ordinary
    return model.normalise(model.pack({name: np.repeat([value], model.k, axis=0) for name, value in component.items()}))


def _neutral_component(family: Family, data: Data) -> Parameters:
    if not isinstance(family, Product):
        return family.neutral(data) or _one_component_fit(family, data)
    by_factor = (own.outer(_neutral_component(own.family, own.rows(data))) for own in family.factors)
    return {name: value for own in by_factor for name, value in own.items()}


@np.errstate(all="ignore")
def _one_component_fit(family: Family, data: Data) -> Parameters:
    """The best of some guesses, taken to the maximum on the rows that it can give."""
    model, rng = Model(family, 1), np.random.default_rng(0)
    some = data.sample(_GUESSING_ROWS, rng)
    guesses = _guesses(family, some.values[0], rng)
    log_density = family.block_log_density(guesses, some.block())[:, 0]
    possible = np.isfinite(log_density)
    best = np.lexsort((np.where(possible, log_density, 0) @ some.multiplicities, possible.sum(-1)))[-1]
    point = model.pack(guesses | {"weights": np.ones((_GUESSES, 1))})[best, None]
    counted = np.isfinite(family.block_log_density(model.unpack(point), data.block())) * data.multiplicities
    found = Ascent(Expectation(model, data, point, counted), counted.sum(-1)).maximum(_MOST_ITERATIONS)
    return {name: values[0, 0] for name, values in found.items()}


def _guesses(family: Family, x: Array, rng: np.random.Generator) -> Parameters:
    """Nothing says what a parameter means, so each is tried as a location, a scale, a rate and a pure number."""
    centre, log_size, log_sd = np.median(x), np.log(np.median(np.abs(x))), np.log(np.std(x))
    places = np.nan_to_num([0, centre, log_size], neginf=0)
    logarithms = np.nan_to_num([0, log_size, -log_size, log_sd, -log_sd, 2 * log_sd, -2 * log_sd], posinf=0, neginf=0)
    guesses = {}
    for parameter in family.parameters:
        shape = (_GUESSES, 1, parameter.n_free)
        if parameter.has_units:
            coordinates = rng.choice(places, shape)
        else:
            coordinates = rng.choice(logarithms, shape) + _JITTER * rng.standard_normal(shape)
        guesses[parameter.name] = parameter.from_coordinates(coordinates)
    return guesses
