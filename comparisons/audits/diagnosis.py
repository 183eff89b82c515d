"""From trials to a report: which entry is wrong, in which half of the step, and by what slip."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from comparisons.audits import stages
from comparisons.audits.common_slips import common_slips
from comparisons.audits.families import pitfalls_of
from comparisons.audits.slips import Slip, TrueStep
from comparisons.audits.stages import Blame
from comparisons.audits.steps import Entry, StepReport
from comparisons.audits.trials import Trial
from comparisons.audits.words import Excuse, Stage, StepCheck
from comparisons.verdict import tolerances
from em import Cause, Coefficients, Finding, Parameter, Simplex

MOST_ENTRIES = 12  # a screen's worth


def of_right_steps(trials: Sequence[Trial], excuse: Excuse) -> StepReport:
    """`excuse` is what the trials make allowance for. It is forgiven only within half a standard error."""
    return with_forgiven(len(trials), [trial.shortfall() for trial in trials if trial.needs_allowance], excuse)


def with_forgiven(n_steps: int, shortfalls: Sequence[float], excuse: Excuse) -> StepReport:
    """For exact steps, of which some fall so far short in Q."""
    report = StepReport({StepCheck.MATCHES_EM: True}, n_steps)
    if not shortfalls:
        return report
    worst = max(0.0, *shortfalls)
    if worst < tolerances.CLOSE:
        note = f"Differences of up to {np.sqrt(2 * worst):.2g} standard errors are forgiven: {excuse} explains them."
        return replace(report, notes=(note,))
    message = (
        f"The steps differ from true ones by more than half a standard error. {excuse.capitalize()} alone could "
        "explain that, but could hide a wrong step too. Give the values with more digits."
    )
    return replace(report, findings=(Finding(Cause.TOO_FEW_DIGITS, message),))


def of_wrong_steps(
    trials: Sequence[Trial], example: Trial, *, opening: str = "", from_equal: Sequence[Trial] = ()
) -> StepReport:
    """A slip must reproduce all of `trials`. The entries are those of `example`, and `opening` opens the finding.

    `from_equal` are steps from equal components, which help to tell the wrong half.
    """
    entries = _wrong_entries(example)
    slips = _reproducing(trials)
    if slips:
        blame = _blame_for(slips)
    elif all(entry.fixed for entry in entries):
        blame = Blame(Stage.M_STEP, "The M-step is wrong.")
    else:
        blame = stages.blame([trial for trial in trials if not trial.is_right], from_equal)
    return StepReport(
        checks={StepCheck.MATCHES_EM: False},
        n_steps=len(trials),
        findings=(Finding(Cause.WRONG_STEP, f"{opening}{sentence(entries[0])} {blame.text}"),),
        parameter=entries[0].parameter,
        stage=blame.stage,
        slip=_either(slips) if slips else None,
        entries=tuple(entries[:MOST_ENTRIES]),
    )


@np.errstate(all="ignore")
def _reproducing(trials: Sequence[Trial]) -> list[Slip]:
    """The slips that give every entry of every trial as it was returned."""
    problem = trials[0].problem
    known = [*common_slips(problem), *pitfalls_of(problem.model.family).slips(trials)]
    steps = [TrueStep(trial) for trial in trials]
    return [slip for slip in known if all(step.trial.is_reproduced_by(slip.result(step)) for step in steps)]


def _either(slips: list[Slip]) -> str:
    return ", or when ".join(dict.fromkeys(slip.text for slip in slips))


def _blame_for(slips: list[Slip]) -> Blame:
    """A half is named only if every slip that fits lies in it."""
    reason = f"That is what results when {_either(slips)}."
    stage = slips[0].stage
    if stage is None or any(slip.stage != stage for slip in slips):
        return Blame(None, reason)
    return Blame(stage, f"The {stage} is wrong. {reason}")


def _wrong_entries(trial: Trial) -> list[Entry]:
    """The first few, parameter by parameter and with the components in the order returned."""
    model = trial.problem.model
    as_returned = np.argsort(trial.order)
    misses = model.unpack(trial.misses[as_returned])
    exact = model.unpack(trial.exact[as_returned])
    free = model.unpack(model.free[as_returned])
    returned = model.unpack(trial.returned)
    entries = []
    for parameter in _culprits_first(trial):
        name = parameter.name
        for index in map(tuple, np.argwhere(misses[name] > 1)[:MOST_ENTRIES]):
            entry = Entry(
                parameter=name,
                place=_place(parameter, index),
                returned=float(returned[name][index]),
                exact=float(exact[name][index]),
                fixed=not free[name][index],
            )
            entries.append(entry)
    return entries


def _culprits_first(trial: Trial) -> list[Parameter]:
    """The wrong parameters, and last among them any that only makes the best of the others' wrong values."""
    model = trial.problem.model
    misses = model.unpack(trial.misses)
    wrong = [parameter for parameter in model.layout if misses[parameter.name].max() > 1]
    if len(wrong) == 1 or not trial.is_finite or misses["weights"].max() > 1:
        return wrong
    return sorted(wrong, key=lambda parameter: _follows_the_others(trial, parameter.name))


@np.errstate(all="ignore")
def _follows_the_others(trial: Trial, name: str) -> bool:
    model = trial.problem.model
    others = model.unpack(trial.aligned)
    del others[name]
    return trial.is_reproduced_by(model.pack(TrueStep(trial).given(others)))


def _place(parameter: Parameter, index: Sequence[int]) -> str:
    """Such as "component 2, columns 'a' and 'b'"."""
    component, *within = index
    labels = list(dict.fromkeys(repr(axis[i]) for axis, i in zip(parameter.axes.values(), within, strict=True)))
    if not labels:
        return f"component {component + 1}"
    noun = "level" if isinstance(parameter, Simplex) else "term" if isinstance(parameter, Coefficients) else "column"
    if len(labels) > 1:
        noun += "s"
    return f"component {component + 1}, {noun} {' and '.join(labels)}"


def sentence(entry: Entry, source: str = "a true EM step gives") -> str:
    what = repr(entry.parameter + entry.place) if entry.is_indexed else f"{entry.parameter!r} of {entry.place}"
    text = f"{what} is {entry.returned:.8g} where {source} {entry.exact:.8g}."
    return f"{text} That value is fixed, and must not move." if entry.fixed else text
