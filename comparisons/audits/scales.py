"""The size against which a difference in each entry of a point is measured."""

import numpy as np

from em.arrays import Array
from em.model.mixture import Model

_FAR_LOCATION = 1e-8  # a location this many times its own size has only float64's last 8 digits left
_SMALL_PROPORTION = 1e-6  # below this, a proportion is as good as 0
_SMALL_RATE = 1e-12  # the same for a rate, as a share of the greatest


def scales(model: Model, point: Array) -> Array:
    """A location is measured in sds, a covariance in products of sds, and the rest in their own size."""
    parameters, found = model.unpack(point), {}
    for parameter in model.layout:
        size = np.abs(parameters[parameter.name])
        if parameter.kind == "positive":
            found[parameter.name] = size + _SMALL_RATE * size.max()
        elif parameter.kind in ("probability", "simplex"):
            found[parameter.name] = size + _SMALL_PROPORTION
        else:
            sds = np.sqrt(np.abs(np.diagonal(np.asarray(model.family.spread(parameters)), axis1=-2, axis2=-1)))
            if parameter.kind == "real":
                found[parameter.name] = sds + _FAR_LOCATION * size
            else:
                found[parameter.name] = sds[..., None] * sds[..., None, :]
    return model.pack(found)
