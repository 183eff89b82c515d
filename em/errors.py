"""The one exception that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Data, parameters or options that cannot be used.

    `row` (counted from 0) and `column` say where, when the fault is in one cell or one column.
    """

    def __init__(self, problem: str, row: int | None = None, column: str | None = None) -> None:
        self.problem, self.row, self.column = problem, row, column
        super().__init__(self.located(None if row is None else f"row {row + 1}"))

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.problem, self.row, self.column)

    def located(self, row_name: str | None) -> str:
        """The message, with the row called by the caller's name for it (a line of a file, say)."""
        place = ", ".join(filter(None, [row_name, self.column and f"column {self.column!r}"]))
        return f"{place}: {self.problem}" if place else self.problem


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, suggesting the nearest."""
    names = list(known)
    nearest = get_close_matches(str(name), names, n=1)
    listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listed}."
    return InputError(f"there is no {kind} {name!r}. {hint}")
