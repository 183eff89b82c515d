"""Whole fits with default settings, to a likelihood at least as high as scikit-learn's.

MIXCHECK_CASES may name a JSON list of further cases (file, family, columns, covariance, k, count_column), which then
replaces the bundled ones.
"""

import json
import os
from pathlib import Path

import pandas as pd
from sklearn.mixture import GaussianMixture
from timing import groups, race, require, timed

import comparisons
import em

DATA = Path(__file__).parents[1] / "tests" / "data"


def real_cases():
    if listing := os.environ.get("MIXCHECK_CASES"):
        for case in json.loads(Path(listing).read_text()):
            if case["family"] == "gaussian" and not case.get("missing"):
                frame = pd.read_csv(Path(listing).with_name(case["file"]))
                rows = frame.index.repeat(frame[case["count_column"]]) if "count_column" in case else frame.index
                yield frame.loc[rows, case["columns"]], case["covariance"], case["k"]
        return
    faithful = pd.DataFrame(comparisons.scenario("faithful").x)
    galaxies, iris, penguins = (pd.read_csv(DATA / f"{name}.csv") for name in ("galaxies", "iris", "penguins"))
    yield from [(faithful[[name]], "full", 2) for name in faithful] + [(faithful, "full", 2), (faithful, "tied", 3)]
    yield from [(galaxies, "full", 3), (galaxies, "full", 4), (galaxies, "tied", 4), (penguins, "full", 3)]
    yield from [(iris, structure, 3) for structure in ("full", "tied", "diag", "spherical")]


def both(x, structure, k, repeats, **theirs):
    ours_seconds, fit = timed(lambda: em.fit(x, em.Gaussian(structure), k), repeats)
    peer_seconds, model = timed(
        lambda: GaussianMixture(k, covariance_type=structure, random_state=0, **theirs).fit(x), repeats
    )
    require(fit.log_likelihood >= model.score(x) * len(x) - 1e-4, "scikit-learn's likelihood is higher")
    return ours_seconds, peer_seconds


def run():
    large = [both(groups(2**20, 2, 5, seed)[0], "full", 5, 2) for seed in range(3)]
    real = [
        both(x.to_numpy(float), structure, k, 2, n_init=20, tol=1e-8, max_iter=10_000)
        for x, structure, k in real_cases()
    ]
    ratios = ", ".join(f"{peer / ours:.1f}" for ours, peer in large)
    return [
        race(
            "default fit, 2^20 × 2, K = 5, three data sets",
            "scikit-learn, defaults",
            *map(sum, zip(*large, strict=True)),
            5,
            f"each: {ratios}",
        ),
        race(
            f"default fits of {len(real)} real Gaussian cases",
            "scikit-learn, n_init=20, tol=1e-8",
            *map(sum, zip(*real, strict=True)),
            3,
        ),
    ]
