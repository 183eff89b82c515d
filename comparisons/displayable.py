"""The ways in which every result shows itself."""

from importlib import import_module
from typing import Any, ClassVar


class Displayable:
    """Results are data, and `comparisons.reports` renders them; it is imported only when a result is shown.

    A result of the kind `audit` is rendered by `audit_text` and `audit_record`, and so on.
    """

    kind: ClassVar[str]

    def __repr__(self) -> str:
        return getattr(import_module("comparisons.reports.text"), f"{self.kind}_text")(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, as strict JSON values."""
        return getattr(import_module("comparisons.reports.records"), f"{self.kind}_record")(self)

    def to_html(self, command: str | None = None) -> str:
        """One self-contained page. `command` is shown as what repeats the run."""
        return import_module("comparisons.reports.pages").as_page(self, command)

    def _repr_html_(self) -> str:
        return import_module("comparisons.reports.pages").as_fragment(self)
