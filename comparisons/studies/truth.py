"""The mixture that a study simulates from."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import em
from comparisons.scenarios.catalogue import scenario
from em import (
    Array,
    Covariance,
    Family,
    InputError,
    Model,
    Parameter,
    Problem,
    Simplex,
    flattened,
    limits,
    numeric,
    read_parameters,
    simulate_rows,
    template,
)
from em.storage import from_dict, read_json

_INSIDE = 1e-4  # a 0 or a 1 is infinitely far away in a parameter's coordinates


@dataclass(frozen=True)
class Truth:
    model: Model
    point: Array

    def separated(self, factor: float) -> "Truth":
        """Each component `factor` times as far from their weighted centre: rates in logs, probabilities in log-odds.

        Weights, covariances and fixed values stay.
        """
        if factor == 1:
            return self
        parameters = self.model.unpack(self.point)
        for parameter in self.model.family.parameters:
            if not isinstance(parameter, Covariance):
                places = parameter.to_coordinates(_inside(parameter, parameters[parameter.name]))
                centre = parameters["weights"] @ places
                parameters[parameter.name] = parameter.from_coordinates(centre + factor * (places - centre))
        return replace(self, point=np.where(self.model.free, self.model.pack(parameters), self.point))

    def simulate(self, n: int, rng: np.random.Generator) -> Problem:
        """`n` rows under the model, checked as a user's would be."""
        family = self.model.family
        rows = simulate_rows(family, self.model.unpack(self.point), template(family, n, None, rng), rng)[0]
        return Problem.of_rows(self.model, rows).checked()


def _inside(parameter: Parameter, values: Array) -> Array:
    if parameter.stops_at_one:
        return np.clip(values, _INSIDE, 1 - _INSIDE)
    if isinstance(parameter, Simplex):
        return np.maximum(values, _INSIDE)
    return np.where(values > 0, values, _INSIDE) if parameter.stops_at_zero else values


def read_truth(given: Any, family: Family | None = None, fixed: Any = None) -> Truth:
    """From a scenario's name, a fit, or parameters or a saved fit as a mapping or a JSON file."""
    if isinstance(given, str) and not Path(given).suffix and not Path(given).is_file():
        return _own_model(_of_scenario(given), family, fixed)
    if isinstance(given, str | PathLike):
        given = read_json(given)
    if isinstance(given, dict) and "fit" in given:
        given = from_dict(given)
    if isinstance(given, em.Fit):
        return _own_model(Truth(given.model, given.point), family, fixed)
    family = _bound(family or em.Gaussian(), flattened(given))
    k = limits.whole_number("K", read_parameters(family, given)["weights"].size, 1, limits.COMPONENTS)
    model = _holding(Model(family, k), fixed)
    return Truth(model, model.pack(read_parameters(family, given, k)))


def _own_model(truth: Truth, family: Family | None, fixed: Any) -> Truth:
    if family is not None:
        raise InputError(f"this truth brings its own family ({truth.model.family.title}); leave the family out")
    return replace(truth, model=_holding(truth.model, fixed))


def _holding(model: Model, fixed: Any) -> Model:
    return model if fixed is None else model.holding(fixed)


def _of_scenario(name: str) -> Truth:
    """Its true parameters if they are known, or else its fit."""
    example = scenario(name)
    options = dict(example.options)
    known = options.pop("truth", None)
    fit = em.fit(example.x, example.family, example.k, **options)
    return Truth(fit.model, fit.model.pack(read_parameters(fit.model.family, known or fit.parameters, example.k)))


def _bound(family: Family, parameters: dict[str, Any]) -> Family:
    """The family, with the columns and levels that the parameters' shapes imply."""
    if not isinstance(family, Family):
        raise InputError(f"the family must be one such as em.Gaussian() or em.Binomial(10), not {family!r}")
    shapes = {name: numeric(name, value).shape for name, value in parameters.items()}
    table = {name.partition(":")[2]: np.arange(1.0, 1 + sum(s[-1:])) for name, s in shapes.items() if ":" in name}
    if not table:
        width = limits.whole_number("the number of columns", sum(shapes.get("means", ())[1:2]) or 1, 1, limits.COLUMNS)
        table = {"x" + str(j + 1) * (width > 1): np.zeros(1) for j in range(width)}
    return family.bind(table, tuple(table))
