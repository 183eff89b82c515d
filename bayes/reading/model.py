"""What a user's `pm.Model` says about any values of its free variables."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayes.arrays import Array, Named, Tensor
from bayes.errors import ModelError
from bayes.internals import ParameterValueError, interpreted, new_model, support_points
from bayes.reading.graphs import Graphs, MixtureGraphs
from bayes.reading.refusals import refuse_latent_rows, refuse_unreadable

_ROUNDING = 1e-9  # of a row's log-likelihood, between two orders of the same arithmetic
_ROUND_TRIP = 1e-5  # relative; as far as PyMC lets weights be from adding up to 1


@dataclass(frozen=True)
class Variable:
    """A free variable. `transformed` is PyMC's name for its coordinates, such as "sigma_log__"."""

    name: str
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    transformed: str
    coordinate_shape: tuple[int, ...]


class UserModel:
    """*Values* are the free variables by name, on their natural scale; a *vector* holds their coordinates.

    Nothing is compiled, and the model is never changed.
    """

    def __init__(self, model: pm.Model) -> None:
        refuse_unreadable(model)
        self.pymc_model = model
        with new_model():
            self.graphs = Graphs.of(model)
            self.initial: Named = _evaluator({}, dict(zip(self.graphs.values, support_points(model), strict=True)))({})
            self._forward = self.evaluator(dict(zip(self.graphs.values, self.graphs.coordinates(), strict=True)))
            self.observed: Named = _evaluator({}, {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs})({})
            self.data: Named = _evaluator({}, {own.name: own for own in model.data_vars})({})
        coordinates = self._forward(self.initial)
        self.variables = {
            rv.name: Variable(
                name=rv.name,
                shape=self.initial[rv.name].shape,
                dims=_dims(model, rv),
                transformed=model.rvs_to_values[rv].name,
                coordinate_shape=coordinates[rv.name].shape,
            )
            for rv in model.free_RVs
        }
        batches = [self.observed[rv.name].shape[: self.graphs.logps[rv.name].ndim] for rv in model.observed_RVs]
        shapes = {name: variable.shape for name, variable in self.variables.items()}
        refuse_latent_rows(shapes, max(batches, key=math.prod))

    def evaluator(self, outputs: Mapping[str, Tensor], *, check_bounds: bool = False) -> Callable[[Named], Named]:
        """A function from values to these graphs of them."""
        return _evaluator(self.graphs.values, outputs, check_bounds=check_bounds)

    def shaped(self, estimates: Any, names: Collection[str]) -> Named:
        """The estimates of these variables as arrays, whatever their numbers. Other keys are passed over."""
        if not isinstance(estimates, Mapping):
            raise ModelError(f"estimates are a mapping with {_listed(names)}, not {type(estimates).__name__}")
        others = [str(key) for key in estimates if key not in self.variables]
        for name in names:
            if name not in estimates:
                hint = f"The estimates go by the names {_listed(names)}, on their natural scale."
                if nearest := get_close_matches(name, others, n=1):
                    hint = f"Is {nearest[0]!r} meant for it? {hint}"
                raise ModelError(f"there is no {name!r}. {hint}")
        return {name: _array(self.variables[name], estimates[name]) for name in names}

    def checked(self, estimates: Any) -> Named:
        """The estimates of all free variables, if the model allows them."""
        values = self.shaped(estimates, self.variables)
        if name := self.out_of_range(values):
            raise ModelError(
                f"{name!r} is {np.array2string(values[name], threshold=12)}, which is not inside the range that its "
                "distribution and transform allow"
            )
        return values

    def out_of_range(self, values: Named) -> str | None:
        """The first variable that no finite coordinates stand for, or that its prior rules out."""
        coordinates = self._forward(values)
        again, log_priors = self._backward(coordinates), self._log_priors(values)
        for name, value in values.items():
            finite = np.isfinite(coordinates[name]).all() and np.isfinite(log_priors[name]).all()
            if not (finite and np.abs(again[name] - value).max() <= _ROUND_TRIP * np.abs(value).max()):
                return name
        return None

    def coordinates(self, values: Named) -> Array:
        return np.concatenate([own.ravel() for own in self._forward(values).values()])

    def split(self, vector: Array) -> Named:
        """A vector as each variable's coordinates."""
        shapes = {name: variable.coordinate_shape for name, variable in self.variables.items()}
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}

    def values(self, vector: Array) -> Named:
        return self._backward(self.split(vector))

    def log_likelihood(self, values: Named) -> float:
        """Of the observed variables alone; -inf where one of their distributions refuses its parameters."""
        try:
            (total,) = self._log_likelihood(values).values()
        except (ParameterValueError, np.linalg.LinAlgError):
            return -math.inf
        return -math.inf if np.isnan(total) else float(total)

    def log_prior(self, values: Named) -> float:
        """The density of the values on their natural scale, with any potentials."""
        return float(sum(own.sum() for own in self._log_priors(values).values()))

    def sampled_log_priors(self, values: Named) -> dict[str, float]:
        """Of each free variable's coordinates, and of each potential: what a sampler adds to the log-likelihood."""
        return {name: float(total) for name, total in self._sampled_log_priors(values).items()}

    @cached_property
    def mixture(self) -> MixtureGraphs:
        with new_model():
            return self.graphs.mixture()

    def log_terms(self, values: Named) -> Array:
        """log(weight × density), (K, rows)."""
        log_weights, log_density = self.log_factors(values)
        return log_weights + log_density

    def responsibilities(self, values: Named) -> Array:
        """(K, rows)."""
        log_terms = self.log_terms(values)
        with np.errstate(all="ignore"):
            return np.exp(log_terms - np.logaddexp.reduce(log_terms))

    def other_log_likelihood(self, values: Named) -> float:
        """Of the observed variables beside the mixture."""
        return float(self._others(values)["total"])

    @np.errstate(all="ignore")
    def log_factors(self, values: Named) -> tuple[Array, Array]:
        """The log-weights and the log-densities, each (K, rows). They must add up to the model's own logp."""
        try:
            found = self._mixture(values)
        except (ModelError, np.linalg.LinAlgError):
            raise
        except ValueError as error:
            reason, *_ = str(error).splitlines()
            raise ModelError(f"the model has no density ({reason}); if its data were changed, set them back") from None
        ours, theirs = np.logaddexp.reduce(found["log_weights"] + found["log_density"]), found["by_row"]
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, _ROUNDING, _ROUNDING, equal_nan=True):
            raise ModelError(
                f"the components of {self.mixture.name!r} do not add up to the model's own logp of it, so they have "
                "been misread and nothing can be said"
            )
        return found["log_weights"], found["log_density"]

    @cached_property
    def _mixture(self) -> Callable[[Named], Named]:
        mixture = self.mixture
        return self.evaluator(
            {
                "log_weights": mixture.log_weights,
                "log_density": mixture.log_density,
                "by_row": mixture.by_row,
            }
        )

    @cached_property
    def _others(self) -> Callable[[Named], Named]:
        return self.evaluator({"total": self.graphs.log_likelihood(without=self.mixture.name)})

    @cached_property
    def _sampled_log_priors(self) -> Callable[[Named], Named]:
        totals = {name: own.sum() for name, own in self.graphs.log_priors().items()}
        return self.evaluator(
            totals | {name: totals[name] + own.sum() for name, own in self.graphs.log_jacobians().items()}
        )

    @cached_property
    def _log_likelihood(self) -> Callable[[Named], Named]:
        return self.evaluator({"total": self.graphs.log_likelihood()}, check_bounds=True)

    @cached_property
    def _log_priors(self) -> Callable[[Named], Named]:
        return self.evaluator(self.graphs.log_priors())

    @cached_property
    def _backward(self) -> Callable[[Named], Named]:
        model = self.pymc_model
        coordinates = {rv.name: model.rvs_to_values[rv] for rv in model.free_RVs}
        return _evaluator(coordinates, dict(zip(coordinates, self.graphs.from_coordinates(), strict=True)))


def _evaluator(
    inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], *, check_bounds: bool = False
) -> Callable[[Named], Named]:
    with new_model():
        function = interpreted(inputs, list(outputs.values()), check_bounds=check_bounds)
    return lambda values: dict(zip(outputs, function(values), strict=True))


def _dims(model: pm.Model, rv: Tensor) -> tuple[str, ...]:
    """As a trace names them."""
    named = model.named_vars_to_dims.get(rv.name) or [None] * rv.ndim
    return tuple(dim or f"{rv.name}_dim_{axis}" for axis, dim in enumerate(named))


def _array(variable: Variable, estimate: Any) -> Array:
    try:
        if np.iscomplexobj(estimate) or estimate is None:
            raise TypeError
        value = np.array(estimate, dtype=float)
    except (TypeError, ValueError):
        raise ModelError(f"{variable.name!r} is not an array of real numbers") from None
    if value.size == math.prod(variable.shape) == 1:
        return value.reshape(variable.shape)
    if value.shape != variable.shape:
        raise ModelError(f"{variable.name!r} has the shape {value.shape}, and in the model {variable.shape}")
    return value


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
