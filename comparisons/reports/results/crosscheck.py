"""What `compare` and `audit` return."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from comparisons.audits import report as audits
from comparisons.exit_status import DONE, INCONCLUSIVE, REFUTED
from comparisons.reports import records, text
from comparisons.reports.results.base import Result
from comparisons.user_models import report as user_models
from comparisons.verdict import report as verdict
from comparisons.verdict.crosscheck import Options
from comparisons.verdict.words import EmVerdict, PosteriorVerdict


class _WithVerdict(Result, verdict.Outcome):
    @classmethod
    def by[T](cls, work: Callable[[T, Options], verdict.Outcome], subject: T, options: Options) -> Self:
        """The result of a cross-check, whose report before sampling is of this class too."""
        if show := options.before_sampling:
            options = replace(options, before_sampling=lambda plain: show(cls.of(plain)))
        return cls.of(work(subject, options))

    @property
    def exit_status(self) -> int:
        if self.verdict.em == EmVerdict.REFUTED:
            return REFUTED
        if self.verdict.em == EmVerdict.INCONCLUSIVE or self.verdict.posterior == PosteriorVerdict.INCONCLUSIVE:
            return INCONCLUSIVE
        return DONE


class Report(_WithVerdict, verdict.Report):
    """A cross-check. `print` gives the terminal report, `to_dict()` the JSON one and `to_html()` the page."""

    _template = "report.html"

    def __repr__(self) -> str:
        return text.report_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.report_record(self)


class AuditReport(Report, audits.AuditReport):
    """The cross-check of a fit made elsewhere, with its repair."""

    _template = "audit.html"

    def __repr__(self) -> str:
        return text.audit_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.audit_record(self)


class ModelAuditReport(_WithVerdict, user_models.ModelReport):
    """The same against a user's own PyMC model."""

    _template = "model_audit.html"

    def __repr__(self) -> str:
        return text.model_audit_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.model_audit_record(self)
