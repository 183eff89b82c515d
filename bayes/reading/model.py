"""What a user's `pm.Model` says about any values of its free variables."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Tensor
from bayes.errors import ModelError
from bayes.internals import ParameterValueError, distribution_name, interpreted, is_circular, new_model, support_points
from bayes.named import flat, shaped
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

    `likelihood` names the potentials that are part of it. Unless `ordered`, the coordinates leave out any order that
    the model imposes on a variable's entries. Nothing is compiled, and the model is never changed.
    """

    def __init__(self, model: pm.Model, likelihood: Collection[str] = (), *, ordered: bool = True) -> None:
        refuse_unreadable(model, likelihood)
        self.pymc_model = model
        with new_model():
            self.graphs = Graphs.of(model, likelihood, ordered=ordered)
            self.initial: Named = _evaluator({}, dict(zip(self.graphs.values, support_points(model), strict=True)))({})
            self._forward = self.evaluator(dict(zip(self.graphs.values, self.graphs.coordinates(), strict=True)))
            self.observed: Named = _evaluator({}, {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs})({})
            self.data: Named = _evaluator({}, {own.name: own for own in model.data_vars})({})
        coordinates = self._forward(self.initial)
        self.variables = {
            rv.name: Variable(
                name=rv.name,
                shape=self.initial[rv.name].shape,
                dims=_dims(model, rv.name),
                transformed=model.rvs_to_values[rv].name,
                coordinate_shape=coordinates[rv.name].shape,
            )
            for rv in model.free_RVs
        }
        batches = {name: own.shape[: self.graphs.logps[name].ndim] for name, own in self.observed.items()}
        self.n_rows = {name: math.prod(batch) for name, batch in batches.items()}
        """Of each observed variable."""
        self.in_likelihood = self.graphs.behind(self.graphs.log_likelihood())
        """The free variables but for those that act only on the prior."""
        self.owners = np.repeat(list(coordinates), [own.size for own in coordinates.values()])
        """The variable that each entry of a vector belongs to."""
        if not self.in_likelihood:
            raise ModelError("the model's likelihood depends on none of its free variables")
        if not self.graphs.counts:
            shapes = {name: self.variables[name].shape for name in self.in_likelihood}
            refuse_latent_rows(shapes, max(batches.values() or [self.terms(self.initial).shape], key=math.prod))

    @property
    def priors(self) -> dict[str, str]:
        """The name of each free variable's distribution."""
        return {rv.name: distribution_name(rv) for rv in self.pymc_model.free_RVs}

    @cached_property
    def deterministics(self) -> dict[str, Tensor]:
        with new_model():
            return self.graphs.deterministics()

    @property
    def has_order(self) -> bool:
        """Whether the model imposes an order that these coordinates leave out."""
        return any(own is not self.pymc_model.rvs_to_transforms[rv] for rv, own in self.graphs.transforms.items())

    def labels(self, name: str) -> dict[str, Sequence[object] | None]:
        """Each axis of a variable or deterministic, with its labels if the model has any."""
        return {dim: self.pymc_model.coords.get(dim) for dim in _dims(self.pymc_model, name)}

    def evaluator(self, outputs: Mapping[str, Tensor], *, check_bounds: bool = False) -> Callable[[Named], Named]:
        """A function from values to these graphs of them. Where a matrix is singular, all are NaN."""
        evaluate = _evaluator(self.graphs.values, outputs, check_bounds=check_bounds)

        def or_nan(values: Named) -> Named:
            try:
                return evaluate(values)
            except np.linalg.LinAlgError:
                if values is self.initial:
                    raise ModelError("a matrix is singular at the model's initial values; give an `initval`") from None
                return {name: np.full(own.shape, np.nan) for name, own in or_nan(self.initial).items()}

        return or_nan

    def out_of_range(self, values: Named) -> str | None:
        """The first variable that no finite coordinates stand for, or that its prior rules out."""
        coordinates = self._forward(values)
        again, log_priors = self._backward(coordinates), self._log_priors(values)
        for name, value in values.items():
            finite = np.isfinite(coordinates[name]).all() and np.isfinite(log_priors[name]).all()
            if not (finite and np.abs(again[name] - value).max() <= _ROUND_TRIP * np.abs(value).max()):
                return name
        return None

    def unwrapped(self, values: Named, reference: Named) -> Named:
        """With each angle within half a turn of its value in `reference`. Any leading axes are draws."""
        angles = [rv.name for rv, transform in self.graphs.transforms.items() if is_circular(transform)]
        turns = {name: np.round((values[name] - reference[name]) / math.tau) for name in angles}
        return values | {name: values[name] - math.tau * turns[name] for name in angles}

    def coordinates(self, values: Named) -> Array:
        return flat(self._forward(values))

    def split(self, vector: Array) -> Named:
        """A vector as each variable's coordinates."""
        return shaped(vector, {name: variable.coordinate_shape for name, variable in self.variables.items()})

    def values(self, vector: Array) -> Named:
        return self._backward(self.split(vector))

    def log_likelihood(self, values: Named) -> float:
        """Of the data alone; -inf where a distribution refuses its parameters."""
        try:
            (total,) = self._log_likelihood(values).values()
        except ParameterValueError:
            return -math.inf
        return -math.inf if np.isnan(total) else float(total)

    def terms(self, values: Named) -> Array:
        """What the log-likelihood is the sum of, row by row as far as that shows."""
        return self._terms(values)["terms"]

    def sampled_log_priors(self, values: Named) -> dict[str, float]:
        """Of each free variable's coordinates, and of each potential: what a sampler adds to the log-likelihood."""
        return {name: float(total) for name, total in self._sampled_log_priors(values).items()}

    @cached_property
    def mixture(self) -> MixtureGraphs:
        with new_model():
            return self.graphs.mixture()

    @cached_property
    def why_no_mixture(self) -> str | None:
        """None if the model has a mixture that can be read."""
        try:
            self.mixture  # noqa: B018
        except ModelError as error:
            return str(error)
        return None

    def log_terms(self, values: Named) -> Array:
        """log(weight × density), (K, rows)."""
        log_weights, log_density = self.log_factors(values)
        return log_weights + log_density

    def responsibilities(self, values: Named) -> Array:
        """(K, rows)."""
        log_terms = self.log_terms(values)
        with np.errstate(all="ignore"):
            return np.exp(log_terms - np.logaddexp.reduce(log_terms))

    def other_terms(self, values: Named) -> Array:
        """Of the log-likelihood, beside the mixture."""
        return self._others(values)["terms"]

    @np.errstate(all="ignore")
    def log_factors(self, values: Named) -> tuple[Array, Array]:
        """The log-weights and the log-densities, each (K, rows). They must add up to the model's own logp."""
        try:
            found = self._mixture(values)
        except ModelError:
            raise
        except ValueError as error:
            reason, *_ = str(error).splitlines()
            raise ModelError(f"the model has no density ({reason}); if its data were changed, set them back") from None
        ours, theirs = np.logaddexp.reduce(found["log_weights"] + found["log_density"]), found["by_row"]
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, _ROUNDING, _ROUNDING, equal_nan=True):
            raise ModelError(
                f"the components of {self.mixture.names[0]!r} do not add up to the model's own logp of it, so they "
                "have been misread and nothing can be said"
            )
        return found["log_weights"], found["log_density"]

    def unchecked_log_terms(self, values: Named) -> Array:
        """`log_terms` for values so extreme that the model's own logp may overflow."""
        factors = self._factors(values)
        return factors["log_weights"] + factors["log_density"]

    @cached_property
    def _factors(self) -> Callable[[Named], Named]:
        return self.evaluator({"log_weights": self.mixture.log_weights, "log_density": self.mixture.log_density})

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
        return self.evaluator({"terms": self.graphs.terms(without=self.mixture.names)})

    @cached_property
    def _terms(self) -> Callable[[Named], Named]:
        return self.evaluator({"terms": self.graphs.terms()})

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
        shapes = {name: variable.coordinate_shape for name, variable in self.variables.items()}
        with new_model():
            coordinates = {name: pt.tensor(shape=shape) for name, shape in shapes.items()}
            values, _ = self.graphs.from_coordinates(list(coordinates.values()))
        return _evaluator(coordinates, dict(zip(coordinates, values, strict=True)))


def _evaluator(
    inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], *, check_bounds: bool = False
) -> Callable[[Named], Named]:
    with new_model():
        function = interpreted(inputs, list(outputs.values()), check_bounds=check_bounds)
    return lambda values: dict(zip(outputs, function(values), strict=True))


def _dims(model: pm.Model, name: str) -> tuple[str, ...]:
    """As a trace names them."""
    named = model.named_vars_to_dims.get(name) or [None] * model[name].ndim
    return tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(named))
