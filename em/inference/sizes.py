"""How many rows a component rests on."""

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data, Source
from em.engine.passes import e_step, over_rows
from em.model.mixture import Model


@np.errstate(all="ignore")
def effective_rows(model: Model, data: Source, points: Array) -> Array:
    """(S, K). Under case weights w it is Kish's (Σ w r)² / Σ w² r, so that a few heavy rows are still few."""
    sizes = model.unpack(points)["weights"] * data.n_observations
    if not isinstance(data, Data) or (squares := data.squares) is None:
        return sizes

    def of_block(some: slice, block: Block) -> Parameters:
        held = np.nan_to_num(e_step(model, model.unpack(points[some]), block)[0])
        return {"weights": block.total(held), "squares": held @ squares[block.rows]}

    sums = over_rows(model, data, len(points), of_block)
    return np.where(sums["squares"] > 0, sizes * sums["weights"] / sums["squares"], sizes)
