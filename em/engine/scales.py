"""The size against which a difference in each entry of a point is measured."""

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.numerical import Ascent
from em.model.mixture import Model


@np.errstate(all="ignore")
def scales(model: Model, data: Source, point: Array) -> Array:
    """A mean's sd, a rate's own size, and so on. What a parameter cannot tell by itself is measured on the data."""
    parameters = model.unpack(point)
    found = {parameter.name: parameter.scales(parameters) for parameter in model.layout}
    if model.knows_its_scales:
        return model.pack(found)
    measured = Ascent.at(model, data, point).scales()
    return model.pack(found | {name: np.where(own[0] > 0, own[0], found[name]) for name, own in measured.items()})
