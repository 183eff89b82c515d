"""Why a fit is off the maximum when iterating longer would not have helped.

A loop that stopped early is off its EM update in every parameter. A loop that converged with one wrong formula is
off in that parameter alone, and the pattern of the difference can name the formula.
"""

import numpy as np

from em.arrays import Array
from em.problem import Problem
from em.result import Finding
from em.step import step

_UNEXPLAINED = 0.05
_ALONE = 1e-4


def systematic(problem: Problem, point: Array, gain: float) -> Finding | None:
    model, cost = problem.model, f"That costs {gain:.3g} of log-likelihood."
    one = step(model, problem.data, point[None])
    by_entry = (one.after[0] - point) * one.score[0]
    by_name = {
        name: abs(float(by_entry[:, where].sum())) for name, where in model.slices.items() if model.free[:, where].any()
    }
    worst = max(by_name, key=lambda name: by_name[name])
    parameter = next(p for p in model.layout if p.name == worst)
    if parameter.kind == "covariance" and by_name[worst] > sum(by_name.values()) / 2:
        sizes = one.after[0, :, 0] * problem.data.n_observations
        given, exact = model.unpack(point)[worst], model.unpack(one.after[0])[worst]
        if found := _inflation(given, exact, np.full_like(sizes, sizes.sum()) if parameter.shared else sizes, cost):
            return found
    if len(by_name) > 1 and sum(by_name.values()) - by_name[worst] < _ALONE * by_name[worst]:
        text = f"Every other parameter has settled, but {worst!r} is not what the M-step gives, so its update is wrong or missing."
        return Finding("wrong_step", f"{text} {cost} Test the step with check_step.")
    return None


def _inflation(given: Array, exact: Array, sizes: Array, cost: str) -> Finding | None:
    """Fit the excess as a ridge on each column, and as covariance / (size - 1), in the metric of the information."""
    whiten, d = np.linalg.inv(np.linalg.cholesky(given)), given.shape[-1]

    def scaled(matrices: Array) -> Array:
        return (np.sqrt(sizes)[:, None, None] * whiten @ matrices @ whiten.swapaxes(1, 2)).ravel()

    def explain(patterns: list[Array]) -> tuple[Array, float]:
        design = np.column_stack([scaled(pattern) for pattern in patterns])
        norms = np.linalg.norm(design, axis=0)
        amounts = np.linalg.lstsq(design / norms, excess)[0] / norms
        return amounts, float(np.sum((excess - design @ amounts) ** 2) / np.sum(excess**2))

    excess = scaled(given - exact)
    (lost,), by_denominator = explain([exact / np.maximum(sizes - 1, 0.1)[:, None, None]])
    ridge, by_ridge = explain([np.diag(unit) for unit in np.eye(d)])
    is_denominator = by_denominator < _UNEXPLAINED and 0.6 < lost < len(sizes) + 0.2
    if is_denominator and (by_denominator < by_ridge or abs(lost - round(lost)) < 0.02):
        return Finding(
            "denominator", f"The variances were divided by n - 1 or the like, where the maximum divides by n. {cost}"
        )
    variances = np.diagonal(given, axis1=1, axis2=2).min(0)
    if by_ridge < _UNEXPLAINED and (ridge / variances).min() > -0.05 * (ridge / variances).max():
        added = ridge[(ridge / variances).argmax()]
        return Finding(
            "ridge", f"A ridge of about {added:.2g} was added to the variances. {cost} Set it (reg_covar) to 0."
        )
    return None
