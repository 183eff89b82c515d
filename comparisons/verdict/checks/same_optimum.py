"""`same_optimum`: can PyMC, maximising the likelihood alone, improve on the estimate?"""

from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check, optimiser_failed, power_of_ten
from comparisons.verdict.checks.estimate import Estimate
from comparisons.verdict.checks.nearest_optimum import NearestOptimum
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding

_NAME = CheckName.SAME_OPTIMUM
_STALLED = 1e-3  # a step that wins less than this share of the gain would need thousands more like it
OF_DEGENERATE_FIT = Check(_NAME, Status.NOT_CHECKED, "the fit is degenerate")


def same_optimum(estimate: Estimate, nearest: NearestOptimum, forgiven: float = 0.0) -> Check:
    """`forgiven` is the part of the gain that the rounding of given values can explain.

    That counts within half a standard error. Beyond it, rounding can only leave the question open.
    """
    gain, unexplained = nearest.gain, nearest.gain - forgiven
    if gain >= tolerances.CLOSE > unexplained:
        return _too_few_digits(gain, unexplained)
    if unexplained < tolerances.SAME_OPTIMUM:
        return _at_maximum(nearest)
    detail = f"PyMC gains {gain:.3g} from the estimate"
    if forgiven >= tolerances.SAME_OPTIMUM:
        detail += f"; rounding of the given values explains {forgiven:.3g} of that"
    # A small gain shows the fit to be close only if the ascent is known to have ended at a maximum.
    escaped = (nearest.left_boundary or nearest.left_saddle) and nearest.end.converged
    certain = gain >= tolerances.CLOSE or nearest.came_back or escaped
    return Check(_NAME, Status.FAILS if certain else Status.NOT_CHECKED, detail, (_why_short(estimate, nearest),))


def _too_few_digits(gain: float, unexplained: float) -> Check:
    share = "all" if unexplained < tolerances.SAME_OPTIMUM else f"all but {unexplained:.2g}"
    message = (
        f"As given, the values are {gain:.3g} of log-likelihood short of the maximum, which is more than half a "
        f"standard error. Rounding alone could explain {share} of that. Give them with more digits."
    )
    detail = f"PyMC gains {gain:.3g} from the estimate, but the given values have too few digits to tell why"
    return Check(_NAME, Status.NOT_CHECKED, detail, (Finding(Cause.TOO_FEW_DIGITS, message),))


def _at_maximum(nearest: NearestOptimum) -> Check:
    if not nearest.came_back:
        why = "perturbed runs did not come back" if nearest.end.converged else "PyMC's optimiser did not converge"
        return optimiser_failed(_NAME, why)
    if nearest.gain < tolerances.SAME_OPTIMUM:
        return Check(_NAME, Status.HOLDS, f"PyMC cannot improve on this fit (gain < {power_of_ten(nearest.gain)})")
    detail = f"PyMC gains {nearest.gain:.2g}, which is forgiven: rounding of the given values explains it"
    return Check(_NAME, Status.HOLDS, detail)


def _why_short(estimate: Estimate, nearest: NearestOptimum) -> Finding:
    left = f"{nearest.gain:.3g} of log-likelihood"
    if nearest.left_boundary:
        return Finding(Cause.BOUNDARY, f"A value is stuck at 0 or 1, which costs {left}. Restart from just inside.")
    if nearest.left_saddle or (nearest.gain >= tolerances.CLOSE and _looks_like_a_saddle(estimate, nearest)):
        text = f"The fit sits at a saddle, where EM barely moves, with {left} still to gain."
        return Finding(Cause.SADDLE, f"{text} Start from components that differ more.")
    if reason := estimate.degeneracy_ahead(nearest.parameters):
        text = f"The fit is no maximum, and climbing on ends where {reason}."
        simpler = "a smaller K or a tied covariance" if estimate.can_tie_covariances else "a smaller K"
        return Finding(Cause.DEGENERATE, f"{text} Try {simpler}.")
    text = f"EM stopped with {left} still to gain."
    return Finding(Cause.STOPPED_EARLY, f"{text} Iterate longer, to a tighter tolerance.")


def _looks_like_a_saddle(estimate: Estimate, nearest: NearestOptimum) -> bool:
    stalled = nearest.curves_upward and estimate.gain_of_a_step() < _STALLED * nearest.gain
    return stalled or estimate.has_alike_components
