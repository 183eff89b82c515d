"""The ways in which every result shows itself."""

from importlib import import_module
from typing import Any


class Displayable:
    """Results are data, and `comparisons.reports` renders them; it is imported only when a result is shown."""

    def __repr__(self) -> str:
        return import_module("comparisons.reports.text").as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return import_module("comparisons.reports.records").as_record(self)

    def to_html(self, command: str | None = None) -> str:
        """One self-contained page. `command` is shown as what repeats the run."""
        return import_module("comparisons.reports.pages").as_page(self, command)

    def _repr_html_(self) -> str:
        return import_module("comparisons.reports.pages").as_fragment(self)
