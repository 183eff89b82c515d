"""The ways in which every result shows itself."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, ClassVar, Self


class Result(ABC):
    """Mixed into the dataclass that holds a result's data. Matplotlib is imported only for a page."""

    _template: ClassVar[str]

    @classmethod
    def of(cls, plain: Any) -> Self:
        """From an instance of that dataclass."""
        return cls(**{field.name: getattr(plain, field.name) for field in fields(plain)})

    @abstractmethod
    def __repr__(self) -> str:
        """The terminal report."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON report, as strict JSON values."""

    @property
    @abstractmethod
    def exit_status(self) -> int:
        """That of the command which gives this result."""

    def to_html(self, command: str | None = None) -> str:
        """One self-contained page. `command` is shown as what repeats the run."""
        from comparisons.reports import pages

        return pages.as_page(self._template, self, command)

    def _repr_html_(self) -> str:
        from comparisons.reports import pages

        return pages.as_fragment(self._template, self)
