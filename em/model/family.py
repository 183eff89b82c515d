"""What a family provides. One loop serves them all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.errors import InputError


@dataclass(frozen=True)
class Parameter:
    """One named parameter of one component.

    A name with a colon, `probs:colour`, is shown to users as `parameters["probs"]["colour"]`.
    """

    name: str
    kind: Literal["real", "positive", "probability", "simplex", "covariance"]
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each axis's name and labels."""
    cells: Mapping[tuple[int, ...], str] | None = None
    """The entries worth reporting, with a `{k}` template for each one's label; by default all."""
    n_free: int = 1
    shared: bool = False
    """Whether all components have the same value."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))


@dataclass(frozen=True)
class Family(ABC):
    """A component distribution, for all K components at once and any batch axes in front of them."""

    name: ClassVar[str]
    one_column: ClassVar[bool] = True
    columns: tuple[str, ...] = field(default=(), kw_only=True)
    """The fitted columns; `bind` sets them."""

    # Reading data

    @property
    def takes_words(self) -> bool:
        return False

    @property
    def side_columns(self) -> tuple[str, ...]:
        """Columns that the density needs but does not model."""
        return ()

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        """This family, knowing its columns and whatever else it must learn from the table."""
        if self.one_column and len(columns) > 1:
            raise InputError(f"the {self.name} family fits one column; choose one of {list(columns)} with --columns")
        return replace(self, columns=columns)

    @abstractmethod
    def encode(self, table: Mapping[str, Array]) -> Array:
        """Checked values, (fields, rows): the fitted columns first, with NaN for a blank."""

    def decode(self, values: Array) -> dict[str, Array]:
        """The columns that `encode` would turn into these values."""
        return dict(zip((*self.columns, *self.side_columns), values, strict=False))

    def observations(self, values: Array) -> Array:
        """Encoded values as the plain numbers that were observed, (rows, fields), with nothing derived."""
        return values[: len(self.columns)].T

    def check(self, data: Data) -> None:  # noqa: B027
        """Refuse data whose cells are all valid, but which cannot be fitted."""

    # Parameters

    @property
    @abstractmethod
    def layout(self) -> tuple[Parameter, ...]:
        """The parameters other than the weights. Components are ordered by the first entry of the first."""

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        """Parameters under other names or in short forms, as `layout` has them; `lead` is (..., K)."""
        return given

    @abstractmethod
    def neutral(self, data: Data) -> Parameters:
        """One valid component on the data's scale, without a component axis."""

    # The EM step

    @abstractmethod
    def log_density(self, parameters: Parameters, block: Block) -> Array:
        """A new contiguous array, (..., K, rows)."""

    @abstractmethod
    def statistics(self, parameters: Parameters, block: Block, shares: Array) -> Parameters:
        """Sums that add up across blocks; `shares` is responsibility × count, (..., K, rows)."""

    @abstractmethod
    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        """The M-step. `statistics["size"]` is each component's share of the rows; `fixed` is NaN where free."""

    @abstractmethod
    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """The log-likelihood's gradient, which by Fisher's identity follows from the same statistics."""

    # Everything else

    @abstractmethod
    def features(self, values: Array) -> Array:
        """Coordinates, (features, rows), in which rows of one component lie close together."""

    @abstractmethod
    def simulate(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        """Values from one component, shaped as `like` and with its side columns."""

    @abstractmethod
    def overall(self, parameters: Parameters) -> dict[str, Array]:
        """Labelled features of the whole mixture, which the data determine even when the components are not."""

    def constant(self, data: Data) -> float:
        """The part of the log-likelihood that no parameter touches, which programs often leave out."""
        return 0.0

    @np.errstate(all="ignore")
    def summaries(self, values: Array) -> dict[str, float]:
        """Statistics of rows that the fit does not match by construction, for predictive checks."""
        found: dict[str, float] = {}
        for name, column in zip(self.columns, self.shown(values), strict=True):
            column = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
            z = (column - column.mean()) / column.std()
            shape = {
                "sd": column.std(),
                "skewness": (z * z * z).mean(),
                "least value": column.min(),
                "greatest value": column.max(),
            }
            found |= {f"{what} of {name}": value for what, value in shape.items()}
        return found

    def shown(self, values: Array) -> Array:
        """The fitted columns on the scale on which rows can be compared, (columns, rows)."""
        return values[: len(self.columns)]

    def cumulative(self, parameters: Parameters, limits: Array, data: Data) -> Array:
        """For a family of counts, the chance that a row like the data's is `shown` at or under each limit.

        The shape is (..., K, limits).
        """
        raise NotImplementedError

    def spread(self, parameters: Parameters) -> Array | None:
        """Each component's covariance, (..., K, D, D), where shrinking one can raise the likelihood without bound."""
        return None

    def left_out_log_density(self, parameters: Parameters, block: Block, part: Array) -> Array:
        """Each row's log-density had it been left out of a component, of whose size it is `part`, (..., K, rows).

        It matters only where a component can have more parameters than rows.
        """
        return self.log_density(parameters, block)

    @property
    def tighter(self) -> tuple[Self, ...]:
        """The widest families that are special cases of this one, with parameters of the same shapes."""
        return ()

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        """Further components, each with its weight, on small groups of rows that a fit does not account for."""
        return []

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        """Why K components must collapse on so few rows, and what would help; None if they need not."""
        return None

    def why_unsuited(self, data: Data) -> str | None:
        """Why this kind of data misleads the family, and what suits it; None if it does not."""
        return None

    def directions(self, parameter: Parameter, component: Parameters) -> Array:
        """Well-scaled moves, (n_free, ...), that span a real or covariance parameter of one component."""
        raise NotImplementedError

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """Why different parameters give this model the same distribution, and what would help; None if they do not."""
        return None

    @property
    def options(self) -> dict[str, Any]:
        """What the constructor takes to make this family again."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    @property
    def title(self) -> str:
        return self.name
