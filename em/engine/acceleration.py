"""A quasi-Newton method that corrects the EM step.

The EM step f is the gradient g times the inverse complete-data information. L-BFGS can therefore start from that
matrix without forming it: it maps g to f, and a difference of gradients to the difference of EM steps. Only
products of a step with a gradient occur, so the units of the data do not matter.

Moves are straight lines in the parameters' own values, which can reach a maximum on a boundary. Each parameter then
puts the proposal back on its constraint.
"""

from typing import NamedTuple

import numpy as np

from em.arrays import Array
from em.engine.step import Step
from em.kernels.compiled import has_empty_cache, kernel
from em.model.mixture import Model

_MEMORY = 8  # EM's slow directions are few
_PLAIN_STEPS = 3  # far from a maximum, EM's own steps are the better guide
_SHRINK = 0.3  # of a refused proposal's length
_MOST_REFUSALS = 2  # in a row; the memory is then taken to be stale
_GROWTH, _LONGEST = 2.5, 1e6  # of the moves where the objective curves upward, as it does away from a saddle
_NEAREST = 0.1  # a proposal keeps at least this share of the EM step's distance to a boundary
_FURTHEST = 2.0  # times the value of a numerical M-step
_MOVE, _SCORE_FALL, _STEP_FALL = range(3)  # what is remembered of one iteration


class _Place(NamedTuple):
    """Where each run stands, with the points flattened: (runs, entries)."""

    point: Array
    after: Array
    score: Array


class _Memory(NamedTuple):
    """What each run has learnt."""

    direction: Array
    pairs: Array
    """The last iterations, (runs, _MEMORY, 3, entries), in a ring."""
    n_pairs: Array
    iterations: Array
    refusals: Array
    stretch: Array


class Accelerator:
    """For S runs. `live` picks those that are still going."""

    def __init__(self, model: Model, starts: Array, first: Step) -> None:
        n, self._model = len(starts), model
        self._place = _flattened(starts.copy(), first.after.copy(), first.score.copy())
        self._memory = _Memory(
            direction=self._place.after - self._place.point,
            pairs=np.zeros((n, _MEMORY, 3, starts[0].size)),
            n_pairs=np.zeros(n, np.int64),
            iterations=np.zeros(n, np.int64),
            refusals=np.zeros(n, np.int64),
            stretch=np.ones(n),
        )

    def propose(self, live: Array) -> tuple[Array, Array]:
        """The next points to try, and which of them are plain EM steps."""
        model, place, memory = self._model, self._place, self._memory
        length = memory.stretch[live] * _SHRINK ** memory.refusals[live]
        plain = (memory.n_pairs[live] == 0) & (length == 1)
        after = place.after[live].reshape(-1, *model.held.shape)
        if plain.all():
            return after, plain
        proposals = (place.point[live] + length[:, None] * memory.direction[live]).reshape(after.shape)
        at_zero, at_one = model.bounds
        np.maximum(proposals, _NEAREST * after, out=proposals, where=at_zero)
        np.minimum(proposals, 1 - _NEAREST * (1 - after), out=proposals, where=at_one)
        if not model.has_own_m_step:  # which keeps values from where the formula loses its digits; so must a proposal
            np.minimum(proposals, _FURTHEST * after, out=proposals, where=at_zero)
            np.copyto(proposals, after, where=(place.after[live] == place.point[live]).reshape(after.shape))
        return np.where(plain[:, None, None], after, model.normalise(proposals)), plain

    def learn(self, live: Array, taken: Array, proposals: Array, result: Step) -> Array:
        """Take in the outcome of the proposals; return the estimated remaining gain of each run that moved."""
        tried = _flattened(proposals, result.after, result.score)
        return _learn(live, taken, tried, self._place, self._memory)[taken]


def is_first_run() -> bool:
    """Whether no fit has been made since the package was installed, so that the kernels are still to be compiled."""
    return has_empty_cache(_learn)


def _flattened(points: Array, after: Array, score: Array) -> _Place:
    n = len(points)
    return _Place(points.reshape(n, -1), after.reshape(n, -1), score.reshape(n, -1))


@kernel
def _learn(live: Array, taken: Array, tried: _Place, place: _Place, memory: _Memory) -> Array:
    remaining = np.zeros(len(live))
    for i, run in enumerate(live):
        if taken[i]:
            _move_on(run, tried.point[i], tried.after[i], tried.score[i], place, memory)
        else:
            memory.refusals[run] += 1
            if memory.refusals[run] < _MOST_REFUSALS and memory.stretch[run] == 1:
                continue  # the same direction, shorter
            _forget(run, memory)
        _find_direction(run, place, memory)
        if not _dot(memory.direction[run], place.score[run]) > 0:
            _forget(run, memory)
            _find_direction(run, place, memory)
        remaining[i] = abs(_dot(memory.direction[run], place.score[run])) / 2
    return remaining


@kernel
def _move_on(run: int, point: Array, after: Array, score: Array, place: _Place, memory: _Memory) -> None:
    pair = np.empty(memory.pairs.shape[2:])
    for j in range(len(point)):
        pair[_MOVE, j] = point[j] - place.point[run, j]
        pair[_SCORE_FALL, j] = place.score[run, j] - score[j]
        pair[_STEP_FALL, j] = (place.after[run, j] - place.point[run, j]) - (after[j] - point[j])
        place.point[run, j] = point[j]
        place.after[run, j] = after[j]
        place.score[run, j] = score[j]
    memory.iterations[run] += 1
    memory.refusals[run] = 0
    if memory.iterations[run] < _PLAIN_STEPS:
        return
    if _dot(pair[_MOVE], pair[_SCORE_FALL]) > 0:
        memory.stretch[run] = 1.0
        memory.pairs[run, memory.n_pairs[run] % _MEMORY] = pair
        memory.n_pairs[run] += 1
    else:
        memory.stretch[run] = min(_GROWTH * memory.stretch[run], _LONGEST)


@kernel
def _forget(run: int, memory: _Memory) -> None:
    memory.n_pairs[run] = 0
    memory.refusals[run] = 0
    memory.stretch[run] = 1.0


@kernel
def _find_direction(run: int, place: _Place, memory: _Memory) -> None:
    """L-BFGS's two loops. With no pairs, the direction is the EM step."""
    direction, pairs, n_pairs = memory.direction[run], memory.pairs[run], memory.n_pairs[run]
    rest, alphas = place.score[run].copy(), np.zeros(_MEMORY)
    for j in range(len(direction)):
        direction[j] = place.after[run, j] - place.point[run, j]
    oldest = max(0, n_pairs - _MEMORY)
    for n in range(n_pairs - 1, oldest - 1, -1):
        pair = pairs[n % _MEMORY]
        alpha = alphas[n % _MEMORY] = _dot(pair[_MOVE], rest) / _dot(pair[_MOVE], pair[_SCORE_FALL])
        for j in range(len(direction)):
            rest[j] -= alpha * pair[_SCORE_FALL, j]
            direction[j] -= alpha * pair[_STEP_FALL, j]
    for n in range(oldest, n_pairs):
        pair = pairs[n % _MEMORY]
        beta = _dot(pair[_SCORE_FALL], direction) / _dot(pair[_MOVE], pair[_SCORE_FALL])
        for j in range(len(direction)):
            direction[j] += (alphas[n % _MEMORY] - beta) * pair[_MOVE, j]


@kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
