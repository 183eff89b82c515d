"""What `select` returns."""

from typing import Any

from comparisons.exit_status import DONE, INCONCLUSIVE
from comparisons.reports import records, selection_text
from comparisons.reports.results.base import Result
from comparisons.selection import criteria


class Selection(Result, criteria.Selection):
    """The candidate models, and each criterion's choice."""

    _template = "selection.html"

    def __repr__(self) -> str:
        return selection_text.selection_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.selection_record(self)

    @property
    def exit_status(self) -> int:
        return DONE if self.choices else INCONCLUSIVE
