"""With empty caches, a second process compiles the kernels while this one compiles PyMC's graphs.

Threads would not do, since numba compiles under one lock. The machine code is handed over through the cache on disk.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from comparisons.progress import Progress
from em import Problem, Settings, generator, is_first_run, solve

_PATIENCE = 0.3  # of the graphs' time; by then the other process is in a long search, and not compiling
_ROWS = 100  # any number compiles the same code


def compile_side_by_side(problems: Sequence[Problem], progress: Progress) -> None:
    """Whatever the other process has not done in time is compiled when it is needed."""
    if not is_first_run() or os.cpu_count() == 1:
        return
    progress("Compiling, which only a first run needs", None)
    small = [Problem.of_rows(own.model, own.data.sample(_ROWS, generator(0))) for own in problems]
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with tempfile.TemporaryFile() as rows:
        pickle.dump(small, rows)
        rows.seek(0)
        with subprocess.Popen(command, stdin=rows, stdout=quiet, stderr=quiet) as other:
            try:
                began = time.monotonic()
                _compile_graphs(problems)
                with suppress(subprocess.TimeoutExpired):
                    other.wait(_PATIENCE * (time.monotonic() - began))
            finally:
                other.kill()


def _compile_graphs(problems: Sequence[Problem]) -> None:
    from comparisons.verdict.twin import twin

    for problem in problems:
        mixture = twin(problem)
        mixture.target("likelihood")(np.zeros(mixture.size))


def _compile_kernels(problems: Sequence[Problem]) -> None:
    from comparisons.verdict.by_em.nested import nested_fits
    from comparisons.verdict.twin import twin

    for problem in problems:
        rng, mixture = generator(0), twin(problem)
        solve(problem, None, Settings(), rng)
        nested_fits(problem, rng)
        if gibbs := mixture.gibbs():
            gibbs.draws(np.zeros(mixture.size), 1, 1, rng)


if __name__ == "__main__":
    _compile_kernels(pickle.load(sys.stdin.buffer))
