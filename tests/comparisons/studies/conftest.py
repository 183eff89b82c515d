import json

import pytest

import comparisons
import em

TRUTH = {"weights": [0.4, 0.6], "p": [0.8, 0.2]}


@pytest.fixture(scope="session")
def run_study():
    def run(truth=TRUTH, **changes):
        settings = {"sizes": [150], "replicates": 6, "draws": 150, "most_rounds": 1} | changes
        return comparisons.study(truth, em.Binomial(12), **settings)

    return run


@pytest.fixture(scope="session")
def words():
    """The command for the same study as `run_study`."""
    options = "--family binomial --trials 12 --sizes 150 --replicates 6 --draws 150 --rounds 1"
    return ["study", "--truth", json.dumps(TRUTH), *options.split()]


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="session")
def uninterrupted(run_study, stored):
    return run_study(out=stored)
