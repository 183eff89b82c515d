"""Stephens' relabelling against R's label.switching, on 4,000 draws × 1,000 rows. Needs `Rscript` on PATH.

Both sides are handed the membership probabilities ready made. Ours is timed on the whole of `align`, which also
runs two more methods as checks and computes the diagnostics.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax

from comparisons.labels import align, permute
from comparisons.labels.permutations import agreement

CHAINS, DRAWS, ROWS = 4, 1000, 1000
TARGET = 20

_R = """
args <- commandArgs(TRUE)
size <- as.integer(args[3:5])
p <- array(readBin(args[1], "double", prod(size)), size)
library(label.switching)
seconds <- system.time(result <- stephens(p))[["elapsed"]]
write.table(result$permutations - 1, args[2], row.names = FALSE, col.names = FALSE)
cat(seconds)
"""


def run() -> list[dict]:
    """One row per number of components; `target` is the least ratio of the peer's time to ours."""
    rscript = shutil.which("Rscript")
    if rscript is None:
        raise RuntimeError("this benchmark needs Rscript on PATH, with the package label.switching")
    return [_race(rscript, k) for k in (3, 6)]


def _race(rscript: str, k: int) -> dict:
    draws, probabilities = _problem(k, np.random.default_rng(k))
    ours_seconds, ours = min((_ours(draws, probabilities) for _ in range(3)), key=lambda timed: timed[0])
    peer_seconds, theirs = _peer(rscript, probabilities)
    share = agreement(ours, theirs)
    if share < 0.99:
        raise RuntimeError(f"with K = {k}, only {share:.1%} of the permutations equal R's")
    return {
        "work": f"Stephens, {CHAINS * DRAWS:,} draws × {ROWS:,} rows, K = {k}",
        "peer": "R label.switching",
        "ours_seconds": ours_seconds,
        "peer_seconds": peer_seconds,
        "target": TARGET,
        "agreement": share,
    }


def _problem(k: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Draws around overlapping normal components, each randomly permuted, and their probabilities (T, K, rows)."""
    means, shape = 2.6 * np.arange(k), (CHAINS, DRAWS, k)
    y = rng.normal(rng.choice(means, ROWS))
    draws = {
        "mu": rng.normal(means, 0.2, shape),
        "sd": rng.lognormal(0, 0.1, shape),
        "w": rng.dirichlet(np.full(k, 50), shape[:2]),
    }
    draws = permute(draws, rng.random(shape).argsort(axis=2))
    mu, sd, w = (values.reshape(-1, k, 1) for values in draws.values())
    return draws, softmax(np.log(w / sd) - ((y - mu) / sd) ** 2 / 2, axis=1)


def _ours(draws: dict[str, np.ndarray], probabilities: np.ndarray) -> tuple[float, np.ndarray]:
    n, k, _ = probabilities.shape
    numbered = {**draws, "number": np.arange(n).repeat(k).reshape(CHAINS, DRAWS, k)}
    start = time.perf_counter()
    result = align(numbered, responsibilities=lambda chunk: probabilities[chunk["number"][:, 0]])
    return time.perf_counter() - start, result.permutations.reshape(n, k)


def _peer(rscript: str, probabilities: np.ndarray) -> tuple[float, np.ndarray]:
    n, k, rows = probabilities.shape
    with tempfile.TemporaryDirectory() as folder:
        script, source, answer = (Path(folder) / name for name in ("stephens.R", "p.bin", "permutations.txt"))
        script.write_text(_R)
        probabilities.transpose(1, 2, 0).tofile(source)  # R reads it as (draws, rows, K)
        command = [rscript, script, source, answer, n, rows, k]
        seconds = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
        return float(seconds.split()[-1]), np.loadtxt(answer, dtype=int)


if __name__ == "__main__":
    for row in run():
        print(f"{row['work']}: {row['ours_seconds']:.2f} s against {row['peer_seconds']:.1f} s")
