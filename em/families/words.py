"""What the families that can read words share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from em.arrays import Array
from em.data import cells
from em.data.cells import Spellings
from em.model.family import Family

_MOST_LISTED = 8


@dataclass(frozen=True)
class WordFamily(Family):
    spellings: Spellings = field(default=None, kw_only=True)
    """Whether words that differ only in letter case, width or a full stop "merge" or stay "distinct"."""
    discrete = True

    @property
    def spellings_of_words(self) -> Spellings:
        return self.spellings

    @property
    def options(self) -> dict[str, Any]:
        """A model states `spellings` only if it was given, so that it equals the same model in an older study."""
        options = super().options
        if self.columns and self.spellings is None:
            del options["spellings"]
        return options

    def notes(self, table: Mapping[str, Array]) -> tuple[str, ...]:
        """The spellings that were merged, and the words of a column that should hold only two."""
        notes = []
        for name in self.columns:
            if table[name].dtype != object:
                continue
            levels = cells.levels(table[name], name, self.spellings)
            if merged := sorted({cell for cell in table[name] if isinstance(cell, str)} - set(levels)):
                notes.append(f"In {name!r}, {_listed(merged)} counted as another spelling of a word.")
            if self.one_column and len(levels) > 2:
                notes.append(f"{name!r} holds {len(levels)} different words: {_listed(levels)}.")
        return tuple(notes)


def _listed(words: Sequence[str]) -> str:
    return ", ".join(map(repr, words[:_MOST_LISTED]))
