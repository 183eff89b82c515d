"""A first run compiles the kernels in a second process, and leaves none behind."""

import os
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

import em
from comparisons.cli import first_run
from comparisons.progress import silent


def test_only_an_empty_cache_makes_a_first_run(two_groups, tmp_path):
    def is_first_run(**variables):
        words = [sys.executable, "-c", "import em; print(em.is_first_run())"]
        return subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, check=True).stdout

    em.fit(two_groups, em.Gaussian(), 2)
    assert (is_first_run(), is_first_run(NUMBA_CACHE_DIR=str(tmp_path))) == ("False\n", "True\n")


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_other_process_does_its_work_or_is_stopped(interrupted, two_groups, monkeypatch):
    before, others, statuses = set(psutil.Process().children()), [], []

    def in_place_of_the_graphs(problems):
        others.extend(set(psutil.Process().children()) - before)
        if interrupted:
            raise KeyboardInterrupt
        statuses.extend(other.wait() for other in others)

    monkeypatch.setattr(first_run, "is_first_run", lambda: True)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(first_run, "_compile_graphs", in_place_of_the_graphs)
    with pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        first_run.compile_side_by_side([em.prepare(two_groups, em.Gaussian(), 2)], silent)
    assert statuses == ([] if interrupted else [0])
    assert psutil.wait_procs(others, 10) == (others, [])
    assert len(others) == 1
