"""What `study` and `load_study` return."""

from os import PathLike
from pathlib import Path
from typing import Any

from comparisons.exit_status import DONE, INCONCLUSIVE
from comparisons.files.writing import write_csv
from comparisons.reports import records, study_text
from comparisons.reports.results.base import Result
from comparisons.studies import result


class Study(Result, result.Study):
    """A simulation study's replicates, and the table that sums them up."""

    _template = "study.html"

    def __repr__(self) -> str:
        return study_text.study_text(self)

    def to_dict(self) -> dict[str, Any]:
        return records.study_record(self)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the tidy table."""
        write_csv(Path(path), result.Line._fields, self.table)

    @property
    def exit_status(self) -> int:
        return INCONCLUSIVE if all(outcome.failure for outcome in self.outcomes.values()) else DONE
