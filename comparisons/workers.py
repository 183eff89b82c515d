"""Where replicates run: in this process, in one process a core, or on a Dask cluster."""

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from comparisons.progress import Progress, silent
from em.errors import InputError
from em.resampling import Mapper

type Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[tuple[Any, Any]]]
"""Applies a function to each item, and yields (item, result) as each one finishes."""

_ONE_THREAD = dict.fromkeys(
    ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_CONNECT_SECONDS = 5
_MOST_IN_FLIGHT = 1000
_MOST_BATCHES = 200


@contextmanager
def runner(scheduler: str | None, startup: float = 2.0) -> Iterator[Runner]:
    """On the cluster at that address, or else here, in processes if they would save over `startup` seconds."""
    with ExitStack() as stack:
        if scheduler:
            yield partial(_as_finished, stack.enter_context(_cluster(scheduler)))
        else:
            yield _Local(stack, startup)


@contextmanager
def replicate_mapper(scheduler: str | None, progress: Progress = silent) -> Iterator[Mapper]:
    """Something that acts as `map(function, range)` does, with the results in order."""
    with runner(scheduler) as run:
        yield partial(_in_order, run, progress)


def cores() -> int:
    """How many this process may use; LOKY_MAX_CPU_COUNT lowers it."""
    from joblib import cpu_count

    return cpu_count()


def _in_order(run: Runner, progress: Progress, function: Callable[[int], Any], indices: range) -> Iterator[Any]:
    size = math.ceil(len(indices) / _MOST_BATCHES) or 1
    batches = [indices[first : first + size] for first in range(0, len(indices), size)]
    waiting, early = deque(batches), {}
    for done, (batch, results) in enumerate(run(partial(_each, function), batches), 1):
        early[batch] = results
        progress(f"Running {len(indices):,} replicates", done / len(batches))
        while waiting and waiting[0] in early:
            yield from early.pop(waiting.popleft())


def _each(function: Callable[[int], Any], batch: range) -> list[Any]:
    return list(map(function, batch))


def _as_finished(executor: Executor, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    remaining, running = iter(items), dict[Future, Any]()
    while True:
        running |= {executor.submit(function, i): i for i in islice(remaining, _MOST_IN_FLIGHT - len(running))}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


class _Local:
    """Work starts in this process. The first item fills the compile caches for all workers, and the second is timed."""

    def __init__(self, stack: ExitStack, startup: float) -> None:
        self._stack, self._startup = stack, startup
        self._pool: Executor | None = None

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        done, spent, saving = 0, 0.0, 1 - 1 / cores()
        while done < len(items) and not self._pool:
            began = time.perf_counter()
            yield items[done], function(items[done])
            spent += (time.perf_counter() - began) * (done > 0)
            done += 1
            if (left := len(items) - done) > 1 and spent / max(done - 1, 1) * left * saving > self._startup:
                self._pool = self._stack.enter_context(_processes())
        if self._pool:
            yield from _as_finished(self._pool, function, items[done:])


@contextmanager
def _processes() -> Iterator[Executor]:
    """Unlike multiprocessing's workers, loky's do not import the caller's script, so it needs no `__main__` guard."""
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(cores(), initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, however that came about."""

    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    """The scheduler gives a lost worker's tasks to another, and drops them all when the client closes."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: install mixcheck[dask]") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
