"""Time mixcheck beside its peers in one run, check that the answers match, and print the ratios.

    uv run --group benchmarks python benchmarks/run.py [PART ...]

Exits 1 if a ratio is under its target. `stephens` needs Rscript with label.switching, `selection` mclust, and
`covariates` flexmix and poLCA.
"""

import argparse
import os
import platform
import sys
from importlib import import_module

from comparisons.terminal import table

RACES = ("iterations", "covariates", "default_fits", "selection", "whole_process", "stephens", "study_cost")
WITHOUT_PEERS = ("features", "own_model")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*RACES, *WITHOUT_PEERS], help="default: all")
    parts, short = parser.parse_args().parts or [*RACES, *WITHOUT_PEERS], False
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for part in parts:
        results = import_module(part).run()
        if part in WITHOUT_PEERS:
            print("\n" + table(["work", "result"], results), flush=True)
            continue
        rows = []
        for r in results:
            ratio = r["peer_seconds"] / r["ours_seconds"]
            short |= ratio < r["target"]
            times = (f"{r[side]:.3g} s" for side in ("ours_seconds", "peer_seconds"))
            rows.append(
                [
                    r["work"],
                    r["peer"],
                    *times,
                    f"{ratio:.1f}×",
                    f"{r['target']}×" + " SHORT" * (ratio < r["target"]),
                    r.get("note", ""),
                ]
            )
        print("\n" + table(["work", "peer", "ours", "peer's", "ratio", "target", ""], rows), flush=True)
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
