"""Times of the features that have no peer here, scaling, memory, and first runs."""

import os
import runpy
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from timing import groups, timed
from whole_process import MIXCHECK

import comparisons
import em
from comparisons.files.reading import read_table

WEIBULL = str(Path(__file__).parents[1] / "examples" / "weibull.py")


def with_errors(x, family, k, **roles):
    return lambda: em.fit(x, family, k, **roles).standard_errors


def fits(n, rng):
    x, z = groups(n, 4, 3, seed=1)[0], rng.integers(3, size=n)
    holed = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    yield from {
        f"{s}, 4 columns": with_errors(x, em.Gaussian(s), 3)
        for s in ("full", "tied", "diag", "spherical", "VEV", "VVE")
    }.items()
    yield "full, 10% blank", with_errors(holed, em.Gaussian(), 3)
    yield "full, for the MAP", lambda: em.fit(x, em.Gaussian(), 3, prior={}).standard_errors
    yield "t, 4 columns", with_errors(x + 0.3 * rng.standard_t(3, (n, 1)) * rng.normal(size=x.shape), em.Student(), 3)
    yield "multinomial, 3 colours", with_errors(rng.multinomial(20, (1 + 2 * np.eye(3))[z] / 5), em.Multinomial(), 3)
    yield "negative binomial", with_errors(rng.negative_binomial(5, 1 / (1 + 6.0**z)), em.NegativeBinomial(), 3)
    yield "gamma", with_errors(rng.gamma(8, 4.0**z), em.Gamma(), 3)
    yield "lognormal", with_errors(rng.lognormal(1.5 * z, 0.4), em.LogNormal(), 3)
    yield "binomial", with_errors(rng.binomial(30, (z + 1) / 4), em.Binomial(30), 3)
    yield "poisson", with_errors(rng.poisson(4.0**z), em.Poisson(), 3)
    yield "exponential", with_errors(rng.exponential(10.0**z), em.Exponential(), 3)
    yield "categorical, 10 columns", with_errors(rng.random((n, 10)) < rng.random((3, 10))[z], em.Categorical(), 3)
    yield "Weibull, from outside", with_errors(4.0**z * rng.weibull(3, n), runpy.run_path(WEIBULL)["Weibull"](), 3)


def with_covariates(n, rng):
    x, names = dict(zip("abc", rng.normal(size=(3, n)), strict=True)), list("abc")
    z = (np.outer(x["a"], [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(1)
    linear, level = z + (z - 1) * x["b"] / 2, rng.normal(4 * z)
    for name, family, y in (
        ("linear", em.Gaussian(), rng.normal(linear, 0.3)),
        ("Poisson", em.Poisson(), rng.poisson(np.exp(1 + linear))),
        ("logistic", em.Binomial(20), rng.binomial(20, 1 / (1 + np.exp(2 - 2 * linear)))),
    ):
        yield f"{name} regression, 3 predictors", with_errors(x | {"y": y}, family, 3, predictors=names)
    yield "3 class predictors", with_errors(x | {"y": level}, em.Gaussian(), 3, class_predictors=names)
    yield "case weights", with_errors(level, em.Gaussian(), 3, case_weights=rng.lognormal(size=n))
    mixed = {"y": level, "events": rng.poisson(1 + 3 * z), "level": rng.binomial(2, (1 + z) / 4)}
    product = em.Product(em.Gaussian(columns=["y"]), em.Poisson(columns=["events"]), em.Categorical(columns=["level"]))
    yield "a product of 3 families", with_errors(mixed, product, 3)


def whole_features(n, folder):
    x = groups(n, 2, 3, seed=2)[0]
    np.savetxt(path := Path(folder, f"{n}.csv"), x, "%.8g", ",", header="a,b", comments="")
    fit, report = em.fit(x, em.Gaussian(), 3, max_iter=3), comparisons.compare(x, em.Gaussian(), 3, posterior=False)
    yield "read a CSV file, 2 columns", lambda: dict(read_table(path).columns)
    yield (
        "`mixcheck fit`, whole process",
        lambda: subprocess.run([MIXCHECK, "fit", path, "-k", "3"], capture_output=True, check=True),
    )
    yield "select, K = 1 to 4", lambda: comparisons.select(x, em.Gaussian(), range(1, 5))
    yield "select, all structures, K = 1 to 4", lambda: comparisons.select(x, ks=range(1, 5))
    yield "audit, no posterior", lambda: comparisons.audit(x, fit, posterior=False)
    yield "the page", report.to_html


def scaling():
    seconds = []
    for n in (10**6, 10**7):
        x, start = groups(n, 2, 10)
        seconds.append(
            timed(partial(em.fit, x, em.Gaussian(), 10, start=start, accelerate=False, tol=0, max_iter=10), 2)[0]
        )
    tracemalloc.start()
    em.fit(x, em.Gaussian(), 10, start=start, max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield (
        "ten iterations, 2 columns, K = 10",
        f"{seconds[0]:.2f} s for 1 million rows, {seconds[1]:.2f} s for 10 million",
    )
    yield (
        "peak memory beyond the data, 10 million × 2, K = 10",
        f"{peak / 1e6:.0f} MB; the data is {x.nbytes / 1e6:.0f} MB",
    )


def first_runs(folder):
    cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/numba", "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor"}
    for words in (["--help"], ["fit", f"{folder}/1000.csv"], ["demo"]):
        first, second = (
            timed(lambda w=words: subprocess.run([MIXCHECK, *w], env=cold, capture_output=True, check=True), 1)[0]
            for _ in range(2)
        )
        yield f"`mixcheck {words[0]}`", f"{first:.1f} s the first time, then {second:.1f} s"


def run():
    """Pairs of what was measured and the result."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for n in (1000, 10**6):
            rng = np.random.default_rng(n)
            fitted = [
                (f"fit with errors, K = 3: {name}", work) for name, work in (*fits(n, rng), *with_covariates(n, rng))
            ]
            for name, work in (*fitted, *whole_features(n, folder)):
                found.setdefault(name, []).append(f"{timed(work, 2 if n == 1000 else 1)[0]:.2f} s for {n:,} rows")
        return [*((name, ", ".join(times)) for name, times in found.items()), *scaling(), *first_runs(folder)]
