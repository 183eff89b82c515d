"""Why a fit is off the maximum when iterating longer would not have helped.

A loop that stopped early is off its EM update in every parameter. A loop that converged with one wrong formula is
off in that parameter alone, and the pattern of the difference can name the formula.
"""

from comparisons.audits.families import pitfalls_of
from comparisons.audits.fault import Bias, Fault
from em import Array, Cause, Finding, Problem, Shape

_ALONE = 1e-4  # of a step's gain: the other parameters have settled if they hold less


def systematic(problem: Problem, point: Array, gain: float, known_ridge: Array | None) -> Fault | None:
    """The wrong formula that keeps a fit `gain` below the maximum, if its pattern shows."""
    model = problem.model
    step = problem.step(point)
    by_entry = model.unpack((step.after - point) * step.score)
    estimated = {own.name for own in model.layout if model.is_free(own.name).any() and not own.derived}
    gains = {name: abs(entries.sum()) for name, entries in by_entry.items() if name in estimated}
    total = sum(gains.values())
    if not total > 0:
        return None
    worst = max(model.layout, key=lambda parameter: gains.get(parameter.name, 0))
    bias = Bias(
        problem=problem,
        point=point,
        gain=gain,
        after=step.after,
        parameter=worst,
        elsewhere=1 - gains[worst.name] / total,
        known_ridge=known_ridge,
    )
    if fault := pitfalls_of(model.family).fault_behind(bias):
        return fault
    if isinstance(worst, Shape) and bias.elsewhere < _ALONE:
        text = f"Every other parameter has settled, but {worst.name!r} is not at its best, which costs {gain:.3g}"
        advice = "A cap on it does that, and so does a wrong update; its best value may be infinite."
        return Fault(Finding(Cause.STOPPED_EARLY, f"{text} of log-likelihood. {advice}"))
    return alone(worst.name, bias.elsewhere, gain) if len(gains) > 1 else None


def alone(name: str, elsewhere: float, gain: float) -> Fault | None:
    """A wrong update of this parameter, if the others' share of a step's gain is next to nothing."""
    if elsewhere >= _ALONE:
        return None
    message = (
        f"Every other parameter has settled, but {name!r} is not what the M-step gives, which costs {gain:.3g} "
        "of log-likelihood. Its update is wrong or missing; use check_step."
    )
    return Fault(Finding(Cause.WRONG_STEP, message))
