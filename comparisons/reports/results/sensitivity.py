"""What `prior_sensitivity` returns."""

from os import PathLike
from pathlib import Path
from typing import Any

from comparisons.exit_status import DONE, INCONCLUSIVE
from comparisons.files.writing import write_csv
from comparisons.reports import records, study_text
from comparisons.reports.results.base import Result
from comparisons.studies import sensitivity


class Sensitivity(Result, sensitivity.Sensitivity):
    """One fit, and its posterior under each prior."""

    _template = "sensitivity.html"

    def __repr__(self) -> str:
        return study_text.sensitivity_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.sensitivity_record(self)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the tidy table."""
        write_csv(Path(path), sensitivity.Shift._fields, self.table)

    @property
    def exit_status(self) -> int:
        return INCONCLUSIVE if any(line.inconclusive for line in self.table) else DONE
