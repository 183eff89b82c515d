"""Is the log-likelihood that a fit claims the one that its parameters have?"""

import math
from dataclasses import replace

import numpy as np

from comparisons.audits.given import Given
from comparisons.audits.precision import half_unit
from comparisons.verdict import tolerances
from comparisons.verdict.checks import Check, rounding
from em.result import Finding
from em.step import step

_STALE_STEPS = 10  # gains shrink from step to step, so the last one may be several times the next


def with_claim(check: Check, given: Given, level: float, highest: float) -> Check:
    """`same_likelihood`, extended to the claim. Within their printed digits the values give `level` to `highest`."""
    if given.claimed is None or check.status != "holds":
        return check
    problem, claim = given.problem, given.claimed
    model, n = problem.model, problem.data.n_observations
    after = step(model, problem.data, step(model, problem.data, given.point[None]).after).log_likelihood[0]
    stale = min(_STALE_STEPS * abs(after - level), tolerances.CLOSE + abs(highest - level))
    constant = model.family.constant(problem.in_memory)
    readings = {
        "": (1, 0),
        "a mean per row, not the total": (1 / n, 0),
        "the total without its constant term": (1, constant),
        "a mean per row, without the constant term": (1 / n, constant),
        "the total with its sign reversed": (-1, 0),
        "-2 times the total": (-2, 0),
        "a logarithm to base 10": (1 / math.log(10), 0),
        "a logarithm to base 2": (1 / math.log(2), 0),
    }
    printed = float(half_unit(np.array(claim)))
    for reading, (factor, dropped) in readings.items():
        total, allowed = (
            claim / factor + dropped,
            tolerances.SAME_OPTIMUM + rounding(problem, level) + printed / abs(factor),
        )
        if level - allowed - stale <= total <= max(level, highest) + allowed + stale:
            if reading:
                return _wrong(check, claim, level, f"The claim is {reading}; report the total, with every constant.")
            lag = "" if level - allowed <= total <= max(level, highest) + allowed else " to within a step"
            return replace(check, detail=f"{check.detail}; the claimed {claim:.8g} is right{lag}")
    return _wrong(
        check,
        claim,
        level,
        "Check the density, that sds and variances are not mixed up, and that the data is the same.",
    )


def _wrong(check: Check, claim: float, level: float, advice: str) -> Check:
    detail = f"the claimed log-likelihood is {claim:.8g}, but EM and PyMC both give {level:.8g}"
    return Check(check.name, "fails", detail, (Finding("wrong_likelihood", f"T{detail[1:]}. {advice}"),))
