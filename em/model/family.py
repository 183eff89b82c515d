"""What a component emits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from em.arrays import Array, Parameters
from em.data import cells
from em.data.cells import Spellings
from em.data.fitted import FittedColumns
from em.data.rows import Block, Data
from em.errors import InputError
from em.model.covariance import Covariance, log_peak, variances
from em.model.parameters import Parameter
from em.model.priors import Distribution, Prior
from em.model.values import floats, with_component_axis

_DRAWS = 64  # their quartiles give a spread to within a third, and the degeneracy rule compares powers of ten
_OFF_ZERO = 0.5  # a coordinate; at a scale of 0, every distribution gives the whole number 0
_NORMAL_IQR = 1.349  # in sds
_MOST_COUNTS_SUMMED = 2000  # beyond this, evenly spaced counts stand for those between them


@dataclass(frozen=True)
class Family(FittedColumns):
    """A component distribution. A new one gives `parameters`, `log_density` and `simulate`.

    For the cross-check it also needs a `twin`. Every other member has a default that works from those three, and that
    a family may replace with a faster or a better informed one.
    """

    twin: ClassVar[Any] = None
    """The same family written in PyMC, as a `bayes.Family`. `em` never looks at it."""
    has_heavy_tails: ClassVar[bool] = False
    """Whether a component takes in a far row without being stretched by it."""
    without_formula: ClassVar[tuple[str, ...]] = ()
    """The parameters that its own `maximise` and `score` leave to the engine."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "name"):
            cls.name = cls.__name__.lower()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Such as `(em.Real("mu"), em.Positive("sigma"))`. Components are put in the order of the first."""
        raise self._lacks("parameters")

    def log_density(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        """At the values `x`, (rows,), with every constant. Each parameter comes by its name, as (..., K, 1)."""
        raise self._lacks("log_density(x, ...)")

    def simulate(self, rng: np.random.Generator, size: int, *args: Any, **kwargs: Any) -> Array:
        """`size` values from one component. Each parameter comes by its name, as a number."""
        raise self._lacks("simulate(rng, size, ...)")

    def _lacks(self, member: str) -> InputError:
        return InputError(f"the family {type(self).__name__} must define `{member}`")

    # What it is

    @property
    def title(self) -> str:
        return str(self.name)

    @property
    def options(self) -> dict[str, Any]:
        """What the constructor takes to make this family again."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    @property
    def spellings_of_words(self) -> Spellings:
        """How its columns of words are read, and so the predictors beside them."""
        return None

    @cached_property
    def discrete(self) -> bool:
        """Whether the values are counts or levels. The likelihood is then bounded, and no component can collapse."""
        draws = self._draws({p.name: p.from_coordinates(np.full(p.n_free, _OFF_ZERO)) for p in self.parameters})
        return bool((draws == np.floor(draws)).all())

    @property
    def can_be_narrow_anywhere(self) -> bool:
        """One number cannot set both a component's place and its width, and a discrete one is never a spike."""
        return not self.discrete and sum(parameter.n_free for parameter in self.parameters) > 1

    @property
    def n_measured(self) -> int:
        """How many of its columns, which come first, hold measurements rather than counts or levels."""
        return 0 if self.discrete else len(self.columns)

    @property
    def dimension(self) -> int:
        """The fewest rows that give a component some width are one more than this."""
        return self.n_measured

    @property
    def tighter(self) -> tuple[Self, ...]:
        """The widest families that are special cases of this one, with parameters of the same shapes."""
        return ()

    def is_special_case_of(self, other: "Family") -> bool:
        """With parameters of the same shapes."""
        return False

    # Rows

    def encode(self, table: Mapping[str, Array]) -> Array:
        values = super().encode(table)
        if self.discrete:
            cells.refuse(values[0] > np.floor(values[0]), values[0], self.columns[0], "is not a whole number")
        return values

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        """`log_density` of a block of rows, as a new contiguous array, (..., K, rows).

        Where a formula gives no number for valid parameters, the row lies outside the component's support.
        """
        first = self.parameters[0]
        lead = first.flattened(parameters[first.name]).shape[:-1]
        own = {p.name: parameters[p.name].reshape(*lead, 1, *p.shape) for p in self.parameters}
        with np.errstate(all="ignore"):
            found = np.asarray(self.log_density(block.column(0), **own), float)
        if found.shape != (*lead, block.size):
            shapes = f"{found.shape} for {block.size} rows and parameters of the shape {own[first.name].shape}"
            raise InputError(f"the log_density of {self.name} must broadcast, but gives the shape {shapes}")
        found = np.fmax(found, -np.inf, order="C")
        for parameter in self.parameters:
            found[~np.isfinite(parameter.flattened(parameters[parameter.name])).all(-1)] = np.nan
        return found

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        """Encoded rows from one component, as many as `like` has and with its side columns."""
        own = {parameter.name: component[parameter.name][()] for parameter in self.parameters}
        found = np.asarray(self.simulate(rng, like.shape[1], **own), float)
        if found.shape != like.shape[1:]:
            raise InputError(f"{self.name} was asked to simulate {like.shape[1]} values, and gave {found.shape}")
        return found[None]

    def _draws(self, component: Parameters) -> Array:
        """Always from the same random numbers, so that they depend on the parameters alone."""
        return self.simulate_like(component, np.zeros((1, _DRAWS)), np.random.default_rng(0))[0]

    # The M-step and the gradient. Unless a family replaces `maximise` or `score`, the engine finds them numerically.

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """Sums that add up across blocks. The responsibilities, (..., K, rows), are multiplied by the counts."""
        return {}

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        """The M-step. `statistics["size"]` is each component's sum of responsibilities; `fixed` is NaN where free."""
        raise self._lacks("maximise")

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """The log-likelihood's gradient, which by Fisher's identity follows from the same statistics."""
        raise self._lacks("score")

    def has_formula(self, formula: str, *, with_prior: bool) -> bool:
        """Whether it replaces `maximise` or `score`, in a way that allows for a prior if there is one."""
        needed = (formula, "with_prior") if with_prior else (formula,)
        return all(getattr(type(self), name) is not getattr(Family, name) for name in needed)

    def left_to_the_engine(self, *, with_prior: bool) -> tuple[str, ...]:
        return self.without_formula

    # The MAP

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        """The default prior of each parameter of one component, scaled to the data so that units change nothing."""
        return {}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        """Statistics that make `maximise` and `score` the posterior's. Without them the engine works numerically."""
        raise self._lacks("with_prior")

    # Starts

    def neutral(self, data: Data) -> Parameters | None:
        """One valid component on the data's scale, without a component axis; None leaves it to a search."""
        return None

    def features(self, values: Array) -> Array:
        """Coordinates, (features, rows), in which rows of one component lie close together."""
        if (values >= 0).all() and values.any():
            return np.log(values + values[values > 0].min())
        return values

    def overlooked(
        self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator
    ) -> list[Parameters] | None:
        """Further components, each with its weight, on small groups of rows that a fit does not account for.

        None leaves it to a search along the one column.
        """
        return None if self.one_column else []

    # Judging a fit

    def spread(self, parameters: Parameters) -> Array:
        """Each component's covariance, (..., K, D, D), unless the family is discrete.

        The default is the variance of a normal with the same quartiles, which heavy tails leave finite.
        """
        lead = parameters["weights"].shape
        draws = np.full((*lead, _DRAWS), np.nan)
        for place in np.ndindex(lead):
            component = {parameter.name: parameters[parameter.name][place] for parameter in self.parameters}
            if all(np.isfinite(value).all() for value in component.values()):
                draws[place] = self._draws(component)
        lower, upper = np.quantile(draws, [0.25, 0.75], axis=-1)
        return ((upper - lower) / _NORMAL_IQR)[..., None, None] ** 2

    def left_out_log_density(self, parameters: Parameters, block: Block, part: Array) -> Array:
        """Each row's log-density had it been left out of a component, of whose size it is `part`, (..., K, rows).

        It matters only where a component can have more parameters than rows.
        """
        return self.block_log_density(parameters, block)

    def resolved_log_density(self, parameters: Parameters, block: Block, least_sds: Array) -> Array:
        """With no component narrower in any column than the data can show.

        Where there is no variance to raise, a normal's peak caps the density.
        """
        covariance = next((own.name for own in self.parameters if isinstance(own, Covariance)), None)
        if covariance is None:
            return np.minimum(self.block_log_density(parameters, block), log_peak(least_sds))
        lacking = np.maximum(least_sds**2 - variances(parameters[covariance]), 0)
        widened = parameters[covariance] + lacking[..., None] * np.eye(len(least_sds))
        return self.block_log_density(parameters | {covariance: widened}, block)

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        """Why K components must collapse on so few rows, and what would help; None if they need not."""
        return None

    def why_unsuited(self, data: Data) -> str | None:
        """Why this kind of data misleads the family, and what suits it; None if it does not."""
        return None

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """Why different parameters give this model the same distribution, and what would help; None if they do not."""
        return None

    # Describing a fit

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        """Labelled features of the whole mixture, which the data determine even when the components are not."""
        return {}

    def constant(self, data: Data) -> float:
        """The part of the log-likelihood that no parameter touches, which programs often leave out."""
        return 0.0

    @np.errstate(all="ignore")
    def summaries(self, values: Array) -> dict[str, float]:
        """Statistics of rows that the fit does not match by construction, for predictive checks."""
        return column_summaries(self.columns, self.shown(values))

    def cumulative(self, parameters: Parameters, limits: Array, data: Data) -> Array:
        """For counts, the chance, (..., K, limits), that a row like the data's is `shown` at or under each limit.

        The default leaves out what lies below the first limit, which changes no difference between two limits.
        """
        least, greatest = np.floor(limits[0]) + 1, np.floor(limits[-1])
        stride = np.ceil((greatest - least + 1) / _MOST_COUNTS_SUMMED)
        counts = np.arange(least, greatest + 1, stride)
        chances = stride * np.exp(self.block_log_density(parameters, Data(counts[None]).block()))
        return chances @ (counts[:, None] <= limits)

    # Parameters as users write them

    @property
    def other_names(self) -> Mapping[str, tuple[str, ...]]:
        """For a parameter that may be given in other forms, the names of those."""
        return {}

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        """Parameters in other forms or short shapes as `parameters` has them, checked; `lead` is (..., K)."""
        return given

    def held(self, fixed: Parameters, given: Mapping[str, Any]) -> Parameters:
        """The fixed values as they were read from those `given`, with any that they leave nothing to estimate."""
        return fixed

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        """The parameter that one given name stands for, and its values. Wrong numbers are left for others to judge."""
        return name, with_component_axis(floats(name, given), lead)

    def carried_errors(self, name: str, given: Array, errors: Array, lead: tuple[int, ...]) -> tuple[str, Array]:
        """The same for how far the values can be off, if each entry as given is off by `errors`."""
        return self.unchecked(name, errors, lead)


def column_summaries(names: Sequence[str], columns: Array) -> dict[str, float]:
    """The spread, the skew and the ends of each of (columns, rows), without its blanks."""
    found: dict[str, float] = {}
    for name, column in zip(names, columns, strict=True):
        column = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
        z = (column - column.mean()) / column.std()
        found[f"sd of {name}"] = column.std()
        found[f"skewness of {name}"] = (z * z * z).mean()
        found[f"least value of {name}"] = column.min()
        found[f"greatest value of {name}"] = column.max()
    return found
