"""Does an EM step from PyMC's maximum stay there?"""

from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check
from comparisons.verdict.checks.nearest_optimum import NearestOptimum
from comparisons.verdict.words import CheckName, Status
from em import Cause, Finding, Problem

_LOSS = tolerances.SAME_OPTIMUM / 100  # a true step loses nothing, so this need only clear PyMC's own tolerance


def wrong_step(problem: Problem, nearest: NearestOptimum) -> Check | None:
    """Acceleration follows the true gradient, and can carry a wrong M-step to the maximum; one plain step shows it."""
    point = problem.model.pack(nearest.parameters)
    loss = -problem.gain_of_a_step(point)
    if not loss > _LOSS + tolerances.float64_noise(problem, nearest.log_likelihood) or problem.degeneracy_ahead(point):
        return None
    detail = f"one EM step from PyMC's maximum loses {loss:.3g}"
    finding = Finding(Cause.WRONG_STEP, f"The step is wrong: {detail}. Check the M-step's formulas.")
    return Check(CheckName.SAME_OPTIMUM, Status.FAILS, detail, (finding,))
