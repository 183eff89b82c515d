"""The scalars that a report on a user's model lists."""

from collections.abc import Sequence

import numpy as np

import bayes
from em import Parameters, Quantity

_SAME = 1e-12  # relative; two orders of the same arithmetic


def quantities(estimated: bayes.Estimated, points: Sequence[Parameters]) -> list[Quantity]:
    """Labelled as ArviZ does. Of a deterministic, those that are constant or repeated at `points` are left out."""
    shown = bayes.stacked([estimated(values) for values in points])
    found = []
    for name, shape in estimated.shapes.items():
        own = [Quantity(name + place(estimated.model, name, index), name, index) for index in np.ndindex(shape)]
        found += own if name in estimated.model.variables else _distinct(own, shown)
    return found


def place(model: bayes.UserModel, name: str, index: tuple[int, ...]) -> str:
    """Such as "[0, 1]", with the model's own labels where it has any; nothing for a scalar."""
    axes = model.labels(name).values()
    labels = [str(i if own is None else own[i]) for i, own in zip(index, axes, strict=True)]
    return f"[{', '.join(labels)}]" if labels else ""


def _distinct(entries: list[Quantity], shown: Parameters) -> list[Quantity]:
    kept: list[Quantity] = []
    for entry in entries:
        own = entry.of(shown)
        if np.ptp(own) and not any(np.allclose(own, other.of(shown), _SAME, 0) for other in kept):
            kept.append(entry)
    return kept
