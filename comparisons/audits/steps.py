"""The report on someone's EM steps: which entry is wrong, in which half of the step, and by what slip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from comparisons.audits import slips, stages
from comparisons.audits.slips import Stage
from comparisons.audits.trials import Trial
from comparisons.verdict import tolerances
from em import Cause, Finding, Parameter, Simplex

_MOST_ENTRIES = 12  # a screen's worth


@dataclass(frozen=True)
class Entry:
    """One wrong value. `place` names its component, in the order returned, and any column and level."""

    parameter: str
    place: str
    returned: float
    exact: float
    fixed: bool


@dataclass(frozen=True)
class StepReport:
    """`checks` says which properties held; `parameter` is the first that went wrong, and `iteration` where."""

    checks: dict[str, bool]
    n_steps: int
    findings: tuple[Finding, ...] = ()
    parameter: str | None = None
    iteration: int | None = None
    stage: Stage | None = None
    """The half of the step that is wrong, where the results show it."""
    slip: str | None = None
    """A well-known mistake that reproduces all the results."""
    entries: tuple[Entry, ...] = ()
    """The first wrong values of one wrong step."""
    notes: tuple[str, ...] = ()
    """What was forgiven or passed over."""

    @property
    def verdict(self) -> str:
        if not all(self.checks.values()):
            return "refuted"
        return "inconclusive" if Cause.TOO_FEW_DIGITS in self.causes else "confirmed"

    @property
    def ok(self) -> bool:
        return self.verdict == "confirmed"

    @property
    def causes(self) -> list[str]:
        return [finding.cause for finding in self.findings]


def of_right_steps(trials: Sequence[Trial], excuse: str) -> StepReport:
    """`excuse` names what the trials make allowance for. It is forgiven only within half a standard error."""
    report = StepReport({"matches_em": True}, len(trials))
    if not (shortfalls := [trial.shortfall() for trial in trials if trial.needs_allowance]):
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


def of_wrong_steps(trials: Sequence[Trial], example: Trial, lead: str = "", alike: Sequence[Trial] = ()) -> StepReport:
    """A slip must reproduce all of `trials`. The entries are those of `example`, and `lead` opens the finding."""
    entries = _wrong_entries(example)
    named = slips.reproducing(trials)
    slip = ", or when ".join(dict.fromkeys(found.text for found in named)) or None
    if named:
        stage = named[0].stage if len({found.stage for found in named}) == 1 else None
        reason = f"That is what results when {slip}."
        if stage:
            reason = f"The {stage} is wrong. {reason}"
    elif all(entry.fixed for entry in entries):
        stage, reason = "M-step", "The M-step is wrong."
    else:
        blame = stages.blame([trial for trial in trials if not trial.is_right], alike)
        stage, reason = blame.stage, blame.text
    return StepReport(
        checks={"matches_em": False},
        n_steps=len(trials),
        findings=(Finding(Cause.WRONG_STEP, f"{lead}{_sentence(entries[0])} {reason}"),),
        parameter=entries[0].parameter,
        stage=stage,
        slip=slip,
        entries=tuple(entries[:_MOST_ENTRIES]),
    )


def _wrong_entries(trial: Trial) -> list[Entry]:
    """The first few, parameter by parameter and with the components in the order returned."""
    model, as_returned = trial.problem.model, np.argsort(trial.order)
    points = trial.misses, trial.aligned, trial.exact, model.free
    misses, returned, exact, free = (model.unpack(point[as_returned]) for point in points)
    found = []
    for parameter in model.layout:
        name = parameter.name
        for index in map(tuple, np.argwhere(misses[name] > 1)[:_MOST_ENTRIES]):
            values = float(returned[name][index]), float(exact[name][index])
            found.append(Entry(name, _place(parameter, index), *values, fixed=not free[name][index]))
    return found


def _place(parameter: Parameter, index: Sequence[int]) -> str:
    """Such as "component 2, columns 'a' and 'b'"."""
    component, *within = index
    labels = list(dict.fromkeys(repr(axis[i]) for axis, i in zip(parameter.axes.values(), within, strict=True)))
    if not labels:
        return f"component {component + 1}"
    noun = "level" if isinstance(parameter, Simplex) else "column" if len(labels) == 1 else "columns"
    return f"component {component + 1}, {noun} {' and '.join(labels)}"


def _sentence(entry: Entry) -> str:
    text = f"{entry.parameter!r} of {entry.place} is {entry.returned:.8g} where a true EM step gives {entry.exact:.8g}."
    return f"{text} That value is fixed, and must not move." if entry.fixed else text
