"""Performance measures, each with its Monte Carlo standard error."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comparisons.studies.outcome import Estimate
from em import Array


class Measure(NamedTuple):
    """`replicates` is how many it rests on."""

    value: float | None
    mc_error: float | None
    replicates: int


def average(values: Array) -> Measure:
    """Of the values that exist."""
    kept = values[np.isfinite(values)]
    n = len(kept)
    if not n:
        return Measure(None, None, 0)
    error = float(kept.std(ddof=1)) / math.sqrt(n) if n > 1 else None
    return Measure(float(kept.mean()), error, n)


def rate(happened: Sequence[bool] | Array) -> Measure:
    """The error is √(p(1 - p) / n), with p kept half a replicate from 0 and 1, where it would claim certainty."""
    n = len(happened)
    share = float(np.mean(happened))
    p = min(max(share, 0.5 / n), 1 - 0.5 / n)
    return Measure(share, math.sqrt(p * (1 - p) / n), n)


def performance(estimates: Sequence[Estimate], truth: float) -> dict[str, Measure]:
    """Coverage is over every replicate, so that one without an interval is a miss."""
    value, _, lower, upper = np.array(estimates, float).T
    return {
        "bias": average(value - truth),
        "rmse": _root(average((value - truth) ** 2)),
        "coverage": rate((lower <= truth) & (truth <= upper)),
        "width": average(upper - lower),
        "no_interval": rate(np.isnan(upper - lower)),
    }


@np.errstate(all="ignore")
def gap(em: Sequence[Estimate], posterior: Sequence[Estimate]) -> Measure:
    """The mean distance from EM's estimate to the posterior mean, in posterior sds."""
    estimate, _, _, _ = np.array(em, float).T
    mean, sd, _, _ = np.array(posterior, float).T
    return average(np.abs(mean - estimate) / sd)


def _root(square: Measure) -> Measure:
    """The error follows by the delta method."""
    if not square.value:
        return square
    root = math.sqrt(square.value)
    error = None if square.mc_error is None else square.mc_error / (2 * root)
    return Measure(root, error, square.replicates)
