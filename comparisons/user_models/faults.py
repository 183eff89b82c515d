"""Why estimates of a user's model are off the maximum when iterating longer would not have helped."""

import numpy as np

import bayes
from comparisons.audits.biases import alone
from comparisons.audits.families.gaussian.inflation import Excess, of_denominator, of_ridge
from comparisons.audits.fault import Fault
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.given import GivenEstimates
from comparisons.user_models.problem import ModelProblem
from em import Array, Cause, Finding, Parameters

type Part = tuple[str, ...]
"""Variables that play one part in different components, and so are updated by one formula."""

_STATIONARY = 1e-4  # a point with less to gain by its slope is a saddle, where a right loop rests too
_SETTLED = 1e-5  # of an exact step's gain; a loop whose last step gained less is at rest


def systematic(estimate: ModelEstimate, given: GivenEstimates, gain: float) -> Fault | None:
    """The wrong formula that keeps a fit `gain` below the maximum, if its pattern shows."""
    problem = estimate.problem
    if bayes.Ascent.of(problem.twin, "likelihood").quadratic(estimate.vector).newton_gain < _STATIONARY:
        return None
    responsibilities = problem.twin.responsibilities(estimate.vector)
    gains = gains_by_part(problem, given.estimated, responsibilities, estimate.vector)
    after = problem.twin.m_step(responsibilities, estimate.vector)
    losses = _losses_by_part(estimate, given.estimated, list(gains), responsibilities, after)
    # The other updates may have used the wrong value, or the right one.
    elsewhere, worst = min(_most_of(gains), _most_of(losses))
    step_gain = problem.level(after.vector) - problem.level(estimate.vector)
    if finding := _inflation(estimate, responsibilities, after.vector, elsewhere, step_gain, gain):
        return Fault(finding)
    fault = alone(" and ".join(worst), elsewhere, gain) if len(gains) > 1 else None
    return fault or _at_rest(given, step_gain, gain)


def _most_of(by_part: dict[Part, float]) -> tuple[float, Part]:
    """The share of all but the greatest part, and that part."""
    worst, total = max(by_part, key=by_part.__getitem__), sum(by_part.values())
    return 1 - by_part[worst] / total if 0 < total < np.inf else 1.0, worst


def _losses_by_part(
    estimate: ModelEstimate,
    estimated: bayes.Estimated,
    parts: list[Part],
    responsibilities: Array,
    after: bayes.Quadratic,
) -> dict[Part, float]:
    """What the exact step's Q loses if one part keeps the estimate's values."""
    twin = estimate.problem.twin
    expected, exact = twin.expected(responsibilities), twin.parameters(after.vector)
    losses = {}
    for part in parts:
        kept = {variable: estimate.parameters[variable] for name in part for variable in estimated.behind(name)}
        value, _ = expected(twin.coordinates(exact | kept))
        losses[part] = max(after.value - value, 0.0)
    return losses


def gains_by_part(
    problem: ModelProblem, estimated: bayes.Estimated, responsibilities: Array, vector: Array
) -> dict[Part, float]:
    """What Q gains by each part alone."""
    together = [set(move.names) for move in problem.labelling.symmetry.moves]
    together += [set(estimated.behind(name)) for name in estimated.names]
    gains = {}
    for name in estimated.names:
        variables = set(estimated.behind(name))
        variables = variables.union(*(own for own in together if own & variables))
        part = tuple(other for other in estimated.names if variables & set(estimated.behind(other)))
        if part not in gains:
            gains[part] = problem.twin.gain_of(variables, responsibilities, vector)
    return gains


def _inflation(
    estimate: ModelEstimate, responsibilities: Array, after: Array, elsewhere: float, step_gain: float, gain: float
) -> Finding | None:
    """Of normal components' variances. A regression's denominator may lose a row for each coefficient."""
    problem, twin = estimate.problem, estimate.problem.twin
    given = _covariances(problem, estimate.parameters)
    if given is None:
        return None
    exact = _covariances(problem, twin.parameters(after))
    if exact is None or not _holds_the_gain(given, exact, responsibilities @ twin.counts, step_gain):
        return None
    all_rows = np.full(twin.k, problem.n_observations)
    for sizes in (responsibilities @ twin.counts, all_rows):
        excess = Excess(given, exact, sizes[:, None, None])
        if excess.rows_lost(elsewhere, range(2, twin.size)):
            return of_denominator(gain)
    ridge = excess.ridge(elsewhere) if np.ptp(np.linalg.diagonal(exact)) else None
    return None if ridge is None or twin.k == 1 else of_ridge(excess, ridge, gain)


def _holds_the_gain(given: Array, exact: Array, sizes: Array, gain_of_a_step: float) -> bool:
    """Whether the covariances account for much of a step's gain, so that it is they which are off."""
    ratios = np.linalg.solve(given, exact)
    by_row = np.linalg.trace(ratios) - ratios.shape[-1] - np.linalg.slogdet(ratios).logabsdet
    return bool(sizes @ by_row / 2 > gain_of_a_step / 4)


def _covariances(problem: ModelProblem, values: Parameters) -> Array | None:
    """(K, D, D); None unless the components are normal, with the same covariance in every row."""
    graph = problem.model.mixture.covariances if problem.has_mixture else None
    if graph is None:
        return None
    (found,) = problem.model.evaluator({"covariances": graph})(values).values()
    by_row = (np.ones((problem.twin.k, 1, 1)) * found).reshape(-1, problem.twin.k, *found.shape[-2:])
    return by_row[0] if (by_row == by_row[0]).all() else None


def _at_rest(given: GivenEstimates, step_gain: float, gain: float) -> Fault | None:
    """A history that has stopped moving where an exact step would not."""
    history = given.log_likelihoods
    if not (given.history and len(history) > 2):
        return None
    last_change = abs(history[-1] - history[-2]) + 2 * np.nanmax(given.history.half_units())
    if not last_change < _SETTLED * step_gain:
        return None
    message = (
        f"The history shows that the loop had come to rest, but an exact step goes on, and {gain:.3g} of "
        "log-likelihood is left to gain. The step is wrong; use check_step."
    )
    return Fault(Finding(Cause.WRONG_STEP, message))
