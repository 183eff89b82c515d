"""Estimates at 0, at 1 or as good as infinite, where EM cannot move them and a standard error means nothing."""

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.numerical import Ascent
from em.engine.step import objective
from em.inference.separation import Axes
from em.model.mixture import Model
from em.model.parameters import Shape

_NEAR = 1e-3  # EM nears a boundary geometrically, so a run that converged toward one is closer than this
_NO_LOSS = 1e-7  # in log-likelihood: a tenth of what a converged run may have left
_ROUNDING = 1e-14  # of the log-likelihood


def on_boundary(model: Model, data: Source, point: Array) -> Array:
    """Which free entries, (K, width), can be set to 0 or 1 at no cost in likelihood, or have run off to a limit."""
    at_zero, at_one = model.bounds
    bound = np.where(at_one & (point > 0.5), 1.0, 0.0)
    found = model.free & at_zero & ~model.derived & (np.abs(point - bound) < _NEAR)
    if len(places := np.argwhere(found & (point != bound))):
        trials = np.repeat(point[None], len(places), axis=0)
        trials[np.arange(len(places)), *places.T] = bound[*places.T]
        *moved, level = objective(model, data, model.normalise(np.concatenate([trials, point[None]])))
        found[*places.T] = np.array(moved) >= level - _NO_LOSS - _ROUNDING * abs(level)
    flags = model.unpack(found)
    if not model.has_own_m_step:
        with np.errstate(all="ignore"):
            flags |= {name: flags[name] | own[0] for name, own in Ascent.at(model, data, point).run_off().items()}
    for parameter, values in zip(model.layout, model.unpack(point).values(), strict=True):
        if isinstance(parameter, Shape):
            flags[parameter.name] = flags[parameter.name] | parameter.is_infinite(values)
    flags |= {own.name: Axes.at(model, data, point, own).on_boundary for own in model.coefficients}
    return model.pack({p.name: p.pinned(flags[p.name]) for p in model.layout}) & model.free


def moved_inward(model: Model, point: Array, boundary: Array) -> Array:
    """The point with its boundary entries just inside, where the gradient can act on them."""
    values, flags = model.unpack(point), model.unpack(boundary)
    return model.normalise(model.pack({p.name: p.moved_inward(values[p.name], flags[p.name]) for p in model.layout}))
