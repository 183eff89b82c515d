"""What a cross-check returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pymc as pm

from comparisons.labels import Account
from comparisons.verdict.by_em.nested import Simpler
from comparisons.verdict.checks.check import Check
from comparisons.verdict.posterior.estimates import Mode, Peak, Posterior
from comparisons.verdict.posterior.pointwise import IN_MEMORY, Pointwise
from comparisons.verdict.posterior.table import Row
from comparisons.verdict.twin import pymc_model
from comparisons.verdict.words import EmVerdict, PosteriorVerdict
from em import Array, Cause, Finding, Fit, InputError

NO_DRAWS = "there are no draws: the posterior was skipped"


@dataclass(frozen=True)
class Verdict:
    em: EmVerdict
    posterior: PosteriorVerdict
    causes: list[Cause]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outcome(ABC):
    """A verdict and its evidence, whatever the model."""

    verdict: Verdict
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    gain: float
    """The log-likelihood that PyMC gains from the estimate."""
    table: list[Row]
    other_solution: Peak | None
    """The MAP or the mode that the cause of this name is about."""
    priors: dict[str, str]
    """Of each parameter that is estimated, as text."""
    seed: int

    @cached_property
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree, with pointwise log-likelihoods unless they are too many."""
        return self.trace_within(IN_MEMORY)

    @abstractmethod
    def trace_within(self, most_cells: int) -> Any:
        """The same, for another limit on draws × observations."""

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be built again: a PyMC model does not pickle, and a trace is large."""
        return {name: value for name, value in vars(self).items() if name not in ("pymc_model", "trace")}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Report(Outcome):
    """The cross-check of a fit of one of EM's own families."""

    fit: Fit
    better: Fit | None
    """A higher or sounder maximum elsewhere."""
    simpler: list[Simpler]
    """The nested models that have a better BIC than the fit in the table."""
    map: Mode
    posterior: Posterior | None
    given_prior: Any
    """The user's changes to the default priors."""
    truth: Array | None
    """The true parameters as a point, in the fit's labelling."""

    @property
    def compared_fit(self) -> Fit:
        """The fit whose estimates are in the table."""
        return self.fit

    @property
    def label_switching(self) -> Account | None:
        return self.posterior.label_switching if self.posterior else None

    def trace_within(self, most_cells: int) -> Any:
        if self.posterior is None:
            raise InputError(NO_DRAWS)
        problem = self.fit.fitted_problem
        if problem.usage.design_effect:  # leaving out one weighted row estimates nothing
            return self.posterior.trace
        rows = problem.informative_rows
        pointwise = Pointwise(
            "observed", self.posterior.points, partial(problem.by_row, rows=rows), rows.multiplicities
        )
        return pointwise.added_to(self.posterior.trace, most_cells)

    @cached_property
    def pymc_model(self) -> pm.Model:
        """An ordinary PyMC model of the same mixture, priors and data, built on first use."""
        return pymc_model(self.fit.fitted_problem, self.given_prior)
