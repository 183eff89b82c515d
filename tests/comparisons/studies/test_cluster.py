"""A real Dask cluster on loopback."""

import json

import psutil
import pytest
from distributed import LocalCluster

from comparisons.cli.main import main


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


def test_a_killed_worker_loses_no_replicate(cluster, run_study, uninterrupted):
    killed = []

    def kill_a_busy_worker(stage, share):
        if share and not killed:
            busy = next(worker for worker in list(cluster.scheduler.workers.values()) if worker.processing)
            killed.append(psutil.Process(cluster.workers[busy.name].pid))
            killed[0].kill()

    result = run_study(scheduler=cluster.scheduler_address, progress=kill_a_busy_worker)
    assert not killed[0].is_running()
    assert result.outcomes == uninterrupted.outcomes


def test_a_bootstrap_on_the_cluster_equals_the_local_one(cluster, tmp_path, capsys):
    (tmp_path / "data.csv").write_text("heads\n" + "0\n1\n2\n1\n8\n9\n7\n9\n" * 5)
    words = ["fit", str(tmp_path / "data.csv"), "--family=binomial", "--trials=10", "--bootstrap=20", "--json=-"]
    found = []
    for more in ([], ["--scheduler", cluster.scheduler_address]):
        assert main([*words, *more]) == 0
        found.append(json.loads(capsys.readouterr().out)["bootstrap"])
    assert found[0] == found[1]
