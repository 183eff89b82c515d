"""Guesses at what belongs to each component, from what changes when an entry is nudged. None is trusted unproved."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, permutations
from typing import Self

import numpy as np

from bayes import UserModel, Variable
from comparisons.labels.modelled.moves import Draws, Exchange, Logits, Move, Piece, Sticks, moved

_NUDGE = 1e-3  # relative; far above rounding, and too small to leave a parameter's range
_ROUNDING = 1e-11  # of a log-density; what is smaller was not caused by the nudge
_MOST_PAIRINGS = 720  # every order of six variables of one component


@dataclass(frozen=True)
class Influence:
    """`on_density` is (entries, K) for each variable: which components' densities each entry changes."""

    on_density: dict[str, np.ndarray]
    on_weights: set[str]

    @classmethod
    def of(cls, model: UserModel, values: Draws) -> Self:
        log_weights, log_density = model.log_factors(values)
        on_density = {name: np.zeros((value.size, len(log_density)), bool) for name, value in values.items()}
        on_weights = set()
        for name, value in values.items():
            for entry in range(value.size):
                nudged = value.copy()
                nudged.flat[entry] *= 1 - _NUDGE
                new_weights, new_density = model.log_factors(values | {name: nudged})
                if np.isnan(new_density).all():  # the nudge made a matrix singular
                    continue
                on_density[name][entry] = _differ(new_density, log_density).any(axis=1)
                if _differ(new_weights, log_weights).any():
                    on_weights.add(name)
        return cls(on_density, on_weights)


def of_densities(model: UserModel, influence: Influence, values: Draws, k: int) -> list[Move]:
    """The moves of the entries that act on one component's density alone."""
    moves: list[Move] = []
    loose: dict[int, list[Piece]] = defaultdict(list)
    for name, acts in influence.on_density.items():
        pieces, how = _pieces(model.variables[name], acts)
        if len(pieces) > 1 and len({len(piece.entries) for piece in pieces.values()}) == 1:
            moves.append(Exchange(k, pieces, how))
        else:
            for component, piece in pieces.items():
                loose[component].append(piece)
    return moves + _paired(model, loose, moves, values, k)


def of_the_rest(
    variables: Mapping[str, Variable], influence: Influence, settled: Sequence[Move], k: int
) -> list[list[list[Move]]]:
    """For each other variable, or numbered set of them, the lists of moves to choose from. Keeping it comes first."""
    taken = {name for move in settled for name in move.names}
    alike: dict[tuple[str, tuple[int, ...]], list[Variable]] = defaultdict(list)
    for name, variable in variables.items():
        if name not in taken:
            alike[re.sub(r"\d+", "#", name), variable.shape].append(variable)
    choices = []
    for members in alike.values():
        each = [list(_alone(member, member.name in influence.on_weights, k)) for member in members]
        together: list[list[Move]] = [list(moves) for moves in zip(*each, strict=False)]
        if len(members) == k > 1:
            together.append([_among(dict(enumerate(map(_whole, members))), k)])
        choices.append([[], *together])
        if len(members) > 1:
            choices += [[[], *([move] for move in own)] for own in each]
    return choices


def _alone(variable: Variable, acts_on_weights: bool, k: int) -> Iterator[Move]:
    for axis, length in enumerate(variable.shape):
        if length == k:
            yield Exchange(k, dict(enumerate(_slices(variable, axis))), _along(variable, axis))
    if not acts_on_weights:
        return
    short: list[int | None] = [None] if k == 2 else [axis for axis, n in enumerate(variable.shape) if n == k - 1]
    for own in short:
        yield Logits(variable.name, own, 0)
        if k > 2:
            yield Logits(variable.name, own, k - 1)
    # Only in its log-odds does a new order of breaking keep volumes, as the proof by equal densities assumes.
    if variable.transformed.endswith(("_logodds__", "_interval__")):
        full = [axis for axis, length in enumerate(variable.shape) if length == k]
        yield from (Sticks(variable.name, own, k) for own in [*short, *full])


def _pieces(variable: Variable, acts: np.ndarray) -> tuple[dict[int, Piece], str]:
    """Each component's own entries. Whole slices are preferred, since an entry may happen to act on no row."""
    owners = np.flatnonzero(acts.any(axis=0)).tolist()
    if len(owners) == 1:
        return dict.fromkeys(owners, _whole(variable)), ""
    for axis in range(len(variable.shape)):
        slices = _slices(variable, axis)
        reach = np.array([acts[list(piece.entries)].any(axis=0) for piece in slices])
        if reach.sum(axis=0).max() == reach.sum(axis=1).max() == 1:
            return {k: slices[reach[:, k].argmax()] for k in owners}, _along(variable, axis)
    own = acts & (acts.sum(axis=1, keepdims=True) == 1)
    entries = {k: tuple(np.flatnonzero(own[:, k]).tolist()) for k in owners}
    return {k: Piece(variable.name, found) for k, found in entries.items() if found}, "entry by entry"


def _paired(
    model: UserModel, loose: Mapping[int, list[Piece]], settled: list[Move], values: Draws, k: int
) -> list[Move]:
    """Variables that belong to one component each, matched with those that play their part in the others."""
    kinds: list[dict[int, Sequence[Piece]]] = []
    for component, pieces in sorted(loose.items()):
        for kind in kinds:
            first = min(kind)
            orders = islice(_orders(pieces, kind[first]), _MOST_PAIRINGS)
            trials = ({first: kind[first], component: order} for order in orders)
            if found := next((trial for trial in trials if _swaps_densities(model, trial, settled, values, k)), None):
                kind.update(found)
                break
        else:
            kinds.append({component: pieces})
    return [move for kind in kinds for move in _exchanges(kind, k)]


def _orders(pieces: Sequence[Piece], like: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    sizes = [len(piece.entries) for piece in like]
    if sorted(sizes) == sorted(len(piece.entries) for piece in pieces):
        orders = islice(permutations(pieces), _MOST_PAIRINGS**2)
        yield from (order for order in orders if [len(piece.entries) for piece in order] == sizes)


def _swaps_densities(
    model: UserModel, pair: Mapping[int, Sequence[Piece]], settled: list[Move], values: Draws, k: int
) -> bool:
    order = transposition(k, *pair)
    _, after = model.log_factors(reordered([*settled, *_exchanges(pair, k)], values, order))
    _, before = model.log_factors(values)
    return not _differ(after, before[order]).any()


def transposition(k: int, first: int, second: int) -> np.ndarray:
    order = np.arange(k)
    order[[first, second]] = second, first
    return order


def reordered(moves: Sequence[Move], values: Draws, order: np.ndarray) -> Draws:
    """`moved`, for one draw."""
    draws = moved(moves, {name: value[None] for name, value in values.items()}, order[None])
    return {name: own[0, ...] for name, own in draws.items()}


def _exchanges(kind: Mapping[int, Sequence[Piece]], k: int) -> list[Move]:
    return [_among(dict(zip(kind, pieces, strict=True)), k) for pieces in zip(*kind.values(), strict=True)]


def _among(pieces: Mapping[int, Piece], k: int) -> Exchange:
    return Exchange(k, pieces, f"among {', '.join(piece.name for piece in pieces.values())}")


def _whole(variable: Variable) -> Piece:
    return Piece(variable.name, tuple(range(math.prod(variable.shape))))


def _slices(variable: Variable, axis: int) -> list[Piece]:
    indices = np.arange(math.prod(variable.shape)).reshape(variable.shape)
    return [Piece(variable.name, tuple(own.ravel().tolist())) for own in np.moveaxis(indices, axis, 0)]


def _along(variable: Variable, axis: int) -> str:
    return f"along {variable.dims[axis]}"


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ~np.isclose(first, second, rtol=_ROUNDING, atol=_ROUNDING)
