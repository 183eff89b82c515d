"""The public functions: their signatures, their results, and what they import."""

import inspect
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import comparisons
import em

X = [1, 2, 1, 0, 2, 9, 11, 10, 12, 9]
STORED_STUDY = Path(__file__).parent / "studies" / "format_1"


def true_step(parameters, x):
    return em.fit(x, em.Poisson(), 2, start=parameters, max_iter=1, accelerate=False).parameters


RESULTS = {
    "compare": lambda: comparisons.compare(X, em.Poisson(), 2, posterior=False),
    "audit": lambda: comparisons.audit(X, em.fit(X, em.Poisson(), 2).parameters, em.Poisson(), posterior=False),
    "select": lambda: comparisons.select(X, em.Poisson(), [1, 2]),
    "check_step": lambda: comparisons.check_step(true_step, X, em.Poisson(), 2, tries=2),
    "load_study": lambda: comparisons.load_study(STORED_STUDY),
}


@pytest.mark.parametrize("name", sorted(set(comparisons.__all__) - {"figures", "Report"}))
def test_a_signature_names_every_option(name):
    parameters = inspect.signature(getattr(comparisons, name)).parameters.values()
    assert not [p for p in parameters if p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_shows_itself_the_same_after_pickling(name):
    result = RESULTS[name]()
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result) and "object at" not in str(result)
    assert json.dumps(copy.to_dict(), allow_nan=False) == json.dumps(result.to_dict())
    assert copy.exit_status == 0
    assert isinstance(copy, comparisons.Report) == (name in ("compare", "audit"))


def test_what_needs_no_pymc_imports_none_and_printing_imports_no_matplotlib():
    code = f"""
import sys, comparisons, em
steps = em.fit({X}, em.Poisson(), 2, start=dict(weights=[0.5, 0.5], rate=[1, 5]), accelerate=False).steps
print(comparisons.select({X}, em.Poisson(), [1, 2]))
print(comparisons.check_history({X}, steps, em.Poisson()))
print(comparisons.load_study({str(STORED_STUDY)!r}))
assert not {{"pymc", "pytensor", "matplotlib"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
