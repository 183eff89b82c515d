"""`same_likelihood` for a user's model: its two forms in PyMC, and the user's own function or claim."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from comparisons.audits.claims import LAG_MARGIN, LOOSEST_STOP, Claim, Claimed, is_last_but_one, misreadings
from comparisons.audits.lag import gain_before
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.given import GivenEstimates, handed_over
from comparisons.user_models.rounding import Unrounded
from comparisons.verdict import tolerances
from comparisons.verdict.checks.check import Check
from comparisons.verdict.checks.same_likelihood import RANDOM_POINTS, Pair, compared
from comparisons.verdict.words import Status
from em import Array, InputError, Parameters

_FASTEST = 1e4  # a step that is not known may have left as little as one part in this many of the gap
_LEAPS = 10  # a step from as low as the claim must land within this many times the gap that is left


def same_likelihood(estimate: ModelEstimate, given: GivenEstimates) -> Check:
    """A function of the user's is allowed the gap that tells two optima apart, as for a guard against log 0."""
    problem = estimate.problem
    points = [estimate.parameters, *problem.trial_points(RANDOM_POINTS)]
    vectors = [problem.twin.coordinates(values) for values in points]
    of_model = [Pair(problem.model.log_likelihood(problem.twin.parameters(own)), problem.level(own)) for own in vectors]
    check = compared(of_model, [], problem.noise, degenerate=estimate.degenerate)
    if check.status != Status.HOLDS:
        return check
    if given.function is None:
        untested = "" if given.claim else "; you gave no log-likelihood of your own"
        return replace(check, detail=f"the model and its compiled form are {check.detail}{untested}")
    of_user = [Pair(_called(given, values), problem.model.log_likelihood(values)) for values in points]
    check = compared(
        of_model, of_user, lambda level: problem.noise(level) + tolerances.SAME_OPTIMUM, degenerate=estimate.degenerate
    )
    return replace(check, detail=f"your function is {check.detail}") if check.status == Status.HOLDS else check


def _called(given: GivenEstimates, values: Parameters) -> float:
    assert given.function
    try:
        with np.errstate(all="ignore"):
            result = given.function(handed_over(given.estimated(values)))
    except Exception as error:
        names = ", ".join(map(repr, given.estimated.names))
        raise InputError(f"log_likelihood raised {error!r}. It is called with one mapping, of {names}") from error
    try:
        return float(np.asarray(result).item())
    except (TypeError, ValueError):
        raise InputError("log_likelihood must return one number, the total over the rows") from None


def with_claim(check: Check, estimate: ModelEstimate, given: GivenEstimates, best: Unrounded, gain: float) -> Check:
    """`gain` is what is left from the estimate to its nearest maximum."""
    if given.claim is None:
        return check
    problem = estimate.problem
    claimed = Claimed(
        claim=given.claim,
        level=estimate.log_likelihood,
        float64_noise=problem.noise(estimate.log_likelihood),
        float32_noise=given.claim_noise,
        forgiven=best.forgiven,
        misreadings=misreadings(problem.n_observations, problem.constant, problem.twin.size),
        last_step=_LastStep(estimate, given.log_likelihoods, best.vector, max(gain, 0.0)),
    )
    return claimed.added_to(check)


@dataclass(frozen=True)
class _LastStep:
    """The user's step is not known. It is taken to be the exact one, and without a mixture to be any."""

    estimate: ModelEstimate
    history: list[float]
    end: Array
    left: float
    """The gain from the estimate to the nearest maximum."""

    @cached_property
    def _gains_ahead(self) -> tuple[float, float]:
        problem = self.estimate.problem
        after = problem.exact_step(self.end).vector
        return problem.level(after) - problem.level(self.end), problem.gain_of_a_step(after)

    @property
    def next_gain(self) -> float:
        first, _ = self._gains_ahead
        return max(first, 0.0)

    @property
    def greatest_gain(self) -> float:
        return LAG_MARGIN * gain_before(*self._gains_ahead) if self.estimate.problem.has_mixture else self.left

    def explains(self, claim: Claim) -> bool:
        return claim.lagging_by(self.greatest_gain).fits or is_last_but_one(self.history, claim)

    def might_explain(self, claim: Claim) -> bool:
        problem, gap = self.estimate.problem, self.estimate.log_likelihood - claim.value
        if gap <= _FASTEST * self.next_gain and self.left >= tolerances.SAME_OPTIMUM:
            return True
        if gap > LOOSEST_STOP * problem.n_observations:
            return False
        return self._could_leap(gap) if problem.has_mixture else gap <= _FASTEST * self.left

    def _could_leap(self, gap: float) -> bool:
        """Whether a step from that far below, on the way to the pooled fit, ends as near the maximum as this fit."""
        problem, level = self.estimate.problem, self.estimate.log_likelihood
        blurred = (self.end * (1 - share) for share in np.geomspace(1e-5, 1))
        start = next((vector for vector in blurred if problem.level(vector) <= level - gap), None)
        if start is None:
            return False
        short = level + self.left - problem.level(problem.exact_step(start).vector)
        return short <= _LEAPS * self.left + problem.noise(level)
