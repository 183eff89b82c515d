"""A quasi-Newton method that corrects the EM step.

The EM step f is the gradient g times the inverse complete-data information. L-BFGS can therefore start from that
matrix without forming it: it maps g to f, and a difference of gradients to the difference of EM steps. Only
products of a step with a gradient occur, so the units of the data do not matter.
"""

import numpy as np

from em.arrays import Array
from em.engine.step import Step
from em.kernels.compiled import kernel
from em.model.mixture import Model

_MEMORY = 8
_PLAIN_STEPS = 3  # far from a maximum, EM's own steps are the better guide
_SHRINK = 0.3
_MOST_REFUSALS = 2
_NEAREST = 0.1  # a proposal keeps at least this share of the EM step's distance to a boundary


class Accelerator:
    """The memory of S runs. `live` picks the runs that are still going."""

    def __init__(self, model: Model, starts: Array, first: Step) -> None:
        n, width = len(starts), starts[0].size
        self.model, self.shape = model, starts.shape[1:]
        self.point, self.after, self.score = (a.reshape(n, width).copy() for a in (starts, first.after, first.score))
        self.direction = self.after - self.point
        self.pairs = np.zeros((n, _MEMORY, 3, width))
        self.n_pairs, self.age, self.refusals = np.zeros((3, n), np.int64)
        self.stretch = np.ones(n)

    def propose(self, live: Array) -> tuple[Array, Array]:
        """The next points to try, and which of them are plain EM steps."""
        length = self.stretch[live] * _SHRINK ** self.refusals[live]
        plain = (self.n_pairs[live] == 0) & (length == 1)
        after = self.after[live].reshape(-1, *self.shape)
        if plain.all():
            return after, plain
        trial = (self.point[live] + length[:, None] * self.direction[live]).reshape(after.shape)
        at_zero, at_one = self.model.bounds
        np.maximum(trial, _NEAREST * after, out=trial, where=at_zero)
        np.minimum(trial, 1 - _NEAREST * (1 - after), out=trial, where=at_one)
        return np.where(plain[:, None, None], after, self.model.normalise(trial)), plain

    def learn(self, live: Array, taken: Array, trial: Array, result: Step) -> Array:
        """Take in the outcome of the proposals; return the estimated remaining gain of each run that moved."""
        news = (a.reshape(len(live), -1) for a in (trial, result.after, result.score))
        state = self.point, self.after, self.score, self.direction, self.pairs
        return _learn(live, taken, *news, *state, self.n_pairs, self.age, self.refusals, self.stretch)[taken]


@kernel
def _learn(
    live: Array, taken: Array, new_point: Array, new_after: Array, new_score: Array,
    point: Array, after: Array, score: Array, direction: Array, pairs: Array,
    n_pairs: Array, age: Array, refusals: Array, stretch: Array,
) -> Array:  # fmt: skip
    remaining = np.zeros(len(live))
    for i, s in enumerate(live):
        if taken[i]:
            age[s], refusals[s] = age[s] + 1, 0
            pair = np.empty(pairs.shape[2:])
            for j in range(point.shape[1]):
                pair[0, j], pair[1, j] = new_point[i, j] - point[s, j], score[s, j] - new_score[i, j]
                pair[2, j] = (after[s, j] - point[s, j]) - (new_after[i, j] - new_point[i, j])
                point[s, j], after[s, j], score[s, j] = new_point[i, j], new_after[i, j], new_score[i, j]
            if age[s] >= _PLAIN_STEPS:
                concave = _dot(pair[0], pair[1]) > 0
                stretch[s] = 1.0 if concave else min(2.5 * stretch[s], 1e6)
                if concave:
                    pairs[s, n_pairs[s] % _MEMORY] = pair
                    n_pairs[s] += 1
        else:
            refusals[s] += 1
            if refusals[s] < _MOST_REFUSALS and stretch[s] == 1:
                continue
            n_pairs[s], refusals[s], stretch[s] = 0, 0, 1.0
        _two_loop(point[s], after[s], score[s], pairs[s], n_pairs[s], direction[s])
        if not _dot(direction[s], score[s]) > 0:
            n_pairs[s], stretch[s] = 0, 1.0
            _two_loop(point[s], after[s], score[s], pairs[s], 0, direction[s])
        remaining[i] = abs(_dot(direction[s], score[s])) / 2
    return remaining


@kernel
def _two_loop(point: Array, after: Array, score: Array, pairs: Array, n_pairs: int, out: Array) -> None:
    """The L-BFGS direction. A pair holds a move, the fall in the gradient over it, and the fall in the EM step."""
    rest, alphas = score.copy(), np.zeros(_MEMORY)
    for j in range(len(out)):
        out[j] = after[j] - point[j]
    oldest = max(0, n_pairs - _MEMORY)
    for n in range(n_pairs - 1, oldest - 1, -1):
        pair = pairs[n % _MEMORY]
        alpha = alphas[n % _MEMORY] = _dot(pair[0], rest) / _dot(pair[0], pair[1])
        for j in range(len(out)):
            rest[j] -= alpha * pair[1, j]
            out[j] -= alpha * pair[2, j]
    for n in range(oldest, n_pairs):
        pair = pairs[n % _MEMORY]
        factor = alphas[n % _MEMORY] - _dot(pair[1], out) / _dot(pair[0], pair[1])
        for j in range(len(out)):
            out[j] += factor * pair[0, j]


@kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
