import json
import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import comparisons
from comparisons.cli.main import main

DATA = Path(__file__).parent / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data_folder():
    return DATA


@pytest.fixture(scope="session")
def dataset():
    def read(name):
        bundled = name in ("faithful", "marbles", "two-normals")
        return pd.DataFrame(comparisons.scenario(name).x) if bundled else pd.read_csv(DATA / f"{name}.csv")

    return read


@pytest.fixture
def two_groups():
    """200 draws of N(0, 1) and 200 of N(6, 1)."""
    return np.random.default_rng(0).normal(np.repeat([0.0, 6.0], 200))


@pytest.fixture
def mixcheck(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        report = json.loads(out, parse_constant=refuse) if out.startswith("{") else None
        return SimpleNamespace(status=status, out=out, err=err, json=report)

    return run


@pytest.fixture(scope="session")
def user_models():
    """The names in user_models.py, which tests in other folders cannot import."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "user_models.py")))


@pytest.fixture(scope="session")
def hand_em():
    """The same for hand_em.py."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "hand_em.py")))
