"""Where replicates run: in this process, in one process a core, or on a Dask cluster. Joblib hands them out."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any, Literal

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import AutoBatchingMixin, ParallelBackendBase

from comparisons.progress import Progress, silent
from em import InputError, Mapper

type Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[tuple[Any, Any]]]
"""Applies a function to each item, and yields (item, result) as each one finishes."""

type _Order = Literal["generator", "generator_unordered"]
type _Apply = Callable[[Callable[[Any], Any], Sequence[Any], _Order], Iterator[Any]]

_STARTUP = 2.0  # seconds for a worker to import `em` and load its compiled kernels
_CONNECT_SECONDS = 5
_FEWEST_CLUSTER_JOBS = 100  # so that there is work for workers that join after the start


@contextmanager
def runner(scheduler: str | None, startup: float = _STARTUP) -> Iterator[Runner]:
    """On the cluster at that address, or else here, in processes if they would save over `startup` seconds."""
    with _workers(scheduler, startup) as apply:
        yield lambda function, items: apply(partial(_with_item, function), items, "generator_unordered")


@contextmanager
def replicate_mapper(scheduler: str | None, progress: Progress = silent) -> Iterator[Mapper]:
    """Something that acts as `map(function, range)` does, with the results in order."""
    with _workers(scheduler, _STARTUP) as apply:

        def in_order(function: Callable[[int], Any], indices: range) -> Iterator[Any]:
            for done, result in enumerate(apply(function, indices, "generator"), 1):
                progress(f"Running {len(indices):,} replicates", done / len(indices))
                yield result

        yield in_order


def cores() -> int:
    """How many this process may use; LOKY_MAX_CPU_COUNT lowers it."""
    return cpu_count()


def _workers(scheduler: str | None, startup: float) -> AbstractContextManager[_Apply]:
    return _cluster(scheduler) if scheduler else _this_machine(startup)


def _with_item(function: Callable[[Any], Any], item: Any) -> tuple[Any, Any]:
    return item, function(item)


def _results(parallel: Parallel, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    results = parallel(delayed(function)(item) for item in items)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close `results` before the filter is set)
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # after Ctrl-C, joblib would advise giving it fewer tasks
            results.close()


@contextmanager
def _this_machine(startup: float) -> Iterator[_Apply]:
    """Work starts in this process. The first item fills the compile caches for all workers, and the next are timed."""
    share_saved = 1 - 1 / cores()
    in_processes = False

    def apply(function: Callable[[Any], Any], items: Sequence[Any], order: _Order) -> Iterator[Any]:
        nonlocal in_processes
        done = 0
        timed_from = 0.0
        while done < len(items) and not in_processes:
            yield Context().run(function, items[done])  # as in a worker, without the caller's spelling of options
            done += 1
            if done == 1:
                timed_from = time.perf_counter()
            elif (left := len(items) - done) > 1:
                seconds_each = (time.perf_counter() - timed_from) / (done - 1)
                in_processes = seconds_each * left * share_saved > startup
        if in_processes:
            yield from _results(_processes(order), function, items[done:])

    try:
        yield apply
    finally:
        if in_processes:  # joblib would keep them, idle, for five minutes
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _processes(order: _Order) -> Parallel:
    """Loky's workers get what `__main__` defines by value, and never import it, so a script needs no guard.

    Arrays are copied: mapped from a file they would be read-only, and Numba would compile its kernels again for them.
    """
    with parallel_config("loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)):
        return Parallel(cores(), return_as=order, max_nbytes=None)


def _follow(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, however that came about."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[_Apply]:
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
        yield lambda function, items, order: _results(Parallel(backend=_Dask(client), return_as=order), function, items)


class _Dask(AutoBatchingMixin, ParallelBackendBase):
    """In place of joblib's own backend for Dask, which has two faults.

    It waits for ever for a task that the scheduler gives up, and it leaves a cluster of one thread unused.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._executor = client.get_executor(pure=False)
        self._jobs = max(sum(client.nthreads().values()), _FEWEST_CLUSTER_JOBS)

    def effective_n_jobs(self, n_jobs: int) -> int:
        return self._jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self._executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        return out.result()
