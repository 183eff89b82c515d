"""A 200-replicate study against a loop that builds and samples a stock PyMC model for each replicate."""

import argparse
import json
import time

import arviz as az
import numpy as np
import pymc as pm

import comparisons

WEIGHTS, MEANS, SDS, ROWS = np.array([0.4, 0.6]), np.array([-3.0, 3.0]), np.array([1.0, 1.0]), 300


def stock_replicate(seed: int) -> float:
    """Simulate, build, sample with every default, and sort. Returns the least ESS, bulk or tail."""
    rng = np.random.default_rng(seed)
    components = rng.choice(2, ROWS, p=WEIGHTS)
    x = rng.normal(MEANS[components], SDS[components])
    with pm.Model():
        weights = pm.Dirichlet("weights", np.ones(2))
        means = pm.Normal("means", x.mean(), 2 * x.std(), shape=2)
        variances = pm.InverseGamma("variances", 1, 0.0125 * x.var(), shape=2)
        pm.NormalMixture("x", weights, means, sigma=pm.math.sqrt(variances), observed=x)
        posterior = pm.sample(random_seed=seed, progressbar=False).posterior
    order = posterior["means"].to_numpy().argsort(-1)
    draws = {name: np.take_along_axis(posterior[name].to_numpy(), order, -1) for name in posterior.data_vars}
    trace = az.from_dict({"posterior": draws})
    return min(float(ess.min()) for method in ("bulk", "tail") for ess in az.ess(trace, method=method).values())


def run(replicates: int = 200, timed: int = 10) -> list[dict]:
    """Both sides start with warm compile caches; starting the workers counts against the study."""
    truth = {"weights": WEIGHTS, "means": MEANS, "sds": SDS}
    comparisons.study(truth, sizes=[ROWS], replicates=2, seed=1)
    began = time.perf_counter()
    study = comparisons.study(truth, sizes=[ROWS], replicates=replicates)
    ours_seconds = time.perf_counter() - began
    stock_replicate(timed)
    began = time.perf_counter()
    theirs = [stock_replicate(seed) for seed in range(timed)]
    peer_seconds = (time.perf_counter() - began) * replicates / timed
    ours = [outcome.min_ess or 0.0 for outcome in study.outcomes.values()]
    note = (
        f"The loop was timed on {timed} replicates after a warm-up, and scaled. A replicate's least ESS: median "
        f"{np.median(ours):,.0f} against {np.median(theirs):,.0f}, lowest {min(ours):,.0f} against {min(theirs):,.0f}."
    )
    if np.median(ours) < np.median(theirs) or min(ours) < min(theirs):
        raise AssertionError(f"the study's ESS is the lower, so the times cannot be compared. {note}")
    work = f"{replicates}-replicate study: two normals, {ROWS} rows"
    times = {"ours_seconds": ours_seconds, "peer_seconds": peer_seconds}
    return [{"work": work, "peer": "a stock PyMC model per replicate", **times, "target": 5, "note": note}]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--timed", type=int, default=10, help="replicates on which the loop is timed")
    print(json.dumps(run(**vars(parser.parse_args())), indent=1))
