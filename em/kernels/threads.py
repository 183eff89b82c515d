"""Threads for the pass over the data. NUMBA_NUM_THREADS sets how many."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba


def in_order[T, R](function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """The tasks' results in the tasks' order, so that sums do not depend on the number of threads."""
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    if len(tasks) == 1 or threads == 1:
        return list(map(function, tasks))
    return list(_pool(os.getpid(), threads).map(function, tasks))


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix="em")
