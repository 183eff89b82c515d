"""Studies of a family from outside the package."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import comparisons
import em
from comparisons.studies.truth import read_truth

SOURCE = Path(__file__).parents[3] / "examples" / "weibull.py"
EXAMPLE = runpy.run_path(str(SOURCE))
Weibull = EXAMPLE["Weibull"]
TRUTH = {"weights": [0.5, 0.5], "scale": [900, 100], "shape": [8, 2]}
SETTINGS = {"sizes": [200], "replicates": 4, "draws": 150}


class WithoutTwin(Weibull):
    twin = None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("weibull")


@pytest.fixture(scope="module")
def study(folder):
    return comparisons.study(TRUTH, Weibull(), out=folder, **SETTINGS)


def test_every_method_finds_the_truth(study):
    assert list(study.true_values().values()) == [0.5, 0.5, 900, 100, 8, 2]
    for outcome in study.outcomes.values():
        for quantity, truth in study.true_values().items():
            assert all(abs(found.value - truth) < 4.5 * found.sd for found in outcome.estimates[quantity].values())


def test_its_folder_opens_only_with_the_family(study, folder):
    assert comparisons.load_study(folder, Weibull()).to_dict() == study.to_dict()
    with pytest.raises(em.InputError, match="'weibull' is not built in"):
        comparisons.load_study(folder)
    with pytest.raises(em.InputError, match="stored with the family 'weibull'"):
        comparisons.load_study(folder, em.Exponential())


def test_a_script_resumes_it_in_worker_processes(study, folder, tmp_path):
    """With no time to repay, every replicate after the first two goes to a worker.

    The draws are not compared: a twin that has just been compiled differs from the cached one in its last digits.
    """
    settings = SETTINGS | {"replicates": 5}
    (tmp_path / "study.json").write_text(json.dumps(json.loads((folder / "study.json").read_text()) | settings))
    first, *_ = (folder / "replicates.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "replicates.jsonl").write_text(first)
    definitions, _ = SOURCE.read_text().split('if __name__ == "__main__":')
    (tmp_path / "script.py").write_text(
        f"{definitions}\n"
        "from comparisons.studies import running\n"
        "running.WORKER_STARTUP = -1\n"
        f"comparisons.study({TRUTH}, Weibull(), out='.', **{settings})\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    resumed = comparisons.load_study(tmp_path, Weibull())
    assert (len(resumed.outcomes), resumed.failures) == (5, {})
    for task, outcome in study.outcomes.items():
        for quantity, found in resumed.outcomes[task].estimates.items():
            assert found["EM"] == outcome.estimate(quantity, "EM")
            assert found["MAP"] == pytest.approx(outcome.estimate(quantity, "MAP"))


def test_a_fit_and_a_saved_fit_state_the_same_truth(tmp_path):
    fit = em.fit({"hours": EXAMPLE["lifetimes"](200)}, Weibull(), 2)
    em.save(fit, tmp_path / "fit.json")
    for given in ((fit,), (fit, Weibull()), (tmp_path / "fit.json", Weibull()), (fit.parameters, Weibull())):
        assert read_truth(*given).point == pytest.approx(fit.point)
    with pytest.raises(em.InputError, match="not built in"):
        read_truth(tmp_path / "fit.json")
    with pytest.raises(em.InputError, match="its own family"):
        read_truth("two-normals", Weibull())


def test_positive_parameters_are_separated_in_logs():
    truth = read_truth(TRUTH, Weibull()).separated(0)
    assert truth.model.unpack(truth.point)["scale"] == pytest.approx([300, 300])
    values = truth.rows(2000, np.random.default_rng(0)).values[0]
    assert stats.kstest(values, stats.weibull_min(4, scale=300).cdf).pvalue > 1e-3


def test_without_a_twin_no_replicate_is_run():
    with pytest.raises(em.InputError, match="twin"):
        comparisons.study(TRUTH, WithoutTwin(), **SETTINGS)


def test_a_firm_prior_moves_the_posterior_and_not_the_estimate():
    x = 50 * np.random.default_rng(0).weibull(2, 40)
    priors = {"default": None, "firm": {"shape": {"mu": np.log(4), "sigma": 0.01}}}
    result = comparisons.prior_sensitivity(x, Weibull(), 1, priors, draws=300)
    default, firm = (line for line in result.table if line.quantity == "shape[1]")
    shape, _, _ = stats.weibull_min.fit(x, floc=0)
    assert default.estimate == firm.estimate == pytest.approx(shape, rel=1e-4)
    assert abs(default.mean - shape) < default.sd
    assert firm.mean == pytest.approx(4, rel=0.05)
