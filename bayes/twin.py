"""What the checks, the search and the sampler need of a mixture on PyMC's side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from bayes.arrays import Array, Named
from bayes.gibbs.sweeps import Gibbs

type Target = Callable[[Array], tuple[float, Array]]
"""A log-density and its gradient. Each one has its own buffer, so a thread needs its own."""
type Goal = Literal["likelihood", "map", "posterior", "modes"]
"""The likelihood alone; its product with the prior of the reported parameters; the density of the vector; or, for a
twin with copies, that density without the Jacobian that differs between them."""
type Soundness = Callable[[Named], bool]
"""Whether parameters are neither a spike nor spurious."""

TOUCHING = 1e-12
"""So near a boundary that no log-likelihood tells the difference, with coordinates that are still finite."""
INSIDE = 0.01
"""Far enough from a boundary for the gradient to act."""


@dataclass(frozen=True)
class Labellings:
    """How a mixture's components can be numbered otherwise. Each array has a number for each component."""

    groups: Array
    """Equal for two whose exchange leaves the posterior as it is."""
    classes: Array
    """Equal for two that can be exchanged at all."""
    reordered: Callable[[Named, Array], Named]
    """The parameters with component `order[c]` in the place of c."""


@dataclass(frozen=True)
class Copies:
    """Where several vectors give the same parameters, as when a covariance's axes are put in another order.

    The density differs between them, but each has the same mass around it.
    """

    relabelled: Callable[[Array, Array], Array]
    """A vector with component `order[c]` in the place of c, and nothing else changed."""
    nearest: Callable[[Array, Array], Array]
    """The copy of a vector that is nearest to a second one; the same object, if that is the vector itself."""


class Summaries(Protocol):
    """How a twin's rows are grouped, and how groups become parameters: the makings of a start."""

    @property
    def has_covariances(self) -> bool:
        """Whether groups can differ in shape, and so hide across the columns or inside each other."""

    @property
    def evaluations(self) -> int:
        """About how many evaluations of the densities a summary costs."""

    @property
    def tighter(self) -> Sequence["Summaries"]:
        """Those of special cases of the model, whose parameters are valid in it."""

    def positions(self) -> Array:
        """Where the rows lie, (rows, any)."""

    def rough(self, responsibilities: Array) -> Named:
        """Parameters for groups, (K, rows), that lean on the prior as on one more row."""

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        """The same with hardly any prior. `near` is the summary of similar groups, if there is one."""

    def widened(self, parameters: Named) -> Named:
        """The same components with more spread, where they have covariances."""


class Twin(Protocol):
    """A mixture with its rows and priors. A *vector* holds its free parameters in unconstrained coordinates."""

    @property
    def k(self) -> int: ...

    @property
    def values(self) -> Array:
        """(rows, fields), with NaN for a blank."""

    @property
    def counts(self) -> Array:
        """(rows,)."""

    @property
    def size(self) -> int:
        """The length of a vector."""

    @property
    def cost(self) -> int:
        """Roughly the arithmetic in one gradient."""

    @property
    def groups(self) -> Array:
        """One number for each component, equal where the priors and fixed values treat two components alike."""

    @property
    def copies(self) -> Copies | None: ...

    @property
    def summaries(self) -> Summaries: ...

    def on_sample(self, size: int, rng: np.random.Generator) -> Self:
        """The same on random rows, with counts that add up to the data's; itself, if its rows cannot be changed."""

    @property
    def share_of_starts(self) -> float:
        """How many of a round's groupings are worth their cost."""

    def other_starts(self, n: int, rng: np.random.Generator, is_sound: Soundness) -> Iterator[list[Array]]:
        """Round by round, up to `n` vectors, for a model whose optima may not all show in groupings of its rows."""

    def coordinates(self, parameters: Named, margin: float = TOUCHING) -> Array:
        """The vector for these parameters, at least `margin` from a boundary."""

    def parameters(self, vectors: Array) -> Named:
        """The parameters for one vector, or for an array of them."""

    def limits(self, around: Array | None = None) -> tuple[Array, Array]:
        """The least and greatest coordinates that an ascent may try, beyond which rounding rules the density.

        They make room for a vector that is given, as far as they can.
        """

    def target(self, goal: Goal) -> Target: ...

    def log_terms(self) -> Callable[[Array], Array]:
        """From a vector to log(weight × density), (K, rows). Like a target, it has its own buffer."""

    def gibbs(self) -> Gibbs | None:
        """A sampler through the allocations, where the priors are conjugate."""

    def log_likelihood(self, parameters: Named) -> float:
        """The total at any parameters, on a boundary too."""
