"""Responsibilities of all draws, a chunk at a time, so that draws × K × rows need not fit in memory."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from em import InputError

type EStep = Callable[[Mapping[str, np.ndarray]], np.ndarray]
"""From T draws, name -> (T, K, ...), to their responsibilities, (T, K, rows)."""

FLOOR = 1e-6  # keeps logarithms finite; R's label.switching clips at the same value
CHUNK_CELLS = 2**18  # a megabyte of float32
CACHE_BYTES = 2**27  # beyond this, chunks are computed again in each sweep


def chunks(n_draws: int, cells_per_draw: int) -> list[slice]:
    """Runs of draws small enough to stay in the processor's cache."""
    step = max(1, CHUNK_CELLS // cells_per_draw)
    return [slice(start, start + step) for start in range(0, n_draws, step)]


class Responsibilities:
    """Iterates over (T, K, rows) chunks of clipped probabilities, and keeps those that fit in `CACHE_BYTES`."""

    def __init__(self, draws: Mapping[str, np.ndarray], e_step: EStep, pivot: int) -> None:
        self._draws = draws
        self._e_step = e_step
        self.at_pivot = self._compute(slice(pivot, pivot + 1))[0]
        self._chunks = chunks(len(next(iter(draws.values()))), self.at_pivot.size)
        self._cache: dict[int, np.ndarray] = {}

    def __iter__(self) -> Iterator[np.ndarray]:
        for index, chunk in enumerate(self._chunks):
            probabilities = self._cache[index] if index in self._cache else self._compute(chunk)
            if chunk.stop * self.at_pivot.nbytes <= CACHE_BYTES:
                self._cache[index] = probabilities
            yield probabilities

    def _compute(self, chunk: slice) -> np.ndarray:
        draws = {name: values[chunk] for name, values in self._draws.items()}
        probabilities = np.array(self._e_step(draws), dtype=np.float32, order="C")
        expected = next(iter(draws.values())).shape[:2]
        if probabilities.shape[:-1] != expected or not probabilities.size:
            raise InputError(f"responsibilities must have shape (draws, K, rows), not {probabilities.shape}")
        np.clip(probabilities, FLOOR, 1 - FLOOR, out=probabilities)
        totals = probabilities.sum(axis=1, keepdims=True)
        if np.isnan(totals).any():
            raise InputError("some draws give responsibilities that are not numbers")
        probabilities /= totals
        return probabilities
