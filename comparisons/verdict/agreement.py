"""Do EM and the posterior tell the same story?"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.estimates import Peak, Posterior
from comparisons.verdict.words import LeftOut, PosteriorVerdict
from em import Array, Cause, Finding, Fit, Parameter, Parameters, Probability, Real, Simplex, flattened
from em.phrases import counted, some_of

_WIDE_PROBABILITY, _WIDE_RATIO = 0.6, 20


@dataclass(frozen=True)
class Row:
    """One quantity under each method; None where a method gives nothing. `left_out` says why it is not compared."""

    label: str
    estimate: float
    standard_error: float | None = None
    map: float | None = None
    mean: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None
    gap: float | None = None
    """(mean - estimate) / sd."""
    prior_pull: float | None = None
    """MAP - estimate."""
    skew: float | None = None
    """mean - MAP."""
    inside: bool | None = None
    wide: bool = False
    truth: float | None = None
    left_out: LeftOut | None = None


def rows(
    fit: Fit, peak: Peak | None = None, posterior: Posterior | None = None, truth: Array | None = None
) -> list[Row]:
    """Every free parameter; and, where the data cannot determine them, features of the whole mixture."""
    model, errors = fit.model, flattened(fit.standard_errors)
    unsettled = LeftOut.NOT_IDENTIFIED if {Cause.NOT_IDENTIFIABLE, Cause.REDUNDANT} & set(fit.causes) else None
    kinds = {parameter.name: parameter for parameter in model.layout}
    points = (fit.point, peak.point if peak else None, posterior.points if posterior else None, truth)
    sources: list[Any] = [None if point is None else model.unpack(point) for point in points]
    found = []
    for q in model.quantities:
        why = (
            (LeftOut.DEGENERATE if fit.degenerate else None)
            or unsettled
            or (LeftOut.ON_A_BOUNDARY if q.of(model.unpack(fit.boundary)) else None)
        )
        found.append(_row(q.label, q.of, sources, kinds[q.name], float(q.of(errors)), why))
    for label in model.family.overall(model.unpack(fit.point)) if unsettled and not fit.degenerate else ():
        value = partial(lambda name, parameters: model.family.overall(parameters)[name], label)
        at_bound = fit.boundary.any() and min(abs(value(sources[0])), abs(1 - value(sources[0]))) < 1e-6
        found.append(_row(label, value, sources, Real(label), np.nan, LeftOut.ON_A_BOUNDARY if at_bound else None))
    return found


def _row(
    label: str,
    of: Callable[[Parameters], Array],
    sources: list[Any],
    kind: Parameter,
    error: float,
    why: LeftOut | None,
) -> Row:
    estimate = of(sources[0])
    peak, draws, truth = (None if source is None else of(source) for source in sources[1:])
    values: dict[str, Any] = {"estimate": estimate, "map": peak, "truth": truth}
    values["standard_error"] = error if np.isfinite(error) else None
    if peak is not None:
        values["prior_pull"] = peak - estimate
    if draws is not None:
        (lower, upper), mean, sd = np.quantile(draws, tolerances.TAILS), draws.mean(), draws.std(ddof=1)
        values |= {
            "mean": mean,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "skew": None if peak is None else mean - peak,
        }
        if not why and sd > 0:
            bounded = isinstance(kind, Probability | Simplex)
            wide = (
                upper - lower > _WIDE_PROBABILITY
                if bounded
                else not isinstance(kind, Real) and 0 < _WIDE_RATIO * lower < upper
            )
            values |= {"gap": (mean - estimate) / sd, "inside": lower <= estimate <= upper, "wide": wide}
    return Row(label, left_out=why, **{name: np.asarray(value).item() for name, value in values.items()})


def verdict(
    table: list[Row], posterior: Posterior | None, at_maximum: bool = True
) -> tuple[PosteriorVerdict, list[Finding]]:
    """A gap is put down to the prior or to skew only when the estimates are `at_maximum`."""
    if posterior is None:
        return PosteriorVerdict.SKIPPED, []
    findings, sampled = _modes(posterior), posterior.sampled
    if sampled.faults:
        text = (
            f"After relabelling and {counted(sampled.rounds, 'round')} of sampling (last: {sampled.effort.draws:,} "
            f"draws a chain), {' and '.join(sampled.faults)}. Try more --draws, a firmer --prior, or a smaller K."
        )
        return PosteriorVerdict.INCONCLUSIVE, [*findings, Finding(Cause.POOR_MIXING, text)]
    if all(row.inside is None for row in table):  # the fit's own finding, `degenerate` or `boundary`, says why
        return PosteriorVerdict.INCONCLUSIVE, findings
    outside = [row for row in table if row.inside is False]
    pulled = [row.label for row in outside if abs(row.prior_pull or 0) >= abs(row.skew or 0)]
    if pulled and at_maximum:
        text = f"The prior pulls {some_of(pulled)} away from the estimate, which is no fault of EM."
        findings.append(Finding(Cause.PRIOR, f"{text} If you do not hold that prior, set another with --prior."))
    if (skewed := [row.label for row in outside if row.label not in pulled]) and at_maximum:
        text = f"The posterior of {some_of(skewed)} has its mass away from its peak, which is no fault of EM."
        findings.append(Finding(Cause.SKEW, f"{text} Report the interval, not the estimate ± its error."))
    return PosteriorVerdict.DIFFERS if outside else PosteriorVerdict.AGREES, findings


def _modes(posterior: Posterior) -> list[Finding]:
    masses = [mode.mass or 0.0 for mode in posterior.modes]
    if not posterior.sampled.confined and sum(mass >= tolerances.MODE_MATTERS for mass in masses) < 2:
        return []
    shares = some_of([f"{mass:.1%}" for mass in masses], 5)
    text = f"Beyond label switching, the posterior has several modes, whose masses are about {shares}."
    if posterior.sampled.confined:
        scope = "The comparison is within the heaviest mode alone; look at the others before relying on it."
    elif posterior.sampled.faults:
        scope = "The chains did not mix between them; look at each mode."
    else:
        scope = "The chains move between them, so the intervals cover them all; a posterior mean may lie between modes."
    return [Finding(Cause.MULTIMODAL, f"{text} {scope}")]
