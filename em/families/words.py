"""What the families that can read words share."""

from dataclasses import dataclass, field
from typing import Any

from em.data.cells import Spellings
from em.model.family import Family


@dataclass(frozen=True)
class WordFamily(Family):
    spellings: Spellings = field(default=None, kw_only=True)
    """Whether words that differ only in letter case, width or a full stop "merge" or stay "distinct"."""

    @property
    def options(self) -> dict[str, Any]:
        """A model states `spellings` only if it was given, so that it equals the same model in an older study."""
        options = super().options
        if self.columns and self.spellings is None:
            del options["spellings"]
        return options
