"""The scalars that a report on a user's model lists."""

from collections.abc import Sequence

import numpy as np

import bayes
from em import Array, Parameters, Quantity

_SAME = 1e-12  # relative; two orders of the same arithmetic


def quantities(estimated: bayes.Estimated, points: Sequence[Parameters]) -> list[Quantity]:
    """Labelled as ArviZ does. Of a deterministic, those that are constant or repeated at `points` are left out."""
    shown = stacked([estimated(values) for values in points])
    found = []
    for name, shape in estimated.shapes.items():
        own = [Quantity(label(estimated.model, name, index), name, index) for index in np.ndindex(shape)]
        found += own if name in estimated.model.variables else _distinct(own, shown)
    return found


def label(model: bayes.UserModel, name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{place(model, name, index)}]" if index else name


def place(model: bayes.UserModel, name: str, index: tuple[int, ...]) -> str:
    axes = model.labels(name).values()
    return ", ".join(str(i if labels is None else labels[i]) for i, labels in zip(index, axes, strict=False))


def stacked(each: Sequence[Parameters]) -> Parameters:
    return {name: np.array([own[name] for own in each]) for name in each[0]}


def flat(values: Parameters) -> Array:
    return np.concatenate([np.ravel(value) for value in values.values()])


def _distinct(entries: list[Quantity], shown: Parameters) -> list[Quantity]:
    kept: list[Quantity] = []
    for entry in entries:
        own = entry.of(shown)
        if np.ptp(own) and not any(np.allclose(own, other.of(shown), _SAME, 0) for other in kept):
            kept.append(entry)
    return kept
