"""Does `select` choose as well with its bounds as with a full search of every model?

    uv run python benchmarks/bounds.py [FIRST LAST]

The problems are those of `hostile.py` that a full search of 14 structures can afford. K runs to one more than theirs.
"""

import argparse
import sys
import time

from hostile_problems import problem

import comparisons

MOST_CELLS, MOST_COLUMNS = 40_000, 6
SAME = 0.01  # of BIC


def excess(index):
    """Of the BIC of the default choice."""
    case, choices, seconds = problem(index), [], []
    if case.x.size > MOST_CELLS or case.x.shape[1] > MOST_COLUMNS:
        return None
    for search_all in (False, True):
        began = time.process_time()
        choices.append(comparisons.select(case.x, ks=range(1, case.k + 2), search_all=search_all).best)
        seconds.append(time.process_time() - began)
    gap = choices[0].bic - choices[1].bic
    models = "; ".join(
        f"{fit.model.title}, K = {fit.model.k}, {s:.1f} s" for fit, s in zip(choices, seconds, strict=True)
    )
    print(f"{index:3} {case.x.shape} {gap:8.2f}  {models}", flush=True)
    return gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("span", nargs="*", type=int, default=[0, 42], metavar="FIRST LAST")
    first, last = parser.parse_args().span
    gaps = [gap for gap in map(excess, range(first, last + 1)) if gap is not None]
    worse, better = sum(gap > SAME for gap in gaps), sum(gap < -SAME for gap in gaps)
    print(f"Of {len(gaps)} choices, {worse} have a higher BIC with the bounds, and {better} a lower one.")
    return int(worse > 0)


if __name__ == "__main__":
    sys.exit(main())
