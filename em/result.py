"""A fitted mixture, and what can be done with it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.data.fitted import FittedColumns
from em.data.reading import Usage, blank_rows, encode, encode_predictors
from em.data.rows import Data
from em.engine.passes import e_step
from em.errors import InputError
from em.families import Regression
from em.findings import Cause, Finding
from em.inference.odds import OddsRatio, odds_ratios
from em.inference.uncertainty import Uncertainty
from em.model.mixing import CLASS_COEFFICIENTS
from em.model.mixture import Model
from em.model.simulation import simulate_rows, template
from em.model.written import flattened
from em.phrases import option
from em.problem import Problem

_MOST_SHOWN = 60  # a screen's worth


@dataclass(frozen=True)
class Optimum:
    """A distinct maximum of the search. `degenerate` says why it was rejected."""

    log_likelihood: float
    parameters: dict[str, Any]
    hits: int
    degenerate: str | None


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The result of `em.fit`. The methods that take `x` use the fitted rows without it."""

    model: Model
    point: Array
    log_likelihood: float
    """The total over all observations, at `parameters`."""
    history: list[float]
    """The objective at the start and after each iteration."""
    converged: bool
    identifiable: bool
    boundary: Array
    findings: tuple[Finding, ...]
    usage: Usage
    estimate_errors: Callable[[], Uncertainty]
    n_passes: int = 0
    """Passes over the data in the final run, refused proposals included."""
    optima: tuple[Optimum, ...] = ()
    n_starts: int = 1
    path: list[Array] = field(default_factory=list)
    problem: Problem | None = None
    """The data; a loaded fit has none."""

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model.written(self.point.copy())

    @property
    def objective(self) -> float:
        """What EM has climbed: the log-likelihood or, for a MAP, that plus the log prior without its constants."""
        return self.log_likelihood + float(self.model.log_prior(self.point))

    def objective_of(self, optimum: Optimum) -> float:
        return optimum.log_likelihood + float(self.model.log_prior(self.model.pack(flattened(optimum.parameters))))

    @property
    def steps(self) -> list[dict[str, Any]]:
        """The parameters at the start and after each iteration."""
        return [self.model.written(point) for point in self.path]

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.estimate_errors()

    @property
    def standard_errors(self) -> dict[str, Any]:
        return self.uncertainty.observed

    @property
    def n_iterations(self) -> int:
        return len(self.history) - 1

    @property
    def n_parameters(self) -> int:
        return self.model.n_parameters

    @property
    def causes(self) -> list[Cause]:
        return [finding.cause for finding in self.findings]

    @property
    def degenerate(self) -> bool:
        return Cause.DEGENERATE in self.causes

    @property
    def bic(self) -> float:
        """-2 log-likelihood + parameters × log(observations); lower is better."""
        return -2 * self.log_likelihood + self.n_parameters * math.log(self.usage.n_observations)

    @property
    def aic(self) -> float:
        """-2 log-likelihood + 2 parameters; lower is better."""
        return -2 * self.log_likelihood + 2 * self.n_parameters

    @property
    def fitted_problem(self) -> Problem:
        if self.problem is None:
            raise InputError("a loaded fit holds no data; pass the rows, or fit again from its parameters")
        return self.problem

    def _e_step(self, x: Any) -> tuple[Array, Array]:
        """Responsibilities, (K, rows), and each row's log-likelihood, with NaN for a blank row."""
        model = self.model
        rows = self.fitted_problem.given_rows if x is None else encode(x, model.family, None, model.mixing.predictors)
        responsibilities, by_row = e_step(self.model, self.model.unpack(self.point), rows.block())
        blank = blank_rows(self.model.family, rows.values)
        responsibilities[:, blank] = by_row[blank] = np.nan
        return responsibilities, by_row

    def responsibilities(self, x: Any = None) -> Array:
        """Each row's probability of each component, (rows, K). A blank row gets NaN."""
        return self._e_step(x)[0].T

    def assignments(self, x: Any = None) -> Array:
        """Each row's most probable component, counted from 0. A blank row gets -1."""
        responsibilities = self.responsibilities(x)
        return np.where(np.isnan(responsibilities).any(-1), -1, responsibilities.argmax(-1))

    def density(self, x: Any = None, *, log: bool = False) -> Array:
        """The mixture's density or probability at each row, or its logarithm. A blank row gets NaN."""
        _, logs = self._e_step(x)
        return logs if log else np.exp(logs)

    def _given_predictors(self, x: Any, needed: Sequence[str]) -> Data:
        if x is None:
            return self.fitted_problem.given_rows
        return encode_predictors(x, needed, self.model.family, self.model.mixing.predictors)

    @np.errstate(all="ignore")
    def class_shares(self, x: Any = None) -> Array:
        """Each row's weights, from its predictors alone, (rows, K). A row with a blank one gets NaN."""
        if not (predictors := self.model.mixing.predictors):
            raise InputError(f"without {option('class_predictors')}, every row has the same `weights`")
        if x is None:
            return self._shares(self.fitted_problem.given_rows).T
        return self._shares(encode_predictors(x, predictors.names, FittedColumns(), predictors)).T

    def _shares(self, rows: Data) -> Array:
        shares = np.exp(self.model.mixing.log_weights(self.model.unpack(self.point), rows.block()))
        blank = np.zeros(rows.size, bool) if rows.class_terms is None else np.isnan(rows.class_terms).any(0)
        return np.where(blank, np.nan, shares)

    @np.errstate(all="ignore")
    def predict(self, x: Any = None, *, by_component: bool = False) -> Array:
        """A regression's mean response, or chance of success, at each row's predictors: (rows,), or else (rows, K)."""
        family = self.model.family
        if not isinstance(family, Regression):
            raise InputError("only a regression predicts a response; see `class_shares` and `responsibilities`")
        rows = self._given_predictors(x, self.model.predictor_columns)
        means = family.mean(family.linear_predictor(self.model.unpack(self.point), rows.block()))
        return means.T if by_component else (self._shares(rows) * means).sum(0)

    def odds_ratios(self, reference: int = 1) -> list[OddsRatio]:
        """Those of each class predictor, for every component against `reference`. They are numbered from 1."""
        if not (predictors := self.model.mixing.predictors):
            raise InputError(f"odds ratios need {option('class_predictors')}")
        reference = limits.whole_number("the reference component", reference, 1, self.model.k)
        coefficients = self.parameters[CLASS_COEFFICIENTS]
        return odds_ratios(predictors.terms, coefficients, self.uncertainty.differences, reference)

    def simulate(
        self, n: int | None = None, *, x: Any = None, seed: int | np.random.Generator = 0
    ) -> tuple[dict[str, Array], Array]:
        """New complete rows as columns by name, and each row's component.

        They are `n` with the fitted rows' predictors and trials, or one for each row of `x`, which gives its own.
        """
        model, rng = self.model, np.random.default_rng(seed)
        if x is None:
            size = limits.whole_number("n (new rows go in as `x`)", n, 1)
            like = template(model, size, self.problem.sample if self.problem else None, rng)
        elif n is None:
            like = self._given_predictors(x, model.side_columns)
            if (blank := np.isnan(like.all_fields).any(0)).any():
                raise InputError("a predictor is blank, so nothing can be simulated", int(blank.argmax()))
        else:
            raise InputError("give either `n` or `x`")
        rows, components = simulate_rows(model, self.point, replace(like, values=np.nan_to_num(like.values)), rng)
        return model.decode(rows), components

    def __repr__(self) -> str:
        state = "".join(f", {cause}" for cause in self.causes)
        parameters = self.model.unpack(self.point)
        values = "".join(
            f"\n  {q.label} = {self.model.limit_at(self.point, q) or format(q.of(parameters), '.6g')}"
            for q in self.model.quantities[:_MOST_SHOWN]
        )
        model = f"{self.model.title}, K = {self.model.k}{', MAP' if self.model.prior else ''}"
        return f"Fit({model}, log-likelihood {self.log_likelihood:.6f}{state}){values}"
