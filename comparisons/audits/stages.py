"""Which half of a wrong step is wrong, when the mistake has no name.

Wrong responsibilities spoil every parameter, so one that is right clears the E-step. And a right M-step matches
features of the whole data, such as its mean, whatever the responsibilities are, so keeping those clears the M-step.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from comparisons.audits.trials import Trial, disturbed, greatest_effect
from comparisons.audits.words import Stage
from em import Array, Model

_CLEAR = 30  # limits by which a step must miss, before an entry within its limit counts as untouched by the mistake


@dataclass(frozen=True)
class Blame:
    stage: Stage | None
    text: str


_UNKNOWN = Blame(None, "Every parameter is wrong, in a way that does not show which half of the step is at fault.")


def blame(trials: Sequence[Trial], from_equal: Sequence[Trial]) -> Blame:
    """`trials` are wrong steps. `from_equal` start from equal components, at two places but with the same weights."""
    if max(trial.misses.max() for trial in trials) < _CLEAR:
        return Blame(None, "The difference is too small to show which half of the step is wrong.")
    if right := _right_parameter(trials):
        text = f"The M-step is wrong: {right!r} comes out right, so the responsibilities are right."
        return Blame(Stage.M_STEP, text)
    finite = [trial for trial in trials if trial.is_finite]
    if not finite:
        return Blame(None, "Look for a division by zero, or for densities that underflow; logarithms avoid that.")
    if trials[0].problem.model.mixing.predictors:  # what follows reads the weights, which such a step need not give
        return _UNKNOWN
    if _updates_are_right(finite, from_equal):
        return Blame(Stage.E_STEP, "The E-step is wrong: these are right updates from wrong responsibilities.")
    if _total_weight_varies(finite):
        return Blame(Stage.E_STEP, "The E-step is wrong: a row's responsibilities do not add up to 1.")
    if from_equal and _fails_alike_wherever_it_starts(from_equal):
        text = "The M-step is wrong: it fails even from equal components, which share all rows alike."
        return Blame(Stage.M_STEP, text)
    return _UNKNOWN


def _right_parameter(trials: Sequence[Trial]) -> str | None:
    """A parameter that is always right, although it depends on the responsibilities."""
    model = trials[0].problem.model
    misses = model.unpack(np.max([trial.misses for trial in trials], axis=0))
    for name in misses:
        if misses[name].max() <= 1 and any(_depends_on_responsibilities(trial, name) for trial in trials):
            return name
    return None


def _depends_on_responsibilities(trial: Trial, name: str) -> bool:
    """Whether sharing each row equally, among the components that can give it, would lead to another value.

    It would not for a parameter that is fixed, or that is the end of a support.
    """
    problem, model = trial.problem, trial.problem.model
    if name == "weights":
        return model.is_free(name).sum() > 1 and not model.mixing.predictors
    if model.k == 1:
        return bool(model.is_free(name).any())
    possible = np.isfinite(problem.log_density(trial.before))
    change = problem.m_step(trial.before, possible / np.maximum(possible.sum(0), 1)) - trial.exact
    return bool(model.unpack(np.abs(change) > trial.float64_limits)[name].any())


def _updates_are_right(trials: Sequence[Trial], from_equal: Sequence[Trial]) -> bool:
    """By the features that every M-step keeps. Blank cells or fixed values leave none, and then equal components tell.

    A family that names no features at all may have an M-step that is wrong only where components differ. There the
    weights must bear the E-step's fault out, by moving and by being wrong.
    """
    right_from_equal = bool(from_equal) and all(map(_components_are_right, from_equal))
    model = trials[0].problem.model
    if not model.family.overall(model.unpack(trials[0].exact)):
        return right_from_equal and any(map(_weights_move_wrongly, trials))
    invariant = _invariant_features(trials[0])
    if not invariant.any():
        return right_from_equal
    return all(
        abs(_total_weight(trial) - 1) <= _weight_limit(trial)
        and _has_true_features(trial, model.normalise(trial.aligned))[invariant].all()
        for trial in trials
    )


def _invariant_features(trial: Trial) -> Array:
    """Which features are the same after an M-step on quite other responsibilities."""
    problem = trial.problem
    shared_equally = problem.m_step(trial.before, np.ones((problem.model.k, problem.in_memory.size)))
    return _has_true_features(trial, shared_equally)


@np.errstate(all="ignore")
def _has_true_features(trial: Trial, point: Array) -> Array:
    model = trial.problem.model
    true = _features(model, trial.exact)
    limits = greatest_effect(_features(model, disturbed(trial.problem, trial.exact, trial.limits)), true)
    return np.abs(_features(model, point) - true) <= limits


def _features(model: Model, points: Array) -> Array:
    return np.stack(list(model.family.overall(model.unpack(points)).values()), axis=-1)


def _weights(trial: Trial, point: Array) -> Array:
    return trial.problem.model.unpack(point)["weights"]


def _weights_move_wrongly(trial: Trial) -> bool:
    if trial.problem.model.is_free("weights").sum() < 2:
        return False
    moved = np.abs(np.sort(_weights(trial, trial.returned)) - np.sort(_weights(trial, trial.before))).max()
    return bool(moved > _weight_limit(trial) and _weights(trial, trial.misses).max() > 1)


def _total_weight(trial: Trial) -> float:
    return float(_weights(trial, trial.returned).sum())


def _weight_limit(trial: Trial) -> float:
    return float(_weights(trial, trial.limits).sum())


def _total_weight_varies(trials: Sequence[Trial]) -> bool:
    """A wrong divisor in the M-step would miss 1 by the same amount every time."""
    return bool(np.ptp([_total_weight(trial) for trial in trials]) > 2 * max(map(_weight_limit, trials)))


def _components_are_right(trial: Trial) -> bool:
    model = trial.problem.model
    misses = model.unpack(trial.misses)
    return all(misses[parameter.name].max() <= 1 for parameter in model.family.parameters)


def _fails_alike_wherever_it_starts(from_equal: Sequence[Trial]) -> bool:
    """Responsibilities that are not normalised would fail too, but differently from place to place."""
    first, *others = from_equal
    same = all(other.is_reproduced_by(first.returned) for other in others)
    return first.is_finite and same and not _components_are_right(first)
