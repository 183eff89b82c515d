"""What all regressions share. A row's fields are its response's, its offset, and then its predictors'."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from em.arrays import Array, Parameters
from em.data import cells
from em.data.cells import Spellings
from em.data.columns import find
from em.data.predictors import Predictors
from em.data.rows import Block, Data
from em.errors import InputError
from em.model.coefficients import Coefficients
from em.model.family import Family
from em.model.parameters import Parameter
from em.model.priors import CentredNormal, Prior
from em.model.values import with_component_axis
from em.phrases import option, some_of

_WIDEST_OFFSETS = 50  # no two exposures or odds differ by 21 orders of magnitude
_PRIOR_SD = 2.5  # in units of the linear predictor, at the terms' mean and for one sd of a term


@dataclass(frozen=True)
class Regression(Family):
    """`response` is the family that it has without predictors. Parameter: `coefficients` (K, terms).

    The linear predictor is offset + intercept + Σ slope × term.
    """

    response: Family
    predictors: Predictors
    offset: str | None = None

    kind: ClassVar[str]
    unit: ClassVar[str | None] = None

    @abstractmethod
    def mean(self, linear_predictor: Array) -> Array:
        """Of the response as it is `shown`."""

    @abstractmethod
    def linked(self, values: Array) -> Array:
        """Each row's response, roughly on the scale of the linear predictor."""

    @abstractmethod
    def draw(self, component: Parameters, mean: Array, like: Array, rng: np.random.Generator) -> Array:
        """The response's fields."""

    # What it is

    @property
    def title(self) -> str:
        on = f" on {some_of(self.predictors.names)}" if self.predictors.names else ""
        return f"{self.kind} regression{on}" + (f", offset {self.offset}" if self.offset else "")

    @property
    def options(self) -> dict[str, Any]:
        return self.response.options

    @cached_property
    def coefficients(self) -> Coefficients:
        terms = self.predictors.terms
        labels: dict[tuple[int, ...], str] = {(j,): f"slope[{{k}}] {term}" for j, term in enumerate(terms)}
        labels[0,] = "intercept[{k}]"
        return Coefficients("coefficients", {"term": terms}, labels, predictors=self.predictors, unit=self.unit)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (self.coefficients,)

    @property
    def dimension(self) -> int:
        return self.coefficients.size

    # Rows

    @property
    def takes_words(self) -> bool:
        return self.response.takes_words

    @property
    def spellings_of_words(self) -> Spellings:
        return self.response.spellings_of_words

    @property
    def predictor_columns(self) -> tuple[str, ...]:
        return self.predictors.names if self.offset is None else (*self.predictors.names, self.offset)

    @property
    def side_columns(self) -> tuple[str, ...]:
        return (*self.response.side_columns, *self.predictor_columns)

    @property
    def is_bound(self) -> bool:
        return bool(self.columns) and len(self.predictors.levels) == len(self.predictors.names)

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        if len(columns) > 1:
            raise InputError(f"a regression has one response; choose one of {list(columns)} with {option('columns')}")
        predictors = Predictors(tuple(find(table, name) for name in self.predictors.names))
        return replace(
            self,
            columns=columns,
            response=self.response.bind(table, columns),
            predictors=predictors.bind(table, self.spellings_of_words),
            offset=None if self.offset is None else find(table, self.offset),
        )

    def encode(self, table: Mapping[str, Array]) -> Array:
        return self._with_predictors(self.response.encode(table), table)

    def like(self, table: Mapping[str, Array], n_rows: int) -> Array:
        return self._with_predictors(self.response.like(table, n_rows), table)

    def _with_predictors(self, response: Array, table: Mapping[str, Array]) -> Array:
        n_rows = response.shape[1]
        offsets = np.zeros(n_rows) if self.offset is None else cells.numbers(table[self.offset], self.offset)
        return np.vstack([response, offsets, self.predictors.encode(table, n_rows)])

    def check(self, data: Data) -> None:
        if (span := np.ptp(self.offsets(data.values))) > _WIDEST_OFFSETS:
            problem = f"the offset is on the log scale, and these values differ by {span:.3g}; give their logarithms"
            raise InputError(problem, column=self.offset)

    def _offset_field(self, values: Array) -> int:
        return len(values) - 2 * self.predictors.size - 1

    def responses(self, values: Array) -> Array:
        return values[: self._offset_field(values)]

    def offsets(self, values: Array) -> Array:
        return values[self._offset_field(values)]

    def terms(self, values: Array) -> Array:
        return values[self._offset_field(values) + 1 : len(values) - self.predictors.size]

    def whitened(self, values: Array) -> Array:
        return values[len(values) - self.predictors.size :]

    def decode(self, values: Array) -> dict[str, Array]:
        offset = {} if self.offset is None else {self.offset: self.offsets(values)}
        return self.response.decode(self.responses(values)) | offset | self.predictors.decode(self.terms(values))

    def observations(self, values: Array) -> Array:
        response = self.response.observations(self.responses(values))
        return np.column_stack([response, self.offsets(values), self.terms(values).T])

    def shown(self, values: Array) -> Array:
        return self.response.shown(self.responses(values))

    def cancelled(self, values: Array) -> Array:
        return self.response.cancelled(self.responses(values))

    def notes(self, table: Mapping[str, Array]) -> tuple[str, ...]:
        return self.response.notes(table)

    def constant(self, data: Data) -> float:
        return self.response.constant(Data(self.responses(data.values), data.counts))

    # The model

    def linear_predictor(self, parameters: Parameters, block: Block) -> Array:
        """(..., K, rows)."""
        found = self.coefficients.linear_predictor(parameters["coefficients"], self.whitened(block.values), block.rows)
        if self.offset is not None:
            found += self.offsets(block.values)[block.rows]
        return found

    def newton_sums(self, block: Block, slopes: Array, curvatures: Array) -> Parameters:
        """From the first derivatives of Q by each row's linear predictor, and the negative second ones."""
        coefficients, whitened, first = self.coefficients, self.whitened(block.values), block.rows.start
        return {
            coefficients.gradient: coefficients.sums(slopes, whitened, first),
            coefficients.information: coefficients.products(curvatures, whitened, first),
        }

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        """The engine moves the coefficients."""
        return {}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        return {}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        return statistics

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        mean = self.mean(self.linear_predictor(component, Data(np.ascontiguousarray(like)).block()))
        return np.vstack([self.draw(component, mean, self.responses(like), rng), like[self._offset_field(like) :]])

    def prior_around(self, level: float, unit: float = 1.0) -> CentredNormal:
        sds = _PRIOR_SD * unit * self.predictors.reciprocal_sds
        return CentredNormal(self.flat_at(level), sds, centre=self.predictors.centre)

    def flat_at(self, level: float) -> Array:
        """Coefficients without slopes."""
        return np.array([level, *np.zeros(self.predictors.size)])

    # Starts

    def least_squares(self, values: Array, counts: Array) -> tuple[Array, Array]:
        """The coefficients of one line through the `linked` responses, and their residuals."""
        z, linked = np.vstack([np.ones(len(counts)), self.whitened(values)]), self.linked(values) - self.offsets(values)
        centre, roots = np.average(linked, weights=counts), np.sqrt(counts)
        coordinates = np.linalg.lstsq((z * roots).T, (linked - centre) * roots)[0]
        return self.coefficients.from_coordinates(coordinates + self.flat_at(centre)), linked - centre - coordinates @ z

    def features(self, values: Array) -> Array:
        """The residuals part parallel lines, and their products with the terms part lines that cross."""
        _, residuals = self.least_squares(values, np.ones(values.shape[1]))
        return np.vstack([residuals, residuals * self.whitened(values)])

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        return []

    # Parameters as users write them

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        if "coefficients" not in given:
            return given
        _, values = self.unchecked("coefficients", given["coefficients"], lead)
        if values.shape != (*lead, self.coefficients.size):
            terms = some_of(list(map(repr, self.predictors.terms)), most=12)
            raise InputError(
                f"'coefficients' has the shape {values.shape}; {lead[-1]} components need a row each, for {terms}"
            )
        return given | {"coefficients": values}

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        """Intercepts alone may be flat."""
        _, values = super().unchecked(name, given, lead)
        if name == "coefficients" and values.shape == lead and not self.predictors.names:
            return name, values[..., None]
        return name, with_component_axis(values, lead)
