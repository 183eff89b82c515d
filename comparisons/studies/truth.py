"""The mixture that a study simulates from."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

import em
from comparisons.scenarios.catalogue import scenario
from em import limits
from em.arrays import Array
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.model.simulation import simulate_rows, template
from em.model.values import numeric
from em.model.written import flattened, nested, read_parameters
from em.problem import Problem, tidy
from em.storage import from_dict, read_json

_INSIDE = 1e-4  # a 0 or a 1 is infinitely far away on these scales
_SCALES: dict[str, Any] = {
    "real": (np.asarray, np.asarray),
    "positive": (lambda value: np.log(np.where(value > 0, value, _INSIDE)), np.exp),
    "probability": (lambda value: logit(np.clip(value, _INSIDE, 1 - _INSIDE)), expit),
    "simplex": (lambda value: np.log(np.maximum(value, _INSIDE)), lambda logs: softmax(logs, -1)),
}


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
        for parameter in (p for p in self.model.family.layout if p.kind in _SCALES):
            there, back = _SCALES[parameter.kind]
            places = there(parameters[parameter.name])
            centre = np.tensordot(parameters["weights"], places, 1)
            parameters[parameter.name] = back(centre + factor * (places - centre))
        return replace(self, point=np.where(self.model.free, self.model.pack(parameters), self.point))

    def simulate(self, n: int, rng: np.random.Generator) -> Problem:
        """`n` rows under the model, checked as a user's would be."""
        family, fixed = self.model.family, nested(self.model.fixed)
        rows = simulate_rows(family, self.model.unpack(self.point), template(family, n, None, rng), rng)[0]
        data, usage = tidy(family, rows, {})
        return Problem(self.model, data, rows, usage).with_model(family, self.model.k, fixed)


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
    return model if fixed is None else replace(model, fixed=read_parameters(model.family, fixed, model.k, partial=True))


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
