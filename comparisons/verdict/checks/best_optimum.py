"""`best_optimum`: does PyMC's own search reach this maximum, and does any search find a higher one?"""

from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check, optimiser_failed
from comparisons.verdict.checks.estimate import Estimate
from comparisons.verdict.checks.nearest_optimum import NearestOptimum
from comparisons.verdict.checks.other_optima import NEAR, BetterOptimum, OtherOptima
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding
from em.phrases import counted

_NAME = CheckName.BEST_OPTIMUM


def best_optimum(estimate: Estimate, nearest: NearestOptimum, others: OtherOptima, *, at_nearest: bool) -> Check:
    """`at_nearest` says that `same_optimum` holds."""
    if others.better:
        return _beaten(estimate, nearest, others.better, at_nearest)
    if estimate.degenerate:
        return Check(_NAME, Status.NOT_CHECKED, "PyMC's own search finds no sound maximum either")
    if not others.hits:
        return _not_reached(estimate, nearest, others, at_nearest)
    runs = f"{counted(others.hits, 'run')} from {others.n_starts} starts"
    return Check(_NAME, Status.HOLDS, f"PyMC's own search reaches it ({runs}), and none higher")


def _beaten(estimate: Estimate, nearest: NearestOptimum, better: BetterOptimum, at_nearest: bool) -> Check:
    gap = better.log_likelihood - nearest.log_likelihood
    if estimate.degenerate and gap < tolerances.SAME_OPTIMUM:
        return Check(_NAME, Status.FAILS, f"a sound maximum exists, at {better.log_likelihood:.4f}")
    detail = f"another maximum is higher by {gap:.3g}"
    if estimate.has_alike_components and nearest.gain < tolerances.CLOSE:
        finding = Finding(Cause.SADDLE, f"Two components are nearly the same, and {detail}. Start them further apart.")
    elif better.rests_on_few_rows:
        text = f"This is a local maximum: {detail}, but it rests on a component of very few rows."
        finding = Finding(Cause.LOCAL_OPTIMUM, f"{text} Compare the two fits and judge whether that group is real.")
    else:
        lead = "The arithmetic is right, but this" if at_nearest else "The nearest maximum"
        finding = Finding(Cause.LOCAL_OPTIMUM, f"{lead} is a local one: {detail}. Use the better fit, or more starts.")
    return Check(_NAME, Status.FAILS, detail, (finding,))


def _not_reached(estimate: Estimate, nearest: NearestOptimum, others: OtherOptima, at_nearest: bool) -> Check:
    detail = f"none of PyMC's own {others.n_starts} starts reaches it"
    if others.of_twin:
        highest = others.of_twin[0]
        gap = nearest.log_likelihood - highest.value
        if not highest.converged and abs(gap) < NEAR:
            return optimiser_failed(_NAME, "PyMC's own search came near it, but did not converge")
        if gap > 0:
            detail += f"; the best ends {gap:.3g} lower"
    if nearest.gain >= tolerances.CLOSE:  # the fit is refuted already
        return Check(_NAME, Status.NOT_CHECKED, detail)
    lead = "The arithmetic is right, and the fit is" if at_nearest else "The fit is near"
    simpler = "A smaller K or a tighter structure" if estimate.can_tie_covariances else "A smaller K"
    text = (
        f"{lead} a local maximum, but {detail}. A maximum that is this hard to find may not be the highest. "
        f"{simpler} has fewer maxima; or try another seed."
    )
    return Check(_NAME, Status.NOT_CHECKED, detail, (Finding(Cause.NOT_REACHED, text),))
