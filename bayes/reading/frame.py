"""Coordinates in which a user's model looks alike whatever its data's units: one unit moves a row by about an sd."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes.arrays import Array
from bayes.ascent import Ascent
from bayes.twin import Target

type Terms = Callable[[Array], Array]
"""From coordinates to terms of the log-likelihood, each scaled so that their squares add up to a mean over rows."""

_ROUNDS = 8  # of measuring and climbing; each mends a scale that was off by some orders of magnitude
_SETTLED = 1e-2  # a round that gains less was in the right units
_BENT = 0.1  # a second difference of the terms that is far above rounding, and still about quadratic
_DECADES = 30  # either way from 1, in which a unit is looked for
_ASIDE = (0.3, 0.6, 1.0, 1.0)  # in units; near equal components, scores can seem dependent that are not
_DIFFERENCE = 1e-4  # in units
_DEPENDENT = 1e-8  # a singular value of the unit scores that differences cannot tell from 0


@dataclass(frozen=True)
class Frame:
    """coordinates = centre + axes @ vector."""

    centre: Array
    axes: Array
    units: Array
    """Of each coordinate by itself."""

    @classmethod
    @np.errstate(all="ignore")
    def at_maximum(cls, target: Target, terms: Terms, start: Array, linear: Array) -> Self:
        """Centred where `target` is highest. A coordinate that is not `linear`, as a logarithm, has no unit over 1."""
        frame = cls(start, np.eye(len(start)), np.ones(len(start)))
        ascent = Ascent.unlimited(target)
        level = -np.inf
        for _ in range(_ROUNDS):
            run = ascent.run(frame.centre, frame.axes)
            frame = replace(frame, centre=run.vector).measured(terms, linear)
            if run.value < level + _SETTLED:
                break
            level = run.value
        return frame

    def measured(self, terms: Terms, linear: Array) -> Self:
        """With the units and axes that suit its centre."""
        units = _units(terms, self.centre, linear)
        directions = np.random.default_rng(0).standard_normal((len(_ASIDE), len(units)))
        aside = [self.centre + reach * units * own for reach, own in zip(_ASIDE, directions, strict=True)]
        points = [point for point in aside if np.isfinite(terms(point)).all()] or [self.centre]
        scores = np.hstack([_scores(terms, point, units) for point in points])
        return replace(self, axes=units[:, None] * _decorrelating(scores), units=units)


def _units(terms: Terms, centre: Array, linear: Array) -> Array:
    units = np.array([_unit(terms, centre, direction) for direction in np.eye(len(centre))])
    return np.where(linear, units, np.minimum(units, 1))


def _unit(terms: Terms, centre: Array, direction: Array) -> float:
    """The length over which the terms' second difference is 1; or 1, if they never bend."""
    level = terms(centre)

    def bend(decade: int) -> float:
        step = 10.0**decade * direction
        return float(np.nan_to_num(np.linalg.norm(terms(centre + step) - 2 * level + terms(centre - step)), nan=np.inf))

    decade = 0
    while decade > -_DECADES and bend(decade) > _BENT:
        decade -= 1
    while decade < _DECADES and bend(decade + 1) <= _BENT:
        decade += 1
    if decade == _DECADES:
        return 1.0
    return 10.0**decade * min(1 / np.sqrt(bend(decade) or _BENT), 10 / np.sqrt(_BENT))


def _scores(terms: Terms, point: Array, units: Array) -> Array:
    """(coordinates, terms), each row of length 1 or 0."""
    changes = [terms(point + step) - terms(point - step) for step in _DIFFERENCE * np.diag(units)]
    return _of_unit_length(np.nan_to_num(changes, posinf=0, neginf=0))


def _of_unit_length(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def _decorrelating(scores: Array) -> Array:
    """The inverse root of their correlations, as of an intercept with the slope on a calendar year."""
    directions, sizes, _ = np.linalg.svd(_of_unit_length(scores), full_matrices=False)
    stretches = np.where(sizes > _DEPENDENT, 1 / sizes, 1)
    return np.eye(len(scores)) + (directions * (stretches - 1)) @ directions.T
