"""Do EM and the posterior tell the same story?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bayes
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Peak, Sampled
from comparisons.verdict.posterior.sampling import Draws
from comparisons.verdict.posterior.solutions import Solutions
from comparisons.verdict.posterior.table import Row
from comparisons.verdict.words import EmVerdict, PosteriorVerdict
from em import Cause, Finding
from em.phrases import counted, option, some_of

_MOST_MASSES_LISTED = 5


@dataclass(frozen=True)
class Agreement:
    verdict: PosteriorVerdict
    findings: list[Finding]
    table: list[Row]
    other_solution: Peak | None


def agreement(
    table: Sequence[Row],
    map: Peak,
    posterior: Sampled[Any] | None,
    *,
    maximum: bayes.Solution | None,
    em_verdict: EmVerdict | None,
    prior: str | None = None,
    design_effect: float | None = None,
) -> Agreement:
    """`maximum` is the sound one at which the estimates are. Without one, no gap is explained.

    Beside a fit that is in doubt, another solution is named only to explain a gap. `prior` is what the advice calls
    the means of setting one, if that is not the option. Rows with a `design_effect` have case weights.
    """
    prior = prior or option("prior")
    solutions = Solutions.of(maximum, map, posterior)
    table = solutions.within_one_mode(table)
    if design_effect and posterior:
        table = [replace(row, inside=None, wide=False) for row in table]
    verdict = _verdict(table, posterior)
    differs = verdict == PosteriorVerdict.DIFFERS
    other = solutions.other if differs or em_verdict in (EmVerdict.CONFIRMED, EmVerdict.CLOSE) else None
    findings = [solutions.finding(other)] if other else []
    within = []
    if differs and maximum is not None and not solutions.mass_is_elsewhere:
        within = _why_outside([row for row in table if row.inside is False], prior)
    if design_effect and posterior:
        findings.append(_of_case_weights(table, design_effect))
    if posterior:
        matter = sum((mode.mass or 0.0) >= tolerances.MODE_MATTERS for mode in posterior.modes) > 1
        if matter or (differs and not (other or within) and len(posterior.modes) > 1):
            findings.append(_several_modes(posterior))
        if posterior.sampled.faults:
            findings.append(_poor_mixing(posterior.sampled, prior))
    return Agreement(verdict, findings + within, table, other)


def _verdict(table: Sequence[Row], posterior: Sampled[Any] | None) -> PosteriorVerdict:
    if posterior is None:
        return PosteriorVerdict.SKIPPED
    inside = [row.inside for row in table if row.inside is not None]
    if posterior.sampled.faults or not inside:  # where nothing can be compared, the fit's own findings say why
        return PosteriorVerdict.INCONCLUSIVE
    return PosteriorVerdict.AGREES if all(inside) else PosteriorVerdict.DIFFERS


def _of_case_weights(table: Sequence[Row], design_effect: float) -> Finding:
    text = (
        "With case weights this is a pseudo-posterior: it takes the weighted rows for a simple random sample, so its "
        f"intervals need not hold 95% of anything (Kish's design effect is {design_effect:.2f})."
    )
    if ratios := [row.standard_error / row.sd for row in table if row.standard_error and row.sd]:
        text += f" The sandwich errors are {min(ratios):.2f} to {max(ratios):.2f} times its sds."
    advice = f"Report the estimates with their sandwich errors; {option('posterior', False)} skips the sampling."
    return Finding(Cause.CASE_WEIGHTS, f"{text} {advice}")


def _several_modes(posterior: Sampled[Any]) -> Finding:
    listed = some_of([f"{mode.mass:.1%}" for mode in posterior.modes], _MOST_MASSES_LISTED)
    text = f"Beyond label switching, the posterior has several modes, which hold {listed} of the draws."
    if posterior.sampled.within_mode:
        scope = f"As asked, the comparison is within mode {posterior.sampled.within_mode} alone."
    elif posterior.sampled.faults:
        scope = f"The chains did not mix, so these need not be their masses; {option('within_mode')} looks at one."
    else:
        scope = "The chains move between them, so the intervals cover them all; a posterior mean may lie between modes."
    return Finding(Cause.MULTIMODAL, f"{text} {scope}")


def _poor_mixing(sampled: Draws, prior: str) -> Finding:
    _, length, _ = sampled.chains.vectors.shape
    effort = f"{counted(sampled.rounds, 'round')} of sampling (last: {length:,} draws a chain)"
    advice = f"Try more {option('draws')}, a firmer {prior}, or a smaller K."
    if sampled.missed_mass >= tolerances.MODE_MATTERS:
        advice = f"Try another {option('seed')}; and with more groups in the data than components, a larger K."
    return Finding(Cause.POOR_MIXING, f"After relabelling and {effort}, {' and '.join(sampled.faults)}. {advice}")


def _why_outside(outside: Sequence[Row], prior: str) -> list[Finding]:
    """Each estimate's gap is put down to the greater of its two parts.

    Where the second is a difference between modes, the prior is the cause if it pulls the MAP into the interval.
    """
    pulled, skewed = [], []
    for row in outside:
        if row.prior_pull is None or row.map is None or row.lower is None or row.upper is None:
            continue
        if row.skew is not None and abs(row.skew) > abs(row.prior_pull):
            skewed.append(row.label)
        elif row.skew is not None or row.lower <= row.map <= row.upper:
            pulled.append(row.label)
    findings = []
    if pulled:
        text = f"The prior pulls {some_of(pulled)} away from the estimate, which is no fault of EM."
        advice = f"If you do not hold that prior, set another {prior}."
        findings.append(Finding(Cause.PRIOR, f"{text} {advice}"))
    if skewed:
        text = f"The posterior of {some_of(skewed)} has its mass away from its peak, which is no fault of EM."
        findings.append(Finding(Cause.SKEW, f"{text} Report the interval, not the estimate ± its error."))
    return findings
