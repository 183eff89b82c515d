"""A user's rows as inputs of their model's graph, so that one compiled function serves a sample of them too."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import clone_replace
from pytensor.graph.traversal import toposort

from bayes.arrays import Array, Tensor
from bayes.internals import interpreted

_FEWEST_ROWS = 50  # with fewer, another axis may be as long by chance; and no sample is taken of so few
_TRIED_ROWS = 37  # fewer than any data that is tried, and an unlikely length for another axis
_ASIDE = (0.1, 1e-3, 1e-6)  # from the initial values, where a coefficient of 0 would hide what it multiplies
_ROUNDING = 1e-10  # of a term, between a sum over few rows and the same sum among many


@dataclass(frozen=True)
class RowInput:
    variable: Tensor
    data: Array
    axis: int

    def on_rows(self, rows: Array) -> Self:
        return replace(self, data=np.ascontiguousarray(self.data.take(rows, self.axis)))


def with_row_inputs(
    vector: Tensor, outputs: list[Tensor], initial: Array, n: int
) -> tuple[list[Tensor], tuple[RowInput, ...]]:
    """The first two outputs are (K, rows). Unless some rows alone are shown to give their own terms, nothing changes.

    Whatever the data alone determines, such as a log-factorial, is computed once and becomes an input.
    """
    if n < _FEWEST_ROWS:
        return outputs, ()
    known = _known(vector, outputs[0])
    values = dict(zip(known, interpreted({}, known)({}), strict=True))
    by_row = {own: _row_input(own, data, n) for own, data in values.items() if n in data.shape}
    if not by_row:
        return outputs, ()
    first = next(iter(by_row.values()))
    replaced = {own: new.variable for own, new in by_row.items()}
    for own, data in values.items():
        if own not in by_row and data.ndim < 2 and data.dtype.kind == "i" and n in data:
            replaced[own] = _shape_with(data, n, first.variable.shape[first.axis]).astype(own.dtype)
    on_all_rows = interpreted({"vector": vector}, outputs)
    direction = np.random.default_rng(0).standard_normal(len(initial))
    for point in initial + np.outer(_ASIDE, direction):
        whole = on_all_rows({"vector": point})
        if np.isfinite(whole[0].max(0)).all():
            break
    rows = np.linspace(0, n - 1, _TRIED_ROWS).astype(int)
    inputs = {"vector": vector} | {str(i): own.variable for i, own in enumerate(by_row.values())}
    some = {"vector": point} | {str(i): own.on_rows(rows).data for i, own in enumerate(by_row.values())}
    try:
        changed: Tensor = clone_replace(outputs, list(replaced.items()), rebuild_strict=False)
        found = interpreted(inputs, changed)(some)
    except (ValueError, TypeError, IndexError, AssertionError):  # the graph has the number of rows in it
        return outputs, ()
    same = all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, _ROUNDING, 0)
        for ours, theirs in zip(found, [*(own[:, rows] for own in whole[:2]), *whole[2:]], strict=True)
    )
    return (changed, tuple(by_row.values())) if same else (outputs, ())


def _known(vector: Tensor, output: Tensor) -> list[Tensor]:
    """The arrays that do not depend on the vector, where they meet what does."""
    depending = {vector}
    known: dict[Tensor, None] = {}
    for node in toposort([output]):
        if depending.intersection(node.inputs):
            depending.update(node.outputs)
            known |= {own: None for own in node.inputs if own not in depending and isinstance(own.type, pt.TensorType)}
    return list(known)


def _shape_with(lengths: Array, n: int, rows: Tensor) -> Tensor:
    """A shape, or one length, with the input's own number of rows in the place of n."""
    return pt.stack([rows if length == n else length for length in lengths.tolist()]) if lengths.ndim else rows


def _row_input(known: Tensor, data: Array, n: int) -> RowInput:
    axis = data.shape.index(n)
    shape = tuple(None if i == axis else length for i, length in enumerate(known.type.shape))
    return RowInput(pt.tensor(dtype=known.dtype, shape=shape), np.array(data, order="C"), axis)
