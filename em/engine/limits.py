"""Shapes whose best value is infinite, which Newton's method would only creep towards."""

import numpy as np

from em.arrays import Parameters
from em.engine.numerical import Expectation
from em.model.parameters import INFINITE, Shape

_LARGE = 30.0  # a smaller shape is left to Newton's method
_TRIED = (1e3, 1e7, INFINITE)  # the finite ones lead back: from infinity, no slope shows


def with_best_limits(expectation: Expectation, found: Parameters) -> Parameters:
    """The parameters that an ascent of Q has `found`, with each large shape at infinity if that is better."""
    model = expectation.model
    for parameter in model.family.parameters:
        if not isinstance(parameter, Shape) or parameter.name not in found:
            continue
        shapes = found[parameter.name].copy()
        is_large = (shapes > _LARGE) & model.is_free(parameter.name)
        if not len(some := np.flatnonzero(is_large.any(-1))):
            continue
        tried = np.array([shapes[some], *(np.where(is_large[some], value, shapes[some]) for value in _TRIED)])
        trials = {name: np.broadcast_to(own[some], (len(tried), *own[some].shape)) for name, own in found.items()}
        levels = np.nan_to_num(expectation.of(some).at(trials | {parameter.name: tried}), nan=-np.inf)
        shapes[some] = np.take_along_axis(tried, levels.argmax(-1)[None], 0)[0]
        found = found | {parameter.name: shapes}
    return found
