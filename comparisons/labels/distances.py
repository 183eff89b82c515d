"""Methods that need the parameters alone: pivotal reordering, and ordering by one of them."""

from dataclasses import dataclass

import numpy as np

from comparisons.labels.coordinates import Coordinates
from comparisons.labels.matching import Matching, cheapest, forbid
from comparisons.labels.permutations import reorder

_DEGREES_OF_FREEDOM = 4  # the usual robust choice: one wild coordinate cannot outvote the others
_MAD_TO_SD = 1.4826
_FITTED_DRAWS = 300  # they place a centre to 7% of its scale
_STRETCHES = 4  # so that a template rests on three quarters of the trace
_MOST_SWEEPS = 10  # separate components settle in two or three, and overlapping ones need not settle


@dataclass(frozen=True)
class Template:
    """A Student t for each label and coordinate; `centres` and `scales` are (K, F)."""

    centres: np.ndarray
    scales: np.ndarray

    def costs(self, points: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """[t, k, j]: how far the log-density of label k is below its peak, at component j of draw t."""
        costs = np.empty((len(points), len(self.centres), points.shape[1]))
        by_coordinate = points.reshape(len(points) * points.shape[1], len(votes)).T.copy()
        for label, (centre, scale) in enumerate(zip(self.centres, self.scales, strict=True)):
            gaps = by_coordinate - centre[:, None]
            gaps /= np.sqrt(_DEGREES_OF_FREEDOM) * scale[:, None]
            costs[:, label] = (votes @ np.log(1 + gaps * gaps)).reshape(points.shape[:2])
        return costs * (_DEGREES_OF_FREEDOM + 1) / 2


def central_draw(points: np.ndarray) -> int:
    """The draw nearest the median, with each coordinate sorted over components so that labels do not matter."""
    ranked = np.sort(points, axis=1)
    template = _fitted(_thinned(ranked))
    return int((np.abs(ranked - template.centres) / template.scales).sum(axis=(1, 2)).argmin())


def pivotal(coordinates: Coordinates, pivot: int, groups: np.ndarray) -> Matching:
    """Match each draw to a template in which every component has its own centre and scale.

    The template is fitted from two starts, and the likelier result is kept. The pivot serves where it takes several
    coordinates to tell components apart, and the best single coordinate where most of the others are noise.
    """
    sample = _thinned(coordinates.points)
    votes = coordinates.votes
    starts = [_around(coordinates.points[pivot], sample)]
    if len(votes) > 1:
        starts.append(_along_best_coordinate(sample, votes, groups))
    template, _ = min((_settled(start, sample, votes, groups) for start in starts), key=lambda found: found[1])
    return cheapest(template.costs(coordinates.points, votes), groups)


def refitted_costs(coordinates: Coordinates, permutations: np.ndarray) -> np.ndarray:
    """The costs under templates of the draws as these permutations label them.

    Each stretch of draws is judged by the others. With many coordinates, a template of its own draws would bear out
    whatever labels they were given.
    """
    matched = reorder(coordinates.points, permutations)
    costs = []
    for stretch in np.array_split(np.arange(len(matched)), _STRETCHES):
        others = np.delete(matched, stretch, axis=0) if len(matched) > 1 else matched
        costs.append(_fitted(_thinned(others)).costs(coordinates.points[stretch], coordinates.votes))
    return np.concatenate(costs)


def ordering(values: np.ndarray, groups: np.ndarray) -> Matching:
    """Sort values (T, K) within each group, which also minimises the squared distance to their sorted means."""
    permutations = np.empty(values.shape, dtype=np.intp)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        permutations[:, members] = members[np.argsort(values[:, members], axis=1, kind="stable")]
    centre = reorder(values, permutations).mean(axis=0)
    return Matching(forbid((values[:, None, :] - centre[:, None]) ** 2, groups), permutations)


def _around(pivot: np.ndarray, sample: np.ndarray) -> Template:
    """Before there are labels, a scale is how near any component of a draw comes to the pivot's value."""
    nearest = np.stack([np.abs(sample - centre).min(axis=1) for centre in pivot], axis=1)
    return Template(pivot, _scales(nearest))


def _along_best_coordinate(sample: np.ndarray, votes: np.ndarray, groups: np.ndarray) -> Template:
    """The template of the draws in order of the coordinate that sorting narrows most."""
    pooled = _fitted(sample.reshape(-1, 1, len(votes)))
    ranked = _fitted(np.sort(sample, axis=1))
    best = (votes * np.log(ranked.scales / pooled.scales)).sum(axis=0).argmin()
    return _fitted(reorder(sample, ordering(sample[:, :, best], groups).permutations))


def _settled(template: Template, sample: np.ndarray, votes: np.ndarray, groups: np.ndarray) -> tuple[Template, float]:
    """Match and refit until nothing moves. Returns the template, and minus its mean log-density."""
    matching = cheapest(template.costs(sample, votes), groups)
    for _ in range(_MOST_SWEEPS):
        previous = matching.permutations
        template = _fitted(reorder(sample, previous))
        matching = cheapest(template.costs(sample, votes), groups)
        if np.array_equal(matching.permutations, previous):
            break
    paid = np.take_along_axis(matching.costs, matching.permutations[..., None], axis=2)
    return template, paid.sum() / len(sample) + (votes * np.log(template.scales)).sum()


def _thinned(points: np.ndarray) -> np.ndarray:
    return points[:: max(1, len(points) // _FITTED_DRAWS)]


def _fitted(matched: np.ndarray) -> Template:
    centres = np.median(matched, axis=0)
    return Template(centres, _scales(np.abs(matched - centres)))


def _scales(deviations: np.ndarray) -> np.ndarray:
    """From the median deviation, or the mean one where most draws are tied; and at least the coordinate's unit.

    A value that never moves, as a reference category's zero, takes the labels' mean scale: it is no proof of a label.
    """
    median = np.median(deviations, axis=0)
    scales = _MAD_TO_SD * np.where(median > 0, median, deviations.mean(axis=0))
    return np.maximum(np.where(scales > 0, scales, scales.mean(axis=0)), 1)
