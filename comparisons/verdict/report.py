"""What a cross-check returns."""

from dataclasses import dataclass
from typing import Any

from comparisons.displayable import Displayable
from comparisons.labels import Account
from comparisons.verdict.agreement import Row
from comparisons.verdict.checks import Check
from comparisons.verdict.estimates import Peak, Posterior
from comparisons.verdict.nested import Simpler
from em.arrays import Array
from em.errors import InputError
from em.result import Finding, Fit


@dataclass(frozen=True)
class Verdict:
    em: str
    """`confirmed`, `close`, `refuted` or `inconclusive`."""
    posterior: str
    """`agrees`, `differs`, `inconclusive` or `skipped`."""
    causes: list[str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Report(Displayable):
    """`str()` gives the terminal report, `to_dict()` the JSON one and `to_html()` the page."""

    kind = "report"
    fit: Fit
    verdict: Verdict
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    gain: float
    """The log-likelihood that PyMC gains from the estimate."""
    better: Fit | None
    """A higher or sounder maximum elsewhere."""
    simpler: list[Simpler]
    """The nested models that have a better BIC than the fit in the table."""
    table: list[Row]
    map: Peak
    posterior: Posterior | None
    priors: dict[str, str]
    truth: Array | None
    """The true parameters as a point, in the fit's labelling."""
    seed: int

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

    @property
    def exit_status(self) -> int:
        return (
            1
            if self.verdict.em == "refuted"
            else 3
            if "inconclusive" in (self.verdict.em, self.verdict.posterior)
            else 0
        )
