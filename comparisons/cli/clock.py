"""Where a command's work stands, on standard error: a bar for a terminal, and a line now and then for a pipe."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from comparisons.progress import Progress
from comparisons.terminal import printable
from em.phrases import counted

_FIRST_LINE = 30.0  # seconds; the usual run ends without one
_SLOWING, _LONGEST_WAIT = 1.5, 600.0  # of the waits between lines
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


@dataclass
class Clock:
    """Measures the time left from the rate at which the share has risen, since it was last unknown or fell."""

    now: Callable[[], float] = time.monotonic
    stage: str = "Starting"
    _share: float | None = field(default=None, init=False)
    _first_share: float = field(default=0.0, init=False)
    _since: float = field(default=0.0, init=False)

    def update(self, stage: str, share: float | None) -> None:
        if share is not None and (self._share is None or share < self._share):
            self._since, self._first_share = self.now(), share
        self.stage, self._share = printable(stage), share

    @property
    def seconds_left(self) -> float | None:
        """The time since the last rise counts as spent on what was done, so a stall shows as a longer wait."""
        share, first = self._share, self._first_share  # read once, since another thread updates them
        if share is None or not first < share < 1:
            return None
        return (self.now() - self._since) * (1 - share) / (share - first)

    def __str__(self) -> str:
        left = self.seconds_left
        return self.stage if left is None else f"{self.stage}, about {_in_words(left)} left"


def _in_words(seconds: float) -> str:
    unit = next((unit for unit, length in _SECONDS.items() if seconds >= 2 * length), "second")
    return counted(max(round(seconds / _SECONDS[unit]), 1), unit)


def shown() -> AbstractContextManager[Progress]:
    return _bar(Clock()) if sys.stderr.isatty() else _lines(Clock())


@contextmanager
def _bar(clock: Clock) -> Iterator[Progress]:
    """It vanishes at the end."""
    from rich import console, progress

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.fields[clock]}", markup=False),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=1, clock=clock)

        def update(stage: str, share: float | None) -> None:
            clock.update(stage, share)
            bar.update(task, completed=min(share or 0, 0.999))  # a full bar would stop, though more stages may follow

        yield update


@contextmanager
def _lines(clock: Clock) -> Iterator[Progress]:
    began, done = clock.now(), threading.Event()

    def report() -> None:
        wait = _FIRST_LINE
        while not done.wait(wait):
            print(f"mixcheck: after {_in_words(clock.now() - began)}: {clock}", file=sys.stderr, flush=True)
            wait = min(_SLOWING * wait, _LONGEST_WAIT)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield clock.update
    finally:
        done.set()
        reporter.join()
