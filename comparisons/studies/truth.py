"""The mixture that a study simulates from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from comparisons.scenarios.catalogue import scenario
from em import (
    Array,
    Covariance,
    Data,
    Family,
    Fit,
    Gaussian,
    InputError,
    Model,
    Parameter,
    Positive,
    Problem,
    Simplex,
    check_family,
    fit,
    flattened,
    is_built_in,
    limits,
    numeric,
    read_parameters,
    simulate_rows,
    template,
)
from em.storage import family_from_dict, from_dict, model_to_dict, read_json

_DEFAULT_FAMILY = Gaussian()
_INSIDE = 1e-4  # a 0 or a 1 is infinitely far away in a parameter's coordinates, so it counts as this far inside


@dataclass(frozen=True)
class Truth:
    model: Model
    point: Array

    def separated(self, factor: float) -> "Truth":
        """Each component `factor` times as far from their weighted centre, in each parameter's own coordinates.

        So rates move in logs, and probabilities in log-odds. Weights, spreads and fixed values stay.
        """
        if factor == 1:
            return self
        parameters = self.model.unpack(self.point)
        for parameter in self.model.family.parameters:
            if not _is_a_spread(self.model.family, parameter):
                places = parameter.to_coordinates(_off_the_boundary(parameter, parameters[parameter.name]))
                centre = parameters["weights"] @ places
                parameters[parameter.name] = parameter.from_coordinates(centre + factor * (places - centre))
        return replace(self, point=np.where(self.model.free, self.model.pack(parameters), self.point))

    def rows(self, n: int, rng: np.random.Generator) -> Data:
        family = self.model.family
        rows, _ = simulate_rows(family, self.model.unpack(self.point), template(family, n, None, rng), rng)
        return rows

    def simulate(self, n: int, rng: np.random.Generator) -> Problem:
        """`n` rows under the model, checked as a user's would be."""
        return Problem.of_rows(self.model, self.rows(n, rng)).checked()


def _is_a_spread(family: Family, parameter: Parameter) -> bool:
    """Of a family from outside, only a covariance is known to be one."""
    follows_a_location = is_built_in(family) and isinstance(parameter, Positive) and parameter != family.parameters[0]
    return isinstance(parameter, Covariance) or follows_a_location


def _off_the_boundary(parameter: Parameter, values: Array) -> Array:
    if parameter.stops_at_one:
        return np.clip(values, _INSIDE, 1 - _INSIDE)
    if isinstance(parameter, Simplex):
        return np.maximum(values, _INSIDE)
    if parameter.stops_at_zero:  # its unit is the data's, so only 0 itself is known to be small
        return np.where(values > 0, values, _INSIDE)
    return values


def read_truth(given: Any, family: Family | None = None, fixed: Any = None) -> Truth:
    """From a scenario's name, a fit, or parameters or a saved fit as a mapping or a JSON file."""
    if family is not None:
        check_family(family)
    truth = _stated(given, family)
    return truth if fixed is None else replace(truth, model=truth.model.holding(fixed))


def _stated(given: Any, family: Family | None) -> Truth:
    if isinstance(given, str) and not Path(given).suffix and not Path(given).is_file():
        return _with_own_family(_of_scenario(given), family)
    if isinstance(given, str | PathLike):
        given = read_json(given)
    if isinstance(given, dict) and isinstance(given.get("fit"), Mapping):
        given = from_dict(given, None if family is None or is_built_in(family) else family)
    if isinstance(given, Fit):
        return _with_own_family(Truth(replace(given.model, prior=None), given.point), family)
    return _of_parameters(flattened(given), family or _DEFAULT_FAMILY)


def _with_own_family(truth: Truth, family: Family | None) -> Truth:
    """A family from outside may be given again, as it must be for a saved fit, but it has to be the same."""
    if family is None:
        return truth
    if is_built_in(family) or is_built_in(truth.model.family):
        raise InputError(f"this truth brings its own family ({truth.model.family.title}); leave the family out")
    return replace(truth, model=replace(truth.model, family=family_from_dict(model_to_dict(truth.model), family)))


def _of_scenario(name: str) -> Truth:
    """Its true parameters if they are known, or else its fit."""
    example = scenario(name)
    options = dict(example.options)
    known = options.pop("truth", None)
    fitted = fit(example.x, example.family, example.k, **options)
    return Truth(fitted.model, fitted.model.read(known or fitted.parameters))


def _of_parameters(parameters: dict[str, Any], family: Family) -> Truth:
    table = _implied_table(parameters, family)
    family = family.bind(table, tuple(table))
    k = limits.whole_number("K", read_parameters(family, parameters)["weights"].size, 1, limits.COMPONENTS)
    model = Model(family, k)
    return Truth(model, model.read(parameters))


def _implied_table(parameters: dict[str, Any], family: Family) -> dict[str, Array]:
    """A table with the columns and levels that the parameters' names and shapes imply."""
    shapes = {name: numeric(name, value).shape for name, value in parameters.items()}
    levels = {}
    for name, shape in shapes.items():
        _, colon, column = name.partition(":")
        if colon:
            levels[column] = np.arange(1.0, shape[-1] + 1) if shape else np.empty(0)
    if levels:
        return levels
    single = {"x": np.zeros(1)}
    if family.one_column:
        return single
    shape = shapes.get(family.bind(single, ("x",)).parameters[0].name, ())
    if len(shape) < 2 or shape[1] < 2:
        return single
    n_columns = limits.whole_number("the number of columns", shape[1], 1, limits.COLUMNS)
    return {f"x{j}": np.zeros(1) for j in range(1, n_columns + 1)}
