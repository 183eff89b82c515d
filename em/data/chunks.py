"""A Dask array as a source of rows. Statistics add up, so each pass is the usual one, summed over the chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Data
from em.data.tables import as_table
from em.engine.step import add_up
from em.errors import InputError
from em.model.family import Family
from em.model.mixture import Model
from em.problem import Problem, Usage, bind, encode, informative

_KEPT_ROWS = 100_000


@dataclass(frozen=True)
class Chunks:
    """`pieces` are delayed `Data`; `kept` is a sample from all of them, held in memory for the search."""

    pieces: list[Any]
    size: int
    n_observations: float
    kept: Data

    def sum(self, function: Callable[[Data], Parameters]) -> Parameters:
        return add_up(dask.compute(*map(dask.delayed(function), self.pieces)))

    def sample(self, size: int, rng: np.random.Generator) -> Data:
        return self.kept.sample(size, rng)


def prepare_chunks(x: Any, family: Family, counts: Any, columns: Sequence[str] | None) -> Problem:
    """A one-component problem. The columns are x1, x2, ..., and trials or counts by row are named as such."""
    if x.ndim not in (1, 2) or np.isnan(x.shape).any() or not x.size:
        raise InputError("a Dask array must be rows by columns, with known chunk sizes (see compute_chunk_sizes)")
    if np.ndim(counts) or np.ndim(family.options.get("trials", 1)):
        raise InputError("with a Dask array, counts and trials by row are columns of it, named such as 'x2'")
    x = x.reshape(len(x), -1).rechunk({1: -1})
    seen = dask.compute(*map(dask.array.unique, x.T)) if family.takes_words else x[:1].compute().T
    longest = max(map(len, seen))
    table = as_table(np.column_stack([np.resize(values, longest) for values in seen]))
    family, left_out = bind(table, family, counts, columns)
    blocks = zip(x.to_delayed().ravel(), np.cumsum([0, *x.chunks[0]]).tolist(), x.chunks[0], strict=False)
    encoded = [dask.delayed(_encode)(block, family, counts, first) for block, first, length in blocks if length]
    pieces = [dask.delayed(informative)(family, rows) for rows in encoded]
    surveys = dask.compute(*(dask.delayed(_survey)(p, family, _KEPT_ROWS / len(x), i) for i, p in enumerate(pieces)))
    if not (surveys := [survey for survey in surveys if survey]):
        raise InputError("every row is blank or has a count of 0")
    indices, sizes, totals, blank_cells, samples = zip(*surveys, strict=True)
    shares = np.concatenate([s.multiplicities * n / s.n_observations for s, n in zip(samples, totals, strict=True)])
    kept = Data(np.hstack([s.values for s in samples]), shares * min(1, len(shares) / shares.sum())).merged()
    usage = Usage(len(x), sum(totals), len(x) - sum(sizes), sum(blank_cells), left_out)
    return Problem(Model(family, 1), Chunks([pieces[i] for i in indices], sum(sizes), sum(totals), kept), None, usage)


def _encode(block: Array, family: Family, counts: str | None, first_row: int) -> Data:
    try:
        return encode(dict(as_table(block)), family, counts)
    except InputError as error:
        raise InputError(error.problem, None if error.row is None else error.row + first_row, error.column) from None


def _survey(data: Data, family: Family, share: float, index: int) -> tuple[int, int, float, int, Data] | None:
    if not data.size:
        return None
    sample = data.sample(max(50, int(share * data.size)), np.random.default_rng(index))
    return index, data.size, data.n_observations, int(np.isnan(data.values[: len(family.columns)]).sum()), sample
