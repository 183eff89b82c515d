"""`best_optimum`: does PyMC's own search reach this maximum, and does any search find a higher one?"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

import bayes
from bayes.optima import Optimum
from comparisons.verdict import tolerances
from comparisons.verdict.challenges import challengers
from comparisons.verdict.checks import Check, failed_optimiser
from comparisons.verdict.nested import as_point
from comparisons.verdict.polish import Polish
from comparisons.verdict.words import CheckName, Status
from em import Array, Cause, Finding, Fit, Parameters, Settings
from em.phrases import counted

_FEWEST_ROUNDS = 2  # one of fresh starts, and one of moves
_NEAR = 1.0  # an ascent that ends this little below the maximum may only have stopped short of it
_WITHIN_REACH = 25.0  # the same for one that was cut off
_CONVERGE = Settings(max_iter=2000)


@dataclass(frozen=True)
class Rival:
    """A sound maximum that both likelihoods verify."""

    point: Array
    log_likelihood: float
    rests_on_tiny: bool


@dataclass
class _Contest:
    """The points that claim to be above the fit, and those of them that are."""

    fit: Fit
    mixture: bayes.Mixture
    to_beat: float
    rivals: list[Rival] = field(default_factory=list)

    def enter(self, start: Array) -> bool:
        """Whether a point leads to a rival. One on its way to a spike is higher but no maximum, so it is converged."""
        model, problem = self.fit.model, self.fit.fitted_problem
        run = problem.climb(start, _CONVERGE)
        point = run.point
        if not run.history[-1] > self.to_beat or problem.degeneracy(point, collapsed=run.collapsed):
            return False
        if self.fit.degenerate and problem.is_redundant(point):
            return False
        if not (level := self.mixture.log_likelihood(model.unpack(point))) > self.to_beat:
            return False
        theirs, ours = (problem.small_components(p) for p in (point, self.fit.point))
        self.rivals.append(Rival(point, level, bool(theirs.sum() > ours.sum())))
        return True

    @property
    def winner(self) -> Rival | None:
        return max(self.rivals, key=lambda rival: (not rival.rests_on_tiny, rival.log_likelihood), default=None)


def best_optimum(
    fit: Fit,
    mixture: bayes.Mixture,
    polish: Polish,
    nested: Sequence[Fit],
    rng: np.random.Generator,
) -> tuple[Check, Rival | None, list[Optimum]]:
    """The check, the better maximum if there is one, and PyMC's own maxima. `nested` are the fits of nested models."""
    level = polish.log_likelihood
    highest_nested = max(nested, key=lambda other: other.log_likelihood, default=None)
    floor = highest_nested.log_likelihood if highest_nested else -np.inf
    if fit.degenerate:  # any sound maximum is better than a given spike; the search's own fit is a nested maximum
        level = floor if fit.optima else -np.inf
    contest = _Contest(fit, mixture, level + tolerances.SAME_OPTIMUM)
    for point in (*polish.others, *(as_point(fit.model, other) for other in nested)):
        contest.enter(point)
    further = challengers(fit, level, rng)
    if not fit.optima:
        contest.enter(next(further))
    search = _searched(contest, level, rng)
    if _hits(search, level):
        while not contest.rivals and (challenger := next(further, None)) is not None:
            contest.enter(challenger)
    if rival := contest.winner:
        check = _beaten(fit, polish, rival)
    elif fit.degenerate:
        check = Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, "PyMC's own search finds no sound maximum either")
    elif highest_nested and floor > contest.to_beat:
        check = _below_nested(fit, highest_nested, floor - level)
    elif hits := _hits(search, level):
        detail = f"PyMC's own search reaches it ({counted(hits, 'run')} from {search.n_starts} starts), and none higher"
        check = Check(CheckName.BEST_OPTIMUM, Status.HOLDS, detail)
    else:
        check = _unreached(polish, search)
    return check, rival, search.maxima


def _searched(contest: _Contest, level: float, rng: np.random.Generator) -> bayes.Search:
    """PyMC's search, run until it has beaten the fit, has reached it and settled there, or has spent its budget."""
    fit, seen = contest.fit, set[float]()

    def is_sound(parameters: Parameters) -> bool:
        return not fit.fitted_problem.degeneracy(fit.model.pack(parameters))

    search, reached = bayes.Search(contest.mixture, rng, is_sound), False
    while not search.exhausted:
        search.run_round(on_all_rows=search.rounds > 0 and not reached)
        if search.maxima and search.maxima[0].value not in seen and _may_have_stopped_short(search.maxima[0], level):
            search.converge(search.maxima[0])
        for optimum in [o for o in search.maxima if o.value > contest.to_beat and o.value not in seen]:
            if not contest.enter(fit.model.pack(optimum.parameters)):
                search.discard(optimum)
        seen |= {optimum.value for optimum in search.maxima}
        settled, reached = reached, bool(_hits(search, level))
        if settled or (search.rounds >= _FEWEST_ROUNDS and (contest.rivals or fit.degenerate)):
            break
    return search


def _may_have_stopped_short(optimum: Optimum, level: float) -> bool:
    gap = level - optimum.value
    return tolerances.SAME_OPTIMUM < gap < _NEAR if optimum.converged else -_NEAR < gap < _WITHIN_REACH


def _hits(search: bayes.Search, level: float) -> int:
    return sum(o.hits for o in search.maxima if o.converged and abs(o.value - level) <= tolerances.SAME_OPTIMUM)


def _unreached(polish: Polish, search: bayes.Search) -> Check:
    if any(not o.converged and abs(o.value - polish.log_likelihood) < _NEAR for o in search.maxima[:1]):
        detail = "PyMC's own search came near it, but did not converge"
        return Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, detail, (failed_optimiser(detail),))
    detail = f"none of PyMC's own {search.n_starts} starts reaches it"
    if search.maxima and search.maxima[0].value < polish.log_likelihood:
        detail += f"; the best ends {polish.log_likelihood - search.maxima[0].value:.3g} lower"
    if polish.gain >= tolerances.CLOSE:  # the fit is refuted already
        return Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, detail)
    lead = "The arithmetic is right, and the fit is" if polish.check.status == Status.HOLDS else "The fit is near"
    text = (
        f"{lead} a local maximum, but {detail}. A maximum that is this hard to find may not be the highest. "
        "A smaller K or a tighter structure has fewer maxima; or try another seed."
    )
    return Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, detail, (Finding(Cause.NOT_REACHED, text),))


def _below_nested(fit: Fit, nested: Fit, gap: float) -> Check:
    """The nested maximum is a point of this model too, and from there the likelihood rises to no sound maximum."""
    problem = fit.fitted_problem
    detail = f"the maximum for {nested.model.family.title} is higher by {gap:.3g}"
    text = f"This is a local maximum, but {detail}, and no sound fit was found above that."
    run = problem.climb(as_point(fit.model, nested), _CONVERGE)
    if reason := problem.degeneracy(run.point, collapsed=run.collapsed):
        text += f" Climbing on from there, {reason}. {problem.explanation(run.point, reason)}"
    return Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, detail, (Finding(Cause.DEGENERATE, text),))


def _beaten(fit: Fit, polish: Polish, rival: Rival) -> Check:
    if fit.degenerate and rival.log_likelihood < fit.log_likelihood + tolerances.SAME_OPTIMUM:
        return Check(CheckName.BEST_OPTIMUM, Status.FAILS, f"a sound maximum exists, at {rival.log_likelihood:.4f}")
    detail = f"another maximum is higher by {rival.log_likelihood - polish.log_likelihood:.3g}"
    if fit.fitted_problem.has_alike_components(fit.point) and polish.gain < tolerances.CLOSE:
        finding = Finding(Cause.SADDLE, f"Two components are nearly the same, and {detail}. Start them further apart.")
    elif rival.rests_on_tiny:
        text = f"This is a local maximum: {detail}, but it rests on a component of very few rows."
        finding = Finding(Cause.LOCAL_OPTIMUM, f"{text} Compare the two fits and judge whether that group is real.")
    else:
        lead = "The arithmetic is right, but this" if polish.check.status == Status.HOLDS else "The nearest maximum"
        finding = Finding(Cause.LOCAL_OPTIMUM, f"{lead} is a local one: {detail}. Use the better fit, or more starts.")
    return Check(CheckName.BEST_OPTIMUM, Status.FAILS, detail, (finding,))
