"""`mixcheck compare` against a hand-written script: whole processes, warm caches, seconds per 1,000 least ESS."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import race, require, timed

MIXCHECK = Path(sys.executable).with_name("mixcheck")
TARGETS = {1000: 4, 100_000: 10}


def launch(*words):
    return timed(lambda: json.loads(subprocess.run(words, capture_output=True, check=True).stdout), 1)


def both(rows):
    rng = np.random.default_rng(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.csv")
        np.savetxt(
            path,
            np.where(rng.random(rows) < 0.3, rng.normal(-5, 1, rows), rng.normal(5, 4, rows)),
            header="x",
            comments="",
        )
        script = sys.executable, Path(__file__).with_name("stock_script.py"), path
        launch(*script, "--warm")  # PyTensor compiles the stock model anew for each size of data
        return launch(MIXCHECK, "compare", path, "--json", "-"), launch(*script)


def run():
    launch(MIXCHECK, "demo", "two-normals", "--json", "-")  # warms our caches
    results = []
    for rows, target in TARGETS.items():
        (ours_seconds, report), (peer_seconds, peer) = both(rows)
        posterior = report["posterior"]
        gaps = (np.ravel(posterior["mean"]["means"]) - peer["means"]) / np.ravel(posterior["sd"]["means"])
        require(np.abs(gaps).max() < 0.25, "the posterior means")
        note = f"ours {ours_seconds:.1f} s, ESS {posterior['min_ess']:.0f}; "
        note += f"the script {peer_seconds:.1f} s, ESS {peer['ess']:.0f}"
        per_thousand = 1000 * ours_seconds / posterior["min_ess"], 1000 * peer_seconds / peer["ess"]
        results.append(race(f"compare, {rows:,} rows, per 1,000 ESS", "stock script", *per_thousand, target, note))
    return results
