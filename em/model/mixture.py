"""A model: mixing, a family, an optional prior, K and any fixed values. It alone knows how a point is packed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.errors import InputError
from em.model.coefficients import Coefficients, Deviation
from em.model.covariance import Covariance
from em.model.family import Family
from em.model.mixing import ConstantMixing, Mixing
from em.model.parameters import Parameter, Shape
from em.model.priors import Prior
from em.model.written import flattened, nested, read_parameters
from em.phrases import option, some_of


@dataclass(frozen=True)
class Quantity:
    """One scalar parameter, as reports list it."""

    label: str
    name: str
    index: tuple[int, ...]
    """The component, then the entry."""

    def of(self, parameters: Parameters) -> Array:
        place: Any = (..., *self.index)
        return parameters[self.name][place]


@dataclass(frozen=True)
class Model:
    """`fixed` holds NaN for each component whose value is free.

    A *point* is all the parameters packed into one array, (..., K, width). Any axes in front are a batch.
    """

    family: Family
    k: int
    fixed: Parameters = field(default_factory=dict)
    mixing: Mixing = field(default_factory=ConstantMixing)
    prior: Prior | None = None

    def holding(self, fixed: Any) -> "Model":
        """This model with the fixed values that a user gave, in place of its own."""
        read = read_parameters(self.family, fixed, self.k, partial=True, mixing=self.mixing)
        if self.mixing.predictors and "weights" in read:
            raise InputError(f"weights that depend on {option('class_predictors')} cannot be fixed")
        return replace(self, fixed=self.family.held(read, flattened(fixed)))

    # Points

    @cached_property
    def layout(self) -> tuple[Parameter, ...]:
        """All the parameters, in the order of a point."""
        return (*self.mixing.parameters, *self.family.parameters)

    @cached_property
    def _places(self) -> dict[str, tuple[slice, tuple[int, ...]]]:
        """Where each parameter lies in a point, and its shape."""
        ends = np.cumsum([0, *(parameter.size for parameter in self.layout)]).tolist()
        return {p.name: (slice(ends[i], ends[i + 1]), p.shape) for i, p in enumerate(self.layout)}

    def pack(self, parameters: Parameters) -> Array:
        lead = parameters["weights"].shape
        parts = [parameters[name].reshape(*lead, place.stop - place.start) for name, (place, _) in self._places.items()]
        return np.concatenate(parts, axis=-1)

    def unpack(self, point: Array) -> Parameters:
        """Views of the point, or of any array of its shape."""
        lead = point.shape[:-1]
        return {name: point[..., place].reshape(lead + shape) for name, (place, shape) in self._places.items()}

    def pack_partial(self, parameters: Parameters) -> Array:
        """One point, with NaN for what is not given."""
        return self.pack({p.name: parameters.get(p.name, np.full((self.k, *p.shape), np.nan)) for p in self.layout})

    def read(self, given: Any, *, partial: bool = False) -> Array:
        """The checked point for parameters as a user writes them. With `partial`, what is left out is NaN."""
        return self.pack_partial(read_parameters(self.family, given, self.k, partial=partial, mixing=self.mixing))

    def written(self, point: Array) -> dict[str, Any]:
        """A point as users see parameters."""
        return nested(self.unpack(point))

    def entries(self, *kinds: type[Parameter]) -> Array:
        """Which entries of a point belong to parameters of these kinds, (width,)."""
        return self._flagged([isinstance(parameter, kinds) for parameter in self.layout])

    @cached_property
    def derived(self) -> Array:
        """Which entries of a point follow from the others, (width,)."""
        return self._flagged([parameter.derived for parameter in self.layout])

    @cached_property
    def coefficients(self) -> tuple[Coefficients, ...]:
        """Those of a regression and of the weights, which the engine moves by Newton's method."""
        return tuple(own for own in self.layout if isinstance(own, Coefficients))

    @property
    def predictor_columns(self) -> tuple[str, ...]:
        """The regression's, with any offset, and the weights'."""
        of_classes = self.mixing.predictors.names if self.mixing.predictors else ()
        return tuple(dict.fromkeys((*self.family.predictor_columns, *of_classes)))

    @property
    def side_columns(self) -> tuple[str, ...]:
        """All that it needs of a row and does not model."""
        return tuple(dict.fromkeys((*self.family.side_columns, *self.predictor_columns)))

    def decode(self, rows: Data) -> dict[str, Array]:
        """The columns that would be read as these rows."""
        predictors, columns = self.mixing.predictors, self.family.decode(rows.values)
        return columns | predictors.decode(rows.class_terms) if predictors and rows.class_terms is not None else columns

    @property
    def title(self) -> str:
        predictors = self.mixing.predictors
        return f"{self.family.title}, weights by {some_of(predictors.names)}" if predictors else self.family.title

    def _flagged(self, by_parameter: list[bool]) -> Array:
        return np.repeat(by_parameter, [parameter.size for parameter in self.layout])

    # Constraints

    @cached_property
    def held(self) -> Array:
        """The fixed values as a point, NaN where free."""
        return self.pack_partial(self.fixed)

    @cached_property
    def free(self) -> Array:
        """Which entries of a point are not fixed."""
        return np.isnan(self.held)

    def is_free(self, name: str) -> Array:
        """In which components a parameter is free, (K,)."""
        return self.free[:, self._places[name][0].start]

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Which entries stop at 0, and which at 1; each (width,)."""
        at_zero = self._flagged([parameter.stops_at_zero for parameter in self.layout])
        at_one = self._flagged([parameter.stops_at_one for parameter in self.layout])
        return at_zero, at_one

    @np.errstate(all="ignore")
    def normalise(self, point: Array) -> Array:
        """Restore the fixed values, and each parameter's constraint."""
        point = np.where(self.free, point, self.held)
        for parameter, values in zip(self.layout, self.unpack(point).values(), strict=True):
            values[...] = parameter.constrained(values, self.is_free(parameter.name))
        return np.where(self.free, point, self.held) if self.fixed else point

    def without(self, points: Array, components: Array) -> Array:
        """Each of S points with the weight of one component given to the others."""
        return self.normalise(self.reweighted(points, components, 0.0))

    def with_empty(self, smaller: Array) -> Array:
        """A point of K - 1 components as one of K: a copy of the first, without weight, goes before them."""
        return self.without(np.concatenate([smaller[:1], smaller])[None], np.array([0]))[0]

    def reweighted(self, points: Array, components: Array, weights: Array | float) -> Array:
        """Each of S points with another weight for one component, and not normalised."""
        parameters = self.unpack(points)
        return self.pack(
            parameters | self.mixing.reweighted(parameters, np.arange(self.k) == components[:, None], weights)
        )

    # What is estimated

    @cached_property
    def n_parameters(self) -> int:
        return sum(parameter.count(self.is_free(parameter.name)) for parameter in self.layout)

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """Every free scalar once, with components counted from 1 in the labels."""
        found = []
        for parameter in self.layout:
            free = self.is_free(parameter.name)
            if not (parameter.count(free) or (parameter.derived and self.k > 1)):
                continue
            components = np.flatnonzero(free).tolist()
            for c in components[:1] if parameter.shared else components:
                for index, label in parameter.reported.items():
                    found.append(Quantity(label.replace("{k}", str(c + 1)), parameter.name, (c, *index)))
        return tuple(found)

    def limit_at(self, point: Array, quantity: Quantity) -> str | None:
        """The simpler distribution that a component has become, if this quantity is its shape and is infinite."""
        for parameter in self.layout:
            if isinstance(parameter, Shape) and parameter.name == quantity.name:
                return parameter.limit if parameter.is_infinite(quantity.of(self.unpack(point))) else None
        return None

    @cached_property
    def groups(self) -> Array:
        """One number for each component, equal for two with the same fixed values and priors."""
        settings = self.prior.settings.values() if self.prior else ()
        traits = [self.held, *(value.reshape(self.k, -1) for own in settings for value in own.values())]
        return np.unique(np.nan_to_num(np.hstack(traits), nan=np.inf), axis=0, return_inverse=True)[1]

    # The prior

    @np.errstate(all="ignore")
    def log_priors(self, parameters: Parameters, lead: tuple[int, ...]) -> Array:
        """Of each component's free values among these parameters; `lead` is (..., K)."""
        total = np.zeros(lead)
        if not self.prior:
            return total
        for name, values in parameters.items():
            if name == "weights" and self.mixing.predictors:
                continue
            terms = self.prior.of(name).log_density(values)
            total += np.where(self.is_free(name), terms.reshape(*lead, -1).sum(-1), 0)
        return total

    def log_prior(self, points: Array) -> Array:
        """Up to a constant; 0 without a prior."""
        return self.log_priors(self.unpack(points), points.shape[:-1]).sum(-1)

    # What needs no numerical derivatives

    @cached_property
    def has_own_m_step(self) -> bool:
        """For all the parameters."""
        return self.uses_own("maximise") and not self._without_formula

    @cached_property
    def has_own_score(self) -> bool:
        return self.uses_own("score") and not self._without_formula

    def uses_own(self, formula: str) -> bool:
        """Whether the family replaces one of its methods, in a way that allows for the prior if there is one."""
        return self.family.has_formula(formula, with_prior=bool(self.prior))

    @cached_property
    def _without_formula(self) -> tuple[str, ...]:
        return self.family.left_to_the_engine(with_prior=bool(self.prior))

    @cached_property
    def numerical(self) -> tuple[Parameter, ...]:
        """The parameters that the engine's ascent works on."""
        left = self._without_formula if self.uses_own("maximise") else ()
        return tuple(parameter for parameter in self.family.parameters if parameter.name in left or not left)

    @property
    def knows_its_scales(self) -> bool:
        """Differences of a numerical score need scales that are measured, not only plausible."""
        return self.has_own_score and all(parameter.knows_its_scales for parameter in self.layout)

    # Covariances

    @cached_property
    def covariance(self) -> Covariance | None:
        """The family's covariance matrix, if it has one among its parameters."""
        return next((parameter for parameter in self.layout if isinstance(parameter, Covariance)), None)

    @property
    def is_curved(self) -> bool:
        return bool(self.covariance and self.covariance.curved)

    @property
    def own_covariance_entries(self) -> int:
        """The free entries of a component's own correlated covariance; 0 where it has none to overfit with."""
        covariance = self.covariance
        return covariance.n_own if covariance and covariance.turns_freely else 0

    @property
    def rows_fitted_exactly(self) -> int:
        """By one component: as many as a line has terms, or a covariance of its own has columns, and otherwise one."""
        if self.own_covariance_entries and self.covariance:
            return self.covariance.shape[0]
        return self.family.dimension if self.family.predictor_columns else 1

    @property
    def tighter(self) -> list["Model"]:
        """The models of tighter structures. There are none under a fixed covariance or priors, which need not suit."""
        spreads = [own.name for own in self.family.parameters if isinstance(own, Covariance | Deviation)]
        if self.fixed.keys() & spreads or self.prior:
            return []
        return [replace(self, family=family) for family in self.family.tighter]
