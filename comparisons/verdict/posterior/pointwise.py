"""Each observation's log-likelihood under each draw, as a trace carries it for `arviz.loo`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import bayes
from em import Array

IN_MEMORY, IN_A_FILE = 130_000_000, 25_000_000
"""The most draws × observations that a trace carries: 520 MB and 100 MB."""
_CELLS_AT_ONCE = 2**17  # so many stay in the processor's cache


@dataclass(frozen=True)
class Pointwise:
    name: str
    draws: Array
    """(chain, draw, ...), in the form that `by_row` takes."""
    by_row: Callable[[Array], Array]
    """From some draws to the log-likelihood of one observation of each row, (draws, rows)."""
    counts: Array

    def added_to(self, trace: Any, most_cells: int) -> Any:
        """A row stands as often as it is counted. The trace stays as it is if that would be too large."""
        chains, length, *shape = self.draws.shape
        if chains * length * self.counts.sum() > most_cells:
            return trace
        rows = np.repeat(np.arange(len(self.counts)), self.counts.astype(int))
        draws, values = self.draws.reshape(-1, *shape), np.empty((chains * length, len(rows)), np.float32)
        step = 1 + _CELLS_AT_ONCE // len(rows)
        for start in range(0, len(draws), step):
            values[start : start + step] = self.by_row(draws[start : start + step]).take(rows, axis=1)
        return bayes.with_log_likelihood(trace, self.name, values.reshape(chains, length, -1))
