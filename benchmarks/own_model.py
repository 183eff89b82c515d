"""Times of the checks against a user's own model: two regression lines, after compiling. They have no peer."""

import subprocess
from functools import partial

import numpy as np
import pymc as pm
from scipy.stats import norm
from timing import timed
from whole_process import MIXCHECK

import comparisons
from em.storage import to_json

SIZES = (200, 10_000, 100_000)
MOST_SAMPLED = 10_000


def lines(n):
    """The model and its exact EM step."""
    rng = np.random.default_rng(n)
    x = np.column_stack([np.ones(n), rng.uniform(0, 4, n)])
    y = np.where(rng.random(n) < 0.4, x @ [1, 0.5], x @ [4, -1]) + rng.normal(0, 0.4, n)
    with pm.Model() as model:
        w, sigma = pm.Dirichlet("w", np.ones(2)), pm.HalfNormal("sigma", 1, shape=2)
        pm.Mixture("y", w, pm.Normal.dist(x @ pm.Normal("beta", 0, 5, shape=(2, 2)), sigma), observed=y)

    def step(p):
        r = p["w"] * norm.pdf(y[:, None], x @ p["beta"], p["sigma"])
        r /= r.sum(1, keepdims=True)
        beta = np.column_stack([np.linalg.solve(x.T * own @ x, x.T @ (own * y)) for own in r.T])
        return {"w": r.mean(0), "beta": beta, "sigma": np.sqrt((r * (y[:, None] - x @ beta) ** 2).sum(0) / r.sum(0))}

    return model, step


def small_model():
    model, _ = lines(SIZES[0])
    return model


def works(n):
    model, step = lines(n)
    history = [{"w": np.full(2, 0.5), "beta": np.array([[1.0, 4.0], [0.3, -0.7]]), "sigma": np.ones(2)}]
    for _ in range(60):
        history.append(step(history[-1]))
    yield "audit, no posterior", lambda: comparisons.audit(model, history[-1], posterior=False).verdict.em
    if n <= MOST_SAMPLED:
        yield "audit", lambda: comparisons.audit(model, history[-1]).verdict.em
    yield "check_step", lambda: comparisons.check_step(step, model).verdict
    yield "check_history, 20 steps", lambda: comparisons.check_history(model, history[:21]).verdict
    if n == SIZES[0]:
        yield "`mixcheck audit --model`, whole process", partial(by_command, history[-1])


def by_command(estimates):
    words = [MIXCHECK, "audit", "--model", f"{__file__}:small_model", "--fit", to_json(estimates)]
    return subprocess.run(words, capture_output=True, check=True, text=True).stdout.split()[2].strip(":").lower()


def run():
    """Pairs of what was measured and the result."""
    comparisons.check_step(*lines(SIZES[0])[::-1], tries=1)  # compiles
    found = []
    for n in SIZES:
        for name, work in works(n):
            seconds, verdict = timed(work, 2 if n <= MOST_SAMPLED else 1)
            assert verdict == "confirmed", (name, n, verdict)
            found.append((f"{name}, {n:,} rows", f"{seconds:.1f} s"))
    return found
