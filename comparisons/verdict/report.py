"""What a cross-check returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pymc as pm

from comparisons.labels import Account
from comparisons.verdict.by_em.nested import Simpler
from comparisons.verdict.checks.check import Check
from comparisons.verdict.posterior.estimates import Mode, Posterior
from comparisons.verdict.posterior.table import Row
from comparisons.verdict.twin import pymc_model
from comparisons.verdict.words import EmVerdict, PosteriorVerdict
from em import Array, Cause, Finding, Fit, InputError


@dataclass(frozen=True)
class Verdict:
    em: EmVerdict
    posterior: PosteriorVerdict
    causes: list[Cause]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outcome:
    """A verdict and its evidence, whatever the model."""

    verdict: Verdict
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    gain: float
    """The log-likelihood that PyMC gains from the estimate."""
    table: list[Row]
    priors: dict[str, str]
    """Of each parameter that is estimated, as text."""
    seed: int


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

    @property
    def trace(self) -> Any:
        """The relabelled draws as an ArviZ DataTree."""
        if self.posterior is None:
            raise InputError("there are no draws: the posterior was skipped")
        return self.posterior.trace

    @cached_property
    def pymc_model(self) -> pm.Model:
        """An ordinary PyMC model of the same mixture, priors and data, built on first use."""
        return pymc_model(self.fit.fitted_problem, self.given_prior)

    def __getstate__(self) -> dict[str, Any]:
        """A PyMC model does not pickle, and can be built again."""
        return {name: value for name, value in vars(self).items() if name != "pymc_model"}
