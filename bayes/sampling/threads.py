"""Chains run side by side, where threads help."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

_SPELL = 0.2  # seconds between two reports of progress


def for_each[T](
    chains: int,
    work: Callable[[int, threading.Event], T],
    *,
    side_by_side: bool,
    report: Callable[[], None] = lambda: None,
) -> list[T]:
    """`work` takes a chain's index, and must return soon after the event is set: by Ctrl-C, or an error."""
    cores = int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1)
    stop = threading.Event()
    with ThreadPoolExecutor(min(cores, chains) if side_by_side else 1) as pool:
        try:
            futures = [pool.submit(work, index, stop) for index in range(chains)]
            while wait(futures, _SPELL, FIRST_EXCEPTION).not_done:
                for future in futures:
                    if future.done():
                        future.result()
                report()
            return [future.result() for future in futures]
        finally:
            stop.set()
