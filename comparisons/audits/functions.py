"""Judging code: the user's own EM step, tried from many points."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from comparisons.audits.steps import StepReport, as_points, tolerance, wrong_step
from em import limits
from em.arrays import Array
from em.climbing import Settings
from em.errors import InputError, unknown
from em.families.base import Family
from em.fitting import generator, solve
from em.inputs.parameters import nested
from em.model import Model
from em.problem import Problem, prepare
from em.result import Finding
from em.starts import Starts, neutral_point
from em.step import from_responsibilities, step

_SPREADS = ("covariances", "variances", "sds")
_ROUNDING = 1e-9


def check_step(
    function: Callable[[dict[str, Any], Any], Any], x: Any, family: Family, k: int, *, fixed: Any = None,
    counts: Any = None, columns: Sequence[str] | None = None, spread: str = "covariances", tries: int = 25,
    seed: int = 0,
) -> StepReport:  # fmt: skip
    """Check that `function(parameters, x)` is a true EM step, never lowers the likelihood and keeps a maximum fixed.

    It gets `x` as given, and parameters in the standard shapes. With `spread="variances"` or `"sds"` it gets those in
    place of `covariances`, and for one column flat arrays. It returns a mapping under any of the accepted names.
    """
    problem, rng = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns), generator(seed)
    model, findings, refusals = problem.model, [], []
    if spread not in _SPREADS:
        raise unknown("spread", spread, _SPREADS)
    if spread != "covariances" and any(p.kind == "covariance" and p.n_free > p.shape[0] for p in model.layout):
        raise InputError(f"{spread!r} cannot hold correlations; leave `spread` as it is")

    def theirs(point: Array) -> Array:
        returned = function(_handed(model, point, spread), x)
        try:
            return as_points(model, returned, (model.k,), point)
        except InputError as error:
            refusals.append(error)
            return np.full_like(point, np.nan)

    before = _asymmetric(problem, limits.whole_number("tries", tries, 1, 10_000), rng)
    after = np.array([theirs(point) for point in before])
    valid_first = np.argsort(np.isnan(after).any((1, 2)), kind="stable")
    wrong = next(filter(None, (wrong_step(problem, before[i], after[i]) for i in valid_first)), None)
    if wrong:
        invalid_only = refusals and np.isnan(after[valid_first[0]]).any()
        findings.append(
            Finding("wrong_step", f"The step's result is not valid: {refusals[0]}." if invalid_only else wrong[1])
        )
    low, high = (step(model, problem.data, points).log_likelihood for points in (before, model.normalise(after)))
    if (fell := ~(high >= low - _ROUNDING * (np.abs(low) + problem.data.n_observations))).any():
        findings.append(
            Finding("not_monotone", f"The likelihood fell, or was undefined, in {fell.sum()} of {len(fell)} steps.")
        )
    best = solve(problem, None, Settings(tol=1e-12), rng)
    exact = step(model, problem.data, best.point[None]).after[0]
    allowed = 10 * tolerance(model, best.point) + 2 * np.abs(exact - best.point)
    stays = (
        best.degenerate or bool(best.boundary.any()) or bool((np.abs(theirs(best.point) - best.point) <= allowed).all())
    )
    if not stays:
        findings.append(
            Finding("moves_maximum", "A step from the maximum leaves it, so the loop cannot converge to it.")
        )
    checks = {"matches_em": not wrong, "never_lowers": not fell.any()}
    checks |= {} if best.degenerate or best.boundary.any() else {"keeps_maximum": stays}
    return StepReport(checks, len(before), tuple(findings), wrong and wrong[0])


def assert_em_step(*args: Any, **kwargs: Any) -> None:
    """`check_step` for a test suite: raises AssertionError with the report."""
    __tracebackhide__ = True
    if not (report := check_step(*args, **kwargs)).ok:
        raise AssertionError(str(report))


def _asymmetric(problem: Problem, n: int, rng: np.random.Generator) -> Array:
    """Broad, unequal components with unequal weights: there every slip shows, and no density underflows."""
    model, data = problem.model, problem.probe
    neutral = np.repeat(neutral_point(model, data)[None], n, axis=0)
    pooled = from_responsibilities(model, data, neutral[:1], np.full((1, model.k, data.size), 1 / model.k))
    share = rng.uniform(0.3, 0.9, (n, 1, 1))
    points = share * Starts(model, data.sample(2000, rng), rng).fresh(n) + (1 - share) * pooled
    points[..., 0] = rng.uniform(0.2, 1, (n, model.k)) ** 2
    return model.normalise(points)


def _handed(model: Model, point: Array, spread: str) -> dict[str, Any]:
    parameters = model.unpack(point.copy())
    if spread != "covariances" and "covariances" in parameters:
        variances = np.diagonal(parameters.pop("covariances"), axis1=1, axis2=2).copy()
        parameters[spread] = variances if spread == "variances" else np.sqrt(variances)
        if len(model.family.columns) == 1:
            parameters = {name: value.reshape(model.k) for name, value in parameters.items()}
    return nested(parameters)
