"""A family on its rows, with priors and fixed values: what the model, the compiled graph and the starts ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.priors import Prior


@dataclass(frozen=True)
class Components:
    """A family's part of the compiled graph."""

    log_density: Tensor
    """(K, rows)."""
    outputs: dict[str, Tensor]
    """What `BoundFamily.parameters` needs of a draw."""
    to_reported: Tensor = 0.0
    """What turns the log prior of the model's variables into the log prior of the reported parameters."""
    of_chart: Tensor = 0.0
    """The part of the log prior that differs between the copies of a vector."""


@dataclass(frozen=True)
class Observed:
    """Rows that make one observed variable."""

    rows: Array
    """Their places among the family's rows."""
    x: Array
    known: Named = field(default_factory=dict)
    """What else the component takes of each row, such as its trials."""
    name: str = "observed"


@dataclass(frozen=True)
class Frame:
    """PyMC's unconstrained value of a variable is centre + unit × coordinate, so that coordinates are of order 1."""

    centre: Array
    unit: Array


@dataclass(frozen=True)
class BoundFamily[F: Family](ABC):
    """`values` is (rows, fields) with NaN for a blank, and `counts` is (rows,).

    The compiled graph follows from the family's priors and component, unless a subclass writes a faster one.
    """

    has_covariances: ClassVar[bool] = False
    evaluations: ClassVar[int] = 1
    check_bounds: ClassVar[bool] = False
    """Whether the priors might allow parameters that the component does not."""
    least_prior_rows: ClassVar[float] = 0.01
    """How much a summary must lean on the prior, to stay where a gradient can act on it."""
    family: F
    values: Array
    counts: Array
    k: int
    priors: dict[str, Prior] = field(default_factory=dict)
    """They are set once `default_priors` has seen the rows."""
    fixed: Named = field(default_factory=dict)
    """Some of the parameters, with NaN for each free component."""
    leans_on_prior: bool = False
    """Whether its summaries are starts for a MAP."""

    def on_rows(self, values: Array, counts: Array) -> Self:
        return replace(self, values=values, counts=counts)

    # The statement

    def default_priors(self) -> dict[str, Prior]:
        return self.family.priors(self.values)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of each reported parameter of one component."""
        return {
            name: np.broadcast_shapes(*(value.shape[1:] for value in prior.settings.values()))
            for name, prior in self.priors.items()
        }

    def prior_of(self, name: str) -> Prior:
        """The prior that declares one reported parameter."""
        return self.priors[name]

    @cached_property
    def held(self) -> Named:
        """Every parameter's fixed values, with NaN where it is free."""
        return {name: self.fixed.get(name, np.full((self.k, *shape), np.nan)) for name, shape in self.shapes.items()}

    @abstractmethod
    def observed(self, values: Array) -> list[Observed]:
        """These rows as the component distribution takes them."""

    # The compiled graph

    @property
    def key(self) -> Hashable:
        """All that the graphs depend on. Sizes are not part of it, so one compiled graph serves every data set."""
        return type(self)

    @property
    def frames(self) -> dict[str, Frame]:
        return {}

    @property
    def reliable(self) -> tuple[Named, Named] | None:
        """How far below 0 and above 0 each coordinate can go before the density loses its digits, if it does."""
        return None

    def declare(self, symbol: Symbol) -> dict[str, Tensor]:
        """Declare the priors in the current PyMC model, and return the parameters."""
        parameters = {}
        for name, shape in self.shapes.items():
            held = symbol(f"{name}:held", 1 + len(shape))
            prior = self.priors[name].symbolic(name, symbol)
            variable = prior.variable(name, shape=None if prior.settings else tuple(held.shape))
            parameters[name] = or_held(variable, held)
        return parameters

    def build(self, symbol: Symbol) -> Components:
        """Declare the priors in the current PyMC model, and write the log-density."""
        parameters = self.declare(symbol)
        known = {name: symbol(name, own.ndim, own.dtype.name) for name, own in self.rows(self.values[:1]).items()}
        x = known.pop("observed")
        return Components(self.log_density(parameters, x, known), parameters)

    def log_density(self, parameters: dict[str, Tensor], x: Tensor, known: dict[str, Tensor]) -> Tensor:
        """(K, rows)."""
        component = self.family.component(**{name: own[:, None] for name, own in parameters.items()}, **known)
        return pm.logp(component, x)

    def rows(self, values: Array) -> Named:
        """The graph's inputs that hold these rows."""
        (observed,) = self.observed(values)
        return {"observed": observed.x} | observed.known

    def inputs(self, held: Named) -> Named:
        """The graph's inputs that hold the priors and the fixed values."""
        inputs: Named = {}
        for name in self.shapes:
            inputs |= self.priors[name].inputs(name) | {f"{name}:held": held[name]}
        return inputs

    @abstractmethod
    def coordinates(self, parameters: Named, margin: float) -> Named:
        """The coordinates of each PyMC variable, at least `margin` from a boundary."""

    def held_coordinates(self, held: Named) -> Named:
        """NaN where a variable is free. Elsewhere any number will do, since the graph takes the held value itself."""
        return {name: np.where(np.isnan(held[name]), np.nan, 0.0) for name in self.shapes}

    def parameters(self, outputs: Named) -> Named:
        """The reported parameters from the graph's outputs, which may lead with draw axes."""
        return outputs

    def conjugate(self, places: Named, free: Array) -> Conjugate | None:
        """Its part of a Gibbs sampler, if it has one. `places` are those of each PyMC variable in a state."""
        return None

    @property
    def charted(self) -> tuple[str, ...]:
        """The variables, if any, of which several values give the same parameters. Each is by component, or shared."""
        return ()

    def nearest_copy(self, variables: Named, reference: Named) -> Named:
        """The values of those that are nearest to `reference`; none if they are the present ones."""
        return {}

    # The starts: see `twin.Summaries`

    @abstractmethod
    def positions(self) -> Array: ...

    @abstractmethod
    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        """Parameters for groups that hold these counts, (K, rows), and the prior as `prior_rows` more rows."""

    def rough(self, responsibilities: Array) -> Named:
        return self._with_weights(responsibilities, 1.0, None)

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        return self._with_weights(responsibilities, 1.0 if self.leans_on_prior else self.least_prior_rows, near)

    def _with_weights(self, responsibilities: Array, prior_rows: float, near: Named | None) -> Named:
        counts = responsibilities * self.counts
        sizes = counts.sum(1) + prior_rows
        return {"weights": sizes / sizes.sum()} | self.summarise(counts, prior_rows, near)

    @property
    def tighter(self) -> Sequence["BoundFamily"]:
        return ()

    def widened(self, parameters: Named) -> Named:
        return parameters


def without_lone_axis(values: Array) -> Array:
    """(rows,) for one column, and (rows, columns) for several."""
    return values[:, 0] if values.shape[1] == 1 else values


def all_rows(x: Array, **known: Array) -> list[Observed]:
    return [Observed(np.arange(len(x)), x, known)]


def simplex_coordinates(proportions: Array, margin: float) -> Array:
    """The inverse of PyMC's simplex transform."""
    logs = np.log(np.maximum(proportions, margin))
    return (logs - logs.mean(-1, keepdims=True))[..., :-1]


def or_held(variable: Tensor, held: Any) -> Tensor:
    """The variable, except where a value is held. A held value may lie on a boundary, which no coordinate reaches."""
    return pt.where(pt.isnan(held), variable, held)
