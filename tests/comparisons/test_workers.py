import gc
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from distributed import KilledWorker, LocalCluster

import em
from comparisons.workers import cores, replicate_mapper, runner

UNGUARDED_SCRIPT = """
import os, pathlib, time
from comparisons.workers import replicate_mapper

parent = os.getpid()

def work(index):
    if os.getpid() == parent:
        return time.sleep(0.1)
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(600)

with replicate_mapper(None) as mapper:
    list(mapper(work, range(200)))
"""
OWN_CLASS_SCRIPT = """
import os, time
from comparisons.workers import runner

class Own:
    def where(self):
        time.sleep(0.01)
        return self, os.getpid()

with runner(None, startup=0) as run:
    returned = [result for _, result in run(Own.where, [Own() for _ in range(8)])]
assert all(type(own) is Own for own, _ in returned) and returned[-1][1] != os.getpid()
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_short_job_stays_in_this_process_and_reports_progress():
    shares = []
    with replicate_mapper(None, lambda stage, share: shares.append(share)) as mapper:
        assert list(mapper(lambda i: (i, os.getpid()), range(450))) == [(i, os.getpid()) for i in range(450)]
        assert list(mapper(str, range(0))) == []
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_long_job_goes_to_single_threaded_workers_and_keeps_its_order():
    def work(index):
        time.sleep(0.3 if index in (1, 2) else 0)
        return index, os.getpid(), os.environ.get("NUMBA_NUM_THREADS")

    with replicate_mapper(None) as mapper:
        indices, pids, threads = zip(*mapper(work, range(100)), strict=True)
    assert indices == tuple(range(100))
    assert os.getpid() not in pids[2:] and set(threads[2:]) == {"1"}
    assert not any(map(psutil.pid_exists, pids[2:]))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_never_outlive_their_parent(stop, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    parent = subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == min(cores(), 198))
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(stop)
        assert parent.wait(5) == -stop
        wait_until(lambda: not any(map(running, children)), 5)
    finally:
        parent.kill()


def test_an_unreachable_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr("comparisons.workers._CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(em.InputError, match="cannot reach"), replicate_mapper(address):
            pass


def test_a_missing_dask_is_bad_input(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(em.InputError, match=r"mixcheck\[dask\]"), replicate_mapper("anywhere"):
        pass


def test_a_class_defined_in_the_script_reaches_the_workers_and_comes_back(tmp_path):
    (tmp_path / "script.py").write_text(OWN_CLASS_SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)


def test_a_caller_that_stops_early_gets_no_warning_and_leaves_no_worker(recwarn):
    with pytest.raises(KeyboardInterrupt), runner(None, startup=0) as run:
        for _, pid in run(lambda item: time.sleep(0.05) or os.getpid(), range(1000)):
            if pid != os.getpid():
                raise KeyboardInterrupt
    gc.collect()
    assert not psutil.pid_exists(pid) and not recwarn.list


@pytest.fixture
def one_thread_cluster():
    scheduler = {"dashboard": False, "allowed_failures": 0}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": scheduler}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_of_one_thread_is_used_and_a_task_that_it_gives_up_is_an_error(one_thread_cluster):
    with replicate_mapper(one_thread_cluster) as mapper:
        indices, pids = zip(*mapper(lambda i: (i, os.getpid()), range(450)), strict=True)
        assert indices == tuple(range(450)) and os.getpid() not in pids
        with pytest.raises(KilledWorker):
            list(mapper(os._exit, range(1)))
