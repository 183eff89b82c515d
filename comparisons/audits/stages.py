"""Which half of a wrong step is wrong, when the mistake has no name.

Wrong responsibilities spoil every parameter, so one that is right clears the E-step. And a right M-step matches
features of the whole data, such as its mean, whatever the responsibilities are, so keeping those clears the M-step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from comparisons.audits.slips import Stage
from comparisons.audits.trials import Trial, disturbed, greatest_effect
from em import Array, Model

_CLEAR = 30  # limits by which a step must miss, before an entry within its limit counts as untouched by the mistake


@dataclass(frozen=True)
class Blame:
    stage: Stage | None
    text: str


def blame(trials: Sequence[Trial], alike: Sequence[Trial] = ()) -> Blame:
    """`trials` are wrong steps. `alike` start from equal components, at different places but with the same weights."""
    if max(trial.misses.max() for trial in trials) < _CLEAR:
        return Blame(None, "The difference is too small to show which half of the step is wrong.")
    if right := _right_parameter(trials):
        return Blame("M-step", f"The M-step is wrong: {right!r} comes out right, so the responsibilities are right.")
    if not (finite := [trial for trial in trials if trial.is_finite]):
        return Blame(None, "Look for a division by zero, or for densities that underflow; logarithms avoid that.")
    kept = _keeps_overall_features(finite)
    if kept or (kept is None and alike and all(map(_components_are_right, alike))):
        return Blame("E-step", "The E-step is wrong: these are right updates from wrong responsibilities.")
    if _total_weight_varies(finite):
        return Blame("E-step", "The E-step is wrong: a row's responsibilities do not add up to 1.")
    if alike and _fails_alike_wherever_it_starts(alike):
        return Blame("M-step", "The M-step is wrong: it fails even from equal components, which share all rows alike.")
    return Blame(None, "Every parameter is wrong, in a way that does not show which half of the step is at fault.")


def _right_parameter(trials: Sequence[Trial]) -> str | None:
    """A parameter that is always right, although it depends on the responsibilities."""
    model = trials[0].problem.model
    wrong = model.unpack(np.any([trial.misses > 1 for trial in trials], axis=0))
    for parameter in model.layout:
        free = model.is_free(parameter.name).sum()
        moves = free > 1 if parameter.name == "weights" else free and parameter.n_free
        if moves and not wrong[parameter.name].any():
            return parameter.name
    return None


def _keeps_overall_features(trials: Sequence[Trial]) -> bool | None:
    """None if there is no feature that every M-step keeps, as with blank cells or fixed values."""
    problem, first = trials[0].problem, trials[0]
    model, data = problem.model, problem.in_memory
    shared_equally = problem.m_step(first.before, np.ones((model.k, data.size)))
    if not (invariant := _has_true_features(first, shared_equally)).any():
        return None
    return all(
        abs(_total_weight(trial) - 1) <= _weight_limit(trial)
        and _has_true_features(trial, model.normalise(trial.aligned))[invariant].all()
        for trial in trials
    )


@np.errstate(all="ignore")
def _has_true_features(trial: Trial, point: Array) -> Array:
    model = trial.problem.model
    true = _features(model, trial.exact)
    limits = greatest_effect(_features(model, disturbed(trial.problem, trial.exact, trial.limits)), true)
    return np.abs(_features(model, point) - true) <= limits


def _features(model: Model, points: Array) -> Array:
    return np.stack(list(model.family.overall(model.unpack(points)).values()), axis=-1)


def _total_weight(trial: Trial) -> float:
    return float(trial.problem.model.unpack(trial.returned)["weights"].sum())


def _weight_limit(trial: Trial) -> float:
    return float(trial.problem.model.unpack(trial.limits)["weights"].sum())


def _total_weight_varies(trials: Sequence[Trial]) -> bool:
    """A wrong divisor in the M-step would miss 1 by the same amount every time."""
    return bool(np.ptp([_total_weight(trial) for trial in trials]) > 2 * max(map(_weight_limit, trials)))


def _components_are_right(trial: Trial) -> bool:
    misses = trial.problem.model.unpack(trial.misses)
    return all(miss.max() <= 1 for name, miss in misses.items() if name != "weights")


def _fails_alike_wherever_it_starts(alike: Sequence[Trial]) -> bool:
    """Responsibilities that are not normalised would fail too, but differently from place to place."""
    first, *others = alike
    same = all(other.is_reproduced_by(first.returned) for other in others)
    return first.is_finite and same and not _components_are_right(first)
