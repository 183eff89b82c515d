"""The ways in which free variables follow a renumbering of the components.

Draws are name -> (T, ...), and permutations (T, K).
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from comparisons.labels.permutations import reorder

type Draws = dict[str, np.ndarray]


class Move(Protocol):
    @property
    def names(self) -> tuple[str, ...]:
        """The variables that it changes."""

    @property
    def how(self) -> str:
        """For the report."""

    def components(self, draws: Draws) -> np.ndarray:
        """(T, K, ...): numbers that a renumbering only reorders. NaN for a component that has none."""

    def from_components(self, components: np.ndarray, draws: Draws) -> Draws:
        """The variables for such numbers. Entries that belong to no component stay as in `draws`."""


@np.errstate(all="ignore")
def moved(moves: Iterable[Move], draws: Draws, permutations: np.ndarray) -> Draws:
    for move in moves:
        draws = draws | move.from_components(reorder(move.components(draws), permutations), draws)
    return draws


@dataclass(frozen=True)
class Piece:
    """Some of a variable's entries, by their flat indices."""

    name: str
    entries: tuple[int, ...]


@dataclass(frozen=True)
class Exchange:
    """Components hand each other pieces of equal size: slices along an axis, or whole variables."""

    k: int
    pieces: Mapping[int, Piece]
    how: str

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(piece.name for piece in self.pieces.values()))

    def components(self, draws: Draws) -> np.ndarray:
        own = {k: _flat(draws[piece.name])[:, piece.entries] for k, piece in self.pieces.items()}
        absent = np.full_like(next(iter(own.values())), np.nan)
        return np.stack([own.get(k, absent) for k in range(self.k)], axis=1)

    def from_components(self, components: np.ndarray, draws: Draws) -> Draws:
        new = {name: draws[name].copy() for name in self.names}
        for k, piece in self.pieces.items():
            _flat(new[piece.name])[:, piece.entries] = components[:, k]
        return new


@dataclass(frozen=True)
class _OfWeights:
    """One variable that gives the weights. With no `axis`, all of it stands for one of two components."""

    name: str
    axis: int | None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def _leading(self, draws: Draws) -> np.ndarray:
        values = draws[self.name]
        return values[:, None] if self.axis is None else np.moveaxis(values, 1 + self.axis, 1)

    def _restored(self, leading: np.ndarray) -> Draws:
        return {self.name: leading[:, 0] if self.axis is None else np.moveaxis(leading, 1, 1 + self.axis)}


@dataclass(frozen=True)
class Logits(_OfWeights):
    """K - 1 log-odds against a reference component, or their coefficients."""

    reference: int

    @property
    def how(self) -> str:
        return "as log-odds against one component"

    def components(self, draws: Draws) -> np.ndarray:
        logits = np.insert(self._leading(draws), self.reference, 0, axis=1)
        return logits - logits.mean(axis=1, keepdims=True)

    def from_components(self, components: np.ndarray, draws: Draws) -> Draws:
        return self._restored(np.delete(components - components[:, [self.reference]], self.reference, axis=1))


@dataclass(frozen=True)
class Sticks(_OfWeights):
    """Stick-breaking fractions: K - 1, with the rest of the stick as the last weight, or K, with the rest unused."""

    k: int

    @property
    def how(self) -> str:
        return "as fractions of the weights"

    def components(self, draws: Draws) -> np.ndarray:
        return self._broken(draws)[:, : self.k]

    def from_components(self, components: np.ndarray, draws: Draws) -> Draws:
        pieces = np.concatenate([components, self._broken(draws)[:, self.k :]], axis=1)
        left = np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1]
        return self._restored((pieces / left)[:, :-1])

    def _broken(self, draws: Draws) -> np.ndarray:
        """Each piece, and then the rest."""
        fractions = self._leading(draws)
        left = np.insert(np.cumprod(1 - fractions, axis=1), 0, 1, axis=1)
        return left * np.insert(fractions, fractions.shape[1], 1, axis=1)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)
