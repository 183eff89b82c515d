"""A Dask array as a source of rows. Statistics add up, so each pass is the usual one, summed over the chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import numpy as np

from em.arrays import Array, Parameters
from em.data.fitted import FittedColumns
from em.data.reading import Usage, bind, encode, informative
from em.data.rows import Data, add_up
from em.data.tables import as_table
from em.errors import InputError

_KEPT_ROWS = 100_000  # twice the sample on which fits are judged
_FEWEST_KEPT_A_CHUNK = 50  # so that a group confined to one small chunk is seen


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


@dataclass(frozen=True)
class _Survey:
    """What one look at a chunk shows."""

    size: int
    n_observations: float
    blank_cells: int
    sample: Data


def read_chunks[F: FittedColumns](
    x: Any, family: F, counts: Any, columns: Sequence[str] | None
) -> tuple[F, Chunks, Usage]:
    """The columns are x1, x2, ..., and trials or counts by row are named as such."""
    if x.ndim not in (1, 2) or np.isnan(x.shape).any() or not x.size:
        raise InputError("a Dask array must be rows by columns, with known chunk sizes (see compute_chunk_sizes)")
    if np.ndim(counts) or np.ndim(getattr(family, "trials", 1)):
        raise InputError("with a Dask array, counts and trials by row are columns of it, named such as 'x2'")
    x = x.reshape(len(x), -1).rechunk({1: -1})
    family, left_out = bind(as_table(_values_to_bind_to(x, family)), family, counts, columns)
    lengths = x.chunks[0]
    firsts = np.cumsum([0, *lengths[:-1]]).tolist()
    pieces = [
        dask.delayed(_read)(block, family, counts, first)
        for block, first, length in zip(x.to_delayed().ravel(), firsts, lengths, strict=True)
        if length
    ]
    share = _KEPT_ROWS / len(x)
    surveys = dask.compute(*(dask.delayed(_survey)(piece, family, share, i) for i, piece in enumerate(pieces)))
    pieces = [piece for piece, survey in zip(pieces, surveys, strict=True) if survey]
    if not (surveys := [survey for survey in surveys if survey]):
        raise InputError("every row is blank or has a count of 0")
    size = sum(survey.size for survey in surveys)
    n_observations = sum(survey.n_observations for survey in surveys)
    usage = Usage(len(x), n_observations, len(x) - size, sum(survey.blank_cells for survey in surveys), left_out)
    return family, Chunks(pieces, size, n_observations, _pooled_sample(surveys)), usage


def _values_to_bind_to(x: Any, family: FittedColumns) -> Array:
    """Rows that show every level, if the family needs those; otherwise the first row."""
    seen = dask.compute(*map(dask.array.unique, x.T)) if family.takes_words else x[:1].compute().T
    longest = max(map(len, seen))
    return np.column_stack([np.resize(values, longest) for values in seen])


def _read(block: Array, family: FittedColumns, counts: str | None, first_row: int) -> Data:
    try:
        return informative(family, encode(dict(as_table(block)), family, counts))
    except InputError as error:
        raise InputError(error.problem, None if error.row is None else error.row + first_row, error.column) from None


def _survey(data: Data, family: FittedColumns, share: float, seed: int) -> _Survey | None:
    if not data.size:
        return None
    sample = data.sample(max(_FEWEST_KEPT_A_CHUNK, int(share * data.size)), np.random.default_rng(seed))
    return _Survey(data.size, data.n_observations, int(np.isnan(data.values[: len(family.columns)]).sum()), sample)


def _pooled_sample(surveys: list[_Survey]) -> Data:
    """Each chunk's sample counts in proportion to the chunk, and on average a row counts at most once."""
    counts = np.concatenate([s.sample.multiplicities * s.n_observations / s.sample.n_observations for s in surveys])
    values = np.hstack([survey.sample.values for survey in surveys])
    return Data(values, counts * min(1, len(counts) / counts.sum())).merged()
