"""Do EM and the posterior tell the same story?"""

from collections.abc import Sequence
from typing import Any

from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Sampled
from comparisons.verdict.posterior.sampling import Draws
from comparisons.verdict.posterior.table import Row
from comparisons.verdict.words import PosteriorVerdict
from em import Cause, Finding
from em.phrases import counted, option, some_of

_MOST_MASSES_LISTED = 5


def agreement(
    table: Sequence[Row], posterior: Sampled[Any] | None, *, at_maximum: bool = True, prior: str | None = None
) -> tuple[PosteriorVerdict, list[Finding]]:
    """A gap is put down to the prior or to skew only when the estimates are `at_maximum`.

    `prior` is what the advice calls the means of setting one, if that is not the option.
    """
    prior = prior or option("prior")
    if posterior is None:
        return PosteriorVerdict.SKIPPED, []
    findings = _several_modes(posterior)
    if posterior.sampled.faults:
        return PosteriorVerdict.INCONCLUSIVE, [*findings, _poor_mixing(posterior.sampled, prior)]
    compared = [row for row in table if row.inside is not None]
    if not compared:  # the fit's own findings say why
        return PosteriorVerdict.INCONCLUSIVE, findings
    outside = [row for row in compared if not row.inside]
    if not outside:
        return PosteriorVerdict.AGREES, findings
    if at_maximum:
        findings += _why_outside(outside, prior)
    return PosteriorVerdict.DIFFERS, findings


def _several_modes(posterior: Sampled[Any]) -> list[Finding]:
    masses, sampled = [mode.mass or 0.0 for mode in posterior.modes], posterior.sampled
    if not sampled.confined and sum(mass >= tolerances.MODE_MATTERS for mass in masses) < 2:
        return []
    listed = some_of([f"{mass:.1%}" for mass in masses], _MOST_MASSES_LISTED)
    text = f"Beyond label switching, the posterior has several modes, whose masses are about {listed}."
    if sampled.confined:
        scope = "The comparison is within the heaviest mode alone; look at the others before relying on it."
    elif sampled.faults:
        scope = "The chains did not mix between them; look at each mode."
    else:
        scope = "The chains move between them, so the intervals cover them all; a posterior mean may lie between modes."
    return [Finding(Cause.MULTIMODAL, f"{text} {scope}")]


def _poor_mixing(sampled: Draws, prior: str) -> Finding:
    effort = f"{counted(sampled.rounds, 'round')} of sampling (last: {sampled.effort.draws:,} draws a chain)"
    advice = f"Try more {option('draws')}, a firmer {prior}, or a smaller K."
    return Finding(Cause.POOR_MIXING, f"After relabelling and {effort}, {' and '.join(sampled.faults)}. {advice}")


def _why_outside(outside: Sequence[Row], prior: str) -> list[Finding]:
    """Each estimate's gap is put down to the greater of its two parts."""
    pulled = [row.label for row in outside if abs(row.prior_pull or 0) >= abs(row.skew or 0)]
    skewed = [row.label for row in outside if row.label not in pulled]
    findings = []
    if pulled:
        text = f"The prior pulls {some_of(pulled)} away from the estimate, which is no fault of EM."
        advice = f"If you do not hold that prior, set another {prior}."
        findings.append(Finding(Cause.PRIOR, f"{text} {advice}"))
    if skewed:
        text = f"The posterior of {some_of(skewed)} has its mass away from its peak, which is no fault of EM."
        findings.append(Finding(Cause.SKEW, f"{text} Report the interval, not the estimate ± its error."))
    return findings
