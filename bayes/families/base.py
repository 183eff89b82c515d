"""What a family provides on the PyMC side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pytensor.tensor as pt

from bayes.arrays import Array, Named
from bayes.priors import Prior

type Symbol = Callable[..., Any]
"""`symbol(name, ndim, dtype="float64")` declares an input of the graph, of any size."""


@dataclass(frozen=True)
class Components:
    """A family's part of the graph."""

    log_density: Any
    """(K, rows)."""
    outputs: dict[str, Any]
    """What `Family.parameters` needs of a draw."""
    to_natural: Any = 0.0
    """What turns the log prior of the model's variables into the log prior of the reported parameters."""


@dataclass(frozen=True)
class Family(ABC):
    """A family bound to its data: `values` is (rows, fields) with NaN for a blank, and `counts` is (rows,).

    `options` are the settings that the family's name does not give.
    """

    name: ClassVar[str]
    has_covariances: ClassVar[bool] = False
    """Whether groups can differ in shape, and so hide across the columns or inside each other."""
    least_prior_rows: ClassVar[float] = 0.01
    """How much a summary must lean on the prior, to stay where a gradient can act on it."""
    values: Array
    counts: Array
    options: dict[str, Any]

    @property
    def variant(self) -> Hashable:
        """All that the graph depends on. Sizes are not part of it, so one compiled graph serves every data set."""
        return None

    @property
    def tighter(self) -> list[Self]:
        """The special cases of this family, whose summaries are valid parameters of it."""
        return []

    @staticmethod
    @abstractmethod
    def build(variant: Any, symbol: Symbol) -> Components:
        """Declare the priors in the current PyMC model, and write the log-density."""

    @abstractmethod
    def default_priors(self, k: int) -> dict[str, Prior]: ...

    @abstractmethod
    def rows(self, values: Array) -> Named:
        """The graph's inputs that hold these rows."""

    @abstractmethod
    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        """The graph's other inputs. `fixed` has every parameter, with NaN where it is free."""

    @abstractmethod
    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        """The unconstrained value of each PyMC variable, at least `margin` from a boundary. NaN stays NaN."""

    def parameters(self, outputs: Named) -> Named:
        """The reported parameters from the graph's outputs, which may lead with draw axes."""
        return outputs

    @abstractmethod
    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        """Rough parameters for groups that hold `shares`, (K, rows), of the counts, and `prior_rows` priors."""

    @abstractmethod
    def positions(self) -> Array:
        """Where the rows lie, (rows, any), for choosing starting groups."""

    def mean_of(self, column: Array) -> float:
        seen = np.isfinite(column)
        return float(np.average(column[seen], weights=self.counts[seen]))


def simplex_coordinates(proportions: Array, margin: float) -> Array:
    """The inverse of PyMC's simplex transform."""
    logs = np.log(np.maximum(proportions, margin))
    return (logs - logs.mean(-1, keepdims=True))[..., :-1]


def or_held(variable: Any, held: Any) -> Any:
    """The variable, except where a value is held. A held value may lie on a boundary, which no coordinate reaches."""
    return pt.where(pt.isnan(held), variable, held)
