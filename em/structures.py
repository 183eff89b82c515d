"""The structures of covariances: Σ = volume × orientation × shape × orientationᵀ (Banfield and Raftery 1993).

The command's help lists them, so nothing here imports a numerical library.
"""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple, Self

from em.names import Word


class Part(IntEnum):
    """From the tightest. Each is known by its initial."""

    IDENTITY = auto()
    EQUAL = auto()
    VARYING = auto()


class Parts(NamedTuple):
    volume: Part
    shape: Part
    orientation: Part

    @property
    def letters(self) -> str:
        return "".join(part.name[0] for part in self)

    @property
    def shared(self) -> bool:
        return Part.VARYING not in self

    @property
    def curved(self) -> bool:
        """Whether components share some parts and not others. The sum of two such sets of covariances does not."""
        return Part.EQUAL in self and Part.VARYING in self

    def reduced(self, d: int) -> "Parts":
        """The same for all structures that coincide in D columns."""
        return Parts(self.volume, self.volume, self.volume) if d == 1 else self

    def is_tighter_than(self, other: Self) -> bool:
        return self != other and all(own <= theirs for own, theirs in zip(self, other, strict=True))


class Structure(Word):
    """By scikit-learn's names, and then by mclust's."""

    FULL = auto()
    TIED = auto()
    DIAG = auto()
    SPHERICAL = auto()
    EII = "EII"
    VII = "VII"
    EEI = "EEI"
    VEI = "VEI"
    EVI = "EVI"
    VVI = "VVI"
    EEE = "EEE"
    VEE = "VEE"
    EVE = "EVE"
    VVE = "VVE"
    EEV = "EEV"
    VEV = "VEV"
    EVV = "EVV"
    VVV = "VVV"
    E = "E"
    V = "V"

    @property
    def parts(self) -> Parts:
        by_initial = {part.name[0]: part for part in Part}
        return Parts(*(by_initial[letter] for letter in _SYNONYMS.get(self, self)))

    @classmethod
    def distinct(cls, d: int = 2) -> list["Structure"]:
        """Each that differs from the others in D columns, by its first name."""
        found: dict[Parts, Structure] = {}
        for structure in cls:
            found.setdefault(structure.parts.reduced(d), structure)
        return list(found.values())

    def tighter(self, d: int) -> list["Structure"]:
        """The widest of its special cases, and the widest of those that are not curved."""
        nested = [other for other in self.distinct(d) if other.parts.is_tighter_than(self.parts.reduced(d))]
        flat = [other for other in nested if not other.parts.curved]
        return list(dict.fromkeys([*_widest(flat), *_widest(nested)]))


_SYNONYMS: dict[str, str] = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII", "E": "EEE", "V": "VVV"}


def _widest(structures: Iterable[Structure]) -> list[Structure]:
    listed = list(structures)
    return [own for own in listed if not any(own.parts.is_tighter_than(other.parts) for other in listed)]
