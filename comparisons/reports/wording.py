"""The sentences and table cells that the terminal report and the page share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from comparisons.verdict import tolerances
from em.inference.overfitting import shape_entries
from em.model.mixture import Model
from em.model.written import flattened
from em.phrases import counted, some_of
from em.result import Finding, Fit

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.selection.criteria import Selection
    from comparisons.verdict.agreement import Row
    from comparisons.verdict.report import Report

type Grid = tuple[list[str], list[list[str]]]
"""A table's header and rows."""

_MOST_VALUES = 12
_RIVAL_SHARE, _FEWEST_RIVAL_RUNS = 0.1, 5  # a program with ten starts is then likely to meet it

SCOPE = (
    "Both sides assume this family and K, so neither verdict shows that the model suits the data: see mixcheck select."
)
AUDIT_SCOPE = (
    "An audit judges a result, never code: wrong steps can still climb to the maximum. check_step judges code."
)


def number(value: float | None, scale: float | None = None) -> str:
    """Four significant digits, or as many as show two digits of `scale`."""
    if value is None or not math.isfinite(value):
        return "-"
    if not scale or not math.isfinite(scale):
        return f"{value:.4g}" if not 1e4 <= abs(value) < 1e9 else f"{value:.0f}"
    decimals = 1 - math.floor(math.log10(scale))
    if -6 < decimals < 8:
        return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return f"{value:.{min(max(decimals + math.floor(math.log10(abs(value) or scale)), 1), 14)}e}"


def with_error(value: float | None, error: float | None, scale: float | None = None) -> str:
    known = error is not None and math.isfinite(error)
    scale = scale or (error if known else None)
    return number(value, scale) + (f" ± {number(error, scale)}" if known else "")


def em_sentence(report: "Report") -> str:
    causes, verdict = report.verdict.causes, report.verdict.em
    if verdict == "confirmed":
        ridge = " It is one of many, though: the data cannot determine the parameters." * ("not_identifiable" in causes)
        return f"the fit is a maximum of the likelihood. PyMC reaches it independently, and finds none higher.{ridge}"
    if verdict == "inconclusive" and "not_reached" in causes and report.gain < tolerances.SAME_OPTIMUM:
        return "the arithmetic is right, but PyMC's own search does not reach this maximum, so a higher one may exist."
    if verdict == "inconclusive":
        return "the checks can neither confirm nor refute the fit."
    if "wrong_likelihood" in causes:
        return "the log-likelihood is wrong."
    if "not_monotone" in causes:
        return "the log-likelihood fell during EM."
    if "wrong_step" in causes and report.gain < tolerances.SAME_OPTIMUM:
        return "the EM step is wrong, although the fit is at the maximum."
    if not report.better and report.gain < tolerances.CLOSE:
        text = f"the same answer as the maximum, but {report.gain:.2g} short of it in log-likelihood"
        return f"{text} (every parameter within {math.sqrt(2 * report.gain):.2f} standard errors)."
    if "degenerate" in causes and not {"saddle", "local_optimum"} & set(causes):
        return "a different answer from the maximum: a component has collapsed, or is collapsing."
    short = report.better.log_likelihood - report.fit.log_likelihood if report.better else report.gain
    return f"a different answer from the maximum, which is {short:.3g} higher in log-likelihood."


def posterior_sentence(report: "Report") -> str:
    verdict, compared = report.verdict.posterior, [row for row in report.table if row.gap is not None]
    if verdict == "skipped":
        return "the posterior was not sampled."
    if verdict == "inconclusive":
        return "the draws cannot be compared with the estimates."
    worst, outside = max(compared, key=lambda row: abs(row.gap or 0)), sum(row.inside is False for row in compared)
    which = "identified " * any(row.left_out == "not identified" for row in report.table)
    which += "repaired " * (report.compared_fit is not report.fit)
    if verdict == "agrees":
        lead = f"every {which}estimate lies in its 95% posterior interval"
    else:
        lead = f"the 95% posterior interval misses {outside} of {len(compared)} {which}estimates"
    if report.posterior and report.posterior.sampled.confined:
        lead += f", within the heaviest mode ({report.posterior.mass:.0%} of the mass)"
    wide = sum(row.wide for row in compared)
    caution = f" {wide} interval{'s are' if wide > 1 else ' is'} too wide for agreement to mean much." * bool(wide)
    return f"{lead}. The largest gap is {abs(worst.gap or 0):.2f} posterior sd ({worst.label}).{caution}"


def estimates(rows: Sequence["Row"], estimator: str = "EM") -> Grid:
    sampled, known = any(row.mean is not None for row in rows), any(row.truth is not None for row in rows)
    header = [
        "",
        *["truth"] * known,
        f"{estimator} ± se",
        "MAP",
        *["posterior ± sd", "95% interval"] * sampled,
        "prior pull",
    ]
    lines = []
    for row in rows:
        s = min(filter(None, (row.standard_error, row.sd)), default=None)
        s = s and s / (10 if s > abs(row.estimate) / 10 else 1)
        bayes = [with_error(row.mean, row.sd, s), f"{number(row.lower, s)} to {number(row.upper, s)}"]
        split = ["", ""] if row.left_out else [number(row.prior_pull, s), number(row.skew, s)]
        remark = row.left_out or "outside" * (row.inside is False)
        cells = [
            with_error(row.estimate, row.standard_error, s),
            number(row.map, s),
            *bayes * sampled,
            *split[: 1 + sampled],
        ]
        lines.append([row.label, *[number(row.truth, s)] * known, *cells, remark])
    return [*header, *["skew"] * sampled, ""], lines


def model_sentence(fit: Fit) -> str:
    fixed = f", fixed {', '.join(fit.model.fixed)}" * bool(fit.model.fixed)
    model = f"{fit.model.family.title}, K = {fit.model.k}{fixed}"
    return f"{model}; {counted(fit.n_parameters, 'parameter')}, log-likelihood {fit.log_likelihood:.6f}."


def data_sentence(fit: Fit) -> str:
    """Which rows and columns were used, and which were not."""
    usage, family = fit.usage, fit.model.family
    used = usage.n_rows - usage.blank_rows
    parts = [f"{used:,} rows of {', '.join(family.columns)}"]
    parts += [f"counted as {usage.n_observations:,.0f} observations"] * (usage.n_observations != used)
    parts += [f"{usage.blank_rows:,} blank rows left out"] * bool(usage.blank_rows)
    parts += [f"{usage.blank_cells:,} blank cells, taken as missing at random"] * bool(usage.blank_cells)
    left = [f"{name} ({why})" for name, why in usage.left_out.items()]
    parts += [f"not fitted: {some_of(left, 8)}"] * bool(left)
    return " ".join(["; ".join(parts) + ".", *usage.notes])


def search_sentence(fit: Fit) -> str:
    run = counted(fit.n_iterations, "iteration")
    if fit.n_starts == 1:
        return f"{run} from {'the one start that K = 1 needs' if fit.optima else 'the given start'}."
    text = f"{run} from the best of {fit.n_starts} starts, about half of which were run to the end."
    if sound := [f"{o.log_likelihood:.3f} ({o.hits})" for o in fit.optima if not o.degenerate]:
        text += f" Optima (runs that reached each): {some_of(sound, 4)}."
    return " ".join(filter(None, [text, rejected_sentence(fit)]))


def rejected_sentence(fit: Fit) -> str | None:
    """The degenerate points above a sound fit."""
    rejected = [optimum for optimum in fit.optima if optimum.degenerate]
    if fit.degenerate or not rejected:
        return None
    return f"Rejected: {len(rejected)} higher, up to {rejected[0].log_likelihood:.3f}, where {rejected[0].degenerate}."


def values_sentence(model: Model, parameters: dict[str, Any], log_likelihood: float) -> str:
    flat = flattened(parameters)
    values = [f"{q.label} {number(float(q.of(flat)))}" for q in model.quantities]
    return f"log-likelihood {log_likelihood:.4f}: {some_of(values, _MOST_VALUES)}."


def rival_sentence(fit: Fit) -> str | None:
    """Another maximum that is nearly as high, and that other programs are likely to return."""
    sound = [optimum for optimum in fit.optima if not optimum.degenerate]
    runs, near = sum(optimum.hits for optimum in sound), max(2, fit.n_parameters / 2)
    close = [o for o in sound if tolerances.SAME_OPTIMUM < fit.log_likelihood - o.log_likelihood < near]
    rival = max(close, key=lambda optimum: optimum.hits, default=None)
    if fit.degenerate or rival is None or rival.hits < max(_FEWEST_RIVAL_RUNS, _RIVAL_SHARE * runs):
        return None
    lead = f"{rival.hits} of {runs} runs end at another maximum, {fit.log_likelihood - rival.log_likelihood:.3g} lower"
    return f"{lead}, with {values_sentence(fit.model, rival.parameters, rival.log_likelihood)}"


def simpler_sentence(report: "Report") -> str | None:
    if not report.simpler:
        return None
    fit = report.compared_fit
    models = [f"{other.model} with K = {other.k} ({other.bic:.1f})" for other in report.simpler]
    text = f"A simpler model has a better BIC than this one's {fit.bic:.1f}: {'; '.join(models)}."
    if any(other.k < fit.model.k for other in report.simpler):
        text += " A component that the data does not need tends to settle on a chance clump."
    if any(other.k == fit.model.k for other in report.simpler) and shape_entries(fit.model):
        text += " On few rows, a full covariance's highest maximum often cuts across the groups."
    return text


def selection_findings(selection: "Selection") -> list[Finding]:
    """What misleads every candidate alike, and why the likeliest of the degenerate ones could not be chosen."""
    fits = [candidate.fit for candidate in selection.candidates if candidate.fit]
    found = [finding for fit in fits[:1] for finding in fit.findings if finding.cause == "rating_scale"]
    leader = min(fits, key=lambda fit: fit.bic, default=None)
    if leader and leader.degenerate:
        why = next(finding.message for finding in leader.findings if finding.cause == "degenerate")
        model = f"K = {leader.model.k} ({leader.model.family.title})"
        found.append(Finding("degenerate", f"{model} would have the best BIC, but has no sound fit. {why}"))
    return found


def errors_sentence(fit: Fit) -> str | None:
    found = fit.uncertainty
    if not found.disagreeing:
        return found.note
    text = f"Sandwich and observed-information errors are far apart for {some_of(found.disagreeing)}"
    return f"{text}: the family may not suit the data, or a component has few rows."


def priors_sentence(report: "Report") -> str:
    return "; ".join(f"{name} ~ {prior}" for name, prior in report.priors.items()) + "."


def offsets(report: "AuditReport") -> Grid:
    rows = [
        [
            o.label,
            f"{o.given:.6g}",
            f"{o.repaired:.6g}",
            "-" if o.standard_errors is None else f"{o.standard_errors:+.2f}",
        ]
        for o in report.offsets
    ]
    return ["", "given", "repaired", "off by (standard errors)"], rows


def predictive(report: "AuditReport") -> Grid:
    rows = [
        [p.label, number(p.observed), f"{number(p.lower)} to {number(p.upper)}", f"{p.p_value:.3f}"]
        for p in report.predictive
    ]
    return ["", "data", "95% of simulated data", "p"], rows


def selection_sentence(selection: "Selection") -> str:
    by_model: dict[str, list[str]] = {}
    for criterion, chosen in selection.choices.items():
        by_model.setdefault(f"K = {chosen.k} ({chosen.title})", []).append(criterion)
    if not by_model:
        return "No model has a sound fit. Try a smaller K or a tied covariance."
    picks = "; ".join(
        f"{', '.join(names)} choose{'s' * (len(names) == 1)} {model}" for model, names in by_model.items()
    )
    largest = max(candidate.k for candidate in selection.candidates)
    edge = " The largest K tried was chosen, so try larger ones." * any(
        c.k == largest > 1 for c in selection.choices.values()
    )
    if len(by_model) == 1:
        return f"The criteria agree: {picks}.{edge}"
    aims = "BIC aims at the true K, AIC and LOO at prediction, and ICL at groups that stand apart."
    return f"The criteria disagree: {picks}. {aims}{edge}"


def candidates(selection: "Selection") -> Grid:
    """Each criterion's choice has a star."""
    choices = selection.choices
    names = [name for name in choices if name != "LRT"] or ["BIC", "AIC", "ICL"]
    rows = []
    for c in selection.candidates:
        star = {name: " *" * (choices.get(name) is c) for name in (*names, "LRT")}
        known = c.scores if c.excluded != "degenerate" else {}  # its values are a nested model's, or a spike's
        scores = [(f"{known[name]:.1f}" if name in known else "-") + star[name] for name in names]
        test = [(f"{c.test.p_value:.3f}" if c.test else "-") + star["LRT"]] * ("LRT" in choices)
        remarks = [c.excluded, c.loo and c.loo.doubt, c.test and c.test.failed and f"{c.test.failed} replicates failed"]
        fitted = [str(c.fit.n_parameters), f"{c.fit.log_likelihood:.3f}" if known else "-"] if c.fit else ["-", "-"]
        rows.append([c.title, str(c.k), *fitted, *scores, *test, "; ".join(str(r) for r in remarks if r)])
    return ["model", "K", "parameters", "log-likelihood", *names, *["p against K + 1"] * ("LRT" in choices), ""], rows
