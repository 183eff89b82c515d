"""The sentences that the terminal report, the JSON and the page share."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from comparisons.reports.numbers import number
from comparisons.verdict import tolerances
from comparisons.verdict.words import EmVerdict, LeftOut, PosteriorVerdict
from em import Array, Cause, Fit, Quantity, flattened
from em.phrases import counted, some_of

if TYPE_CHECKING:
    from comparisons.user_models.report import ModelReport
    from comparisons.verdict.report import Outcome, Report

_MOST_VALUES = 12  # in one sentence, as the next two
_MOST_COLUMNS = 8
_MOST_OPTIMA = 4
_MOST_SIMPLER = 4
_FEW_ROWS = 20  # for each entry of a covariance
_LIKELY_SHARE = 0.1  # of the runs: a program with ten starts is then likely to meet that optimum
_FEWEST_LIKELY_RUNS = 5  # fewer say little about the share
_LEAST_NEAR = 2  # in log-likelihood, a difference that AIC would not mind
_KERNELS = {
    "gibbs": "Gibbs sweeps (checked against PyMC's density)",
    "nuts": "NUTS",
    "independent": "independent proposals",
    "swaps": "swaps of components",
}

SCOPE = (
    "Both sides assume this family and K, so neither verdict shows that the model suits the data: see mixcheck select."
)
AUDIT_SCOPE = (
    "An audit judges a result, never code: wrong steps can still climb to the maximum. check_step judges code."
)


def joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def em_sentence(report: "Report | ModelReport") -> str:
    causes = report.verdict.causes
    if report.verdict.em == EmVerdict.CONFIRMED:
        climbed = "likelihood × prior" if _is_map(report) else "the likelihood"
        text = f"the fit is a maximum of {climbed}. PyMC reaches it independently, and finds none higher."
        if Cause.NOT_IDENTIFIABLE in causes:
            text += " It is one of many, though: the data cannot determine the parameters."
        return text
    if report.verdict.em != EmVerdict.INCONCLUSIVE:
        return _fault_sentence(report)
    if Cause.NOT_REACHED in causes and report.gain < tolerances.SAME_OPTIMUM:
        return "the arithmetic is right, but PyMC's own search does not reach this maximum, so a higher one may exist."
    return "the checks can neither confirm nor refute the fit."


def _is_map(report: "Report | ModelReport") -> bool:
    return isinstance(report.fit, Fit) and report.fit.model.prior is not None


def _fault_sentence(report: "Report | ModelReport") -> str:
    """For a fit that is refuted, or only close."""
    causes, climbed = report.verdict.causes, "log-likelihood + log prior" if _is_map(report) else "log-likelihood"
    if Cause.WRONG_LIKELIHOOD in causes:
        return "the log-likelihood is wrong."
    if Cause.NOT_MONOTONE in causes:
        return f"the {climbed} fell during EM."
    if Cause.WRONG_STEP in causes and report.gain < tolerances.SAME_OPTIMUM:
        return "the EM step is wrong, although the fit is at the maximum."
    if not report.better and report.gain < tolerances.CLOSE:
        text = f"the same answer as the maximum, but {report.gain:.2g} short of it in {climbed}"
        return f"{text} (every parameter within {math.sqrt(2 * report.gain):.2f} standard errors)."
    if Cause.DEGENERATE in causes and Cause.SADDLE not in causes and Cause.LOCAL_OPTIMUM not in causes:
        return "a different answer from the maximum: a component has collapsed, or is collapsing."
    short = _level(report.better) - _level(report.fit) if report.better else report.gain
    return f"a different answer from the maximum, which is {short:.3g} higher in {climbed}."


def _level(fit: Any) -> float:
    return fit.objective if isinstance(fit, Fit) else fit.log_likelihood


def posterior_sentence(report: "Report | ModelReport") -> str:
    verdict = report.verdict.posterior
    if verdict == PosteriorVerdict.SKIPPED:
        return "the posterior was not sampled."
    if verdict == PosteriorVerdict.INCONCLUSIVE:
        if Cause.CASE_WEIGHTS in report.verdict.causes:
            return "case weights give a pseudo-posterior, whose intervals support no verdict."
        return "the draws cannot be compared with the estimates."
    compared = [row for row in report.table if row.gap is not None]
    if verdict == PosteriorVerdict.AGREES:
        text = f"every {_compared_noun(report)} lies in its 95% posterior interval"
    else:
        outside = sum(row.inside is False for row in compared)
        text = f"the 95% posterior interval misses {outside} of {len(compared)} {_compared_noun(report)}s"
    if report.posterior and report.posterior.sampled.within_mode:
        text += f", within mode {report.posterior.sampled.within_mode} ({report.posterior.mass:.0%} of all draws)"
    worst = max(compared, key=lambda row: abs(row.gap or 0))
    text += f". The largest gap is {abs(worst.gap or 0):.2f} posterior sd ({worst.label})."
    if wide := sum(row.wide for row in compared):
        text += f" {counted(wide, 'interval')} {'is' if wide == 1 else 'are'} too wide for agreement to mean much."
    return text


def _compared_noun(report: "Report | ModelReport") -> str:
    noun = "estimate" if report.compared_fit is report.fit else "repaired estimate"
    if any(row.left_out == LeftOut.NOT_IDENTIFIED for row in report.table):
        return f"identified {noun}"
    if any(row.left_out == LeftOut.DEGENERATE for row in report.table):
        return "whole-mixture feature"
    return noun


def model_sentence(fit: Fit) -> str:
    model = f"{fit.model.title}, K = {fit.model.k}"
    if fit.model.fixed:
        model += f", fixed {', '.join(fit.model.fixed)}"
    likelihood = "pseudo-log-likelihood" if fit.usage.design_effect else "log-likelihood"
    text = f"{model}; {counted(fit.n_parameters, 'parameter')}, {likelihood} {fit.log_likelihood:.6f}."
    if fit.model.prior:
        text += (
            f" This is a MAP: EM, its optima and any checks are about log-likelihood + log prior, {fit.objective:.6f}."
        )
    return text


def data_sentence(fit: Fit) -> str:
    """Which rows and columns were used, and which were not."""
    usage = fit.usage
    used = usage.n_rows - usage.blank_rows - usage.blank_predictors
    parts = [f"{used:,} rows of {', '.join(fit.model.family.columns)}"]
    if usage.n_observations != used:
        parts.append(f"counted as {usage.n_observations:,.0f} observations")
    if usage.blank_rows:
        parts.append(f"{usage.blank_rows:,} blank rows left out")
    if usage.blank_predictors:
        parts.append(f"{counted(usage.blank_predictors, 'row')} with a blank predictor left out")
    if usage.blank_cells:
        parts.append(f"{usage.blank_cells:,} blank cells, taken as missing at random")
    if left_out := [f"{name} ({why})" for name, why in usage.left_out.items()]:
        parts.append(f"not fitted: {some_of(left_out, _MOST_COLUMNS)}")
    return joined("; ".join(parts) + ".", _baselines_sentence(fit), case_weights_sentence(fit), *usage.notes)


def _baselines_sentence(fit: Fit) -> str | None:
    baselines = {name: level for own in fit.model.coefficients for name, level in own.predictors.baselines.items()}
    listed = some_of([f"{name} = {level}" for name, level in baselines.items()], _MOST_COLUMNS)
    return f"Levels are set against {listed}." if baselines else None


def case_weights_sentence(fit: Fit) -> str | None:
    if not (effect := fit.usage.design_effect):
        return None
    weights = f"weighted by {fit.usage.case_weights}" if fit.usage.case_weights else "weighted"
    return (
        f"The rows are {weights}, on a scale that keeps their number, and the errors are the sandwich's for rows "
        f"sampled one by one. BIC and AIC take the rows for a simple random sample; with Kish's design effect at "
        f"{effect:.2f}, they overstate a gain about that many times, and lean to larger models."
    )


def search_sentence(fit: Fit) -> str:
    run = counted(fit.n_iterations, "iteration")
    if fit.n_starts == 1:
        return f"{run} from {'the one start that K = 1 needs' if fit.optima else 'the given start'}."
    text = f"{run} from the best of {fit.n_starts} starts, about half of which were run to the end."
    if sound := [
        f"{fit.objective_of(optimum):.3f} ({optimum.hits})" for optimum in fit.optima if not optimum.degenerate
    ]:
        text += f" Optima (runs that reached each): {some_of(sound, _MOST_OPTIMA)}."
    return joined(text, rejected_sentence(fit))


def rejected_sentence(fit: Fit) -> str | None:
    """The degenerate points above a sound fit."""
    rejected = [optimum for optimum in fit.optima if optimum.degenerate]
    if fit.degenerate or not rejected:
        return None
    highest = rejected[0]
    return f"Rejected: {len(rejected)} higher, up to {highest.log_likelihood:.3f}, where {highest.degenerate}."


def values_sentence(quantities: Sequence[Quantity], parameters: dict[str, Any], log_likelihood: float) -> str:
    return f"log-likelihood {log_likelihood:.4f}: {_values(quantities, parameters)}."


def _values(quantities: Sequence[Quantity], parameters: dict[str, Any]) -> str:
    flat = flattened(parameters)
    return some_of([f"{quantity.label} {number(float(quantity.of(flat)))}" for quantity in quantities], _MOST_VALUES)


def other_solution_sentence(quantities: Sequence[Quantity], report: "Outcome") -> str | None:
    """Of a mode. The MAP's values stand in the table."""
    other = report.other_solution
    if not other or other.mass is None:
        return None
    return f"The mode at another solution, with {other.mass:.0%} of the draws: {_values(quantities, other.parameters)}."


def sampler_sentence(report: "Report | ModelReport") -> str | None:
    if not report.posterior:
        return None
    sampled = report.posterior.sampled
    n_chains, length, _ = sampled.chains.vectors.shape
    *first, last = [_KERNELS[kernel] for kernel in sampled.chains.kernels]
    kernels = f"{', '.join(first)} and {last}" if first else last
    text = f"{counted(n_chains, 'chain')} of {length:,} by {kernels}"
    text += f"; the least effective sample size is {sampled.diagnostics.ess:,.0f}."
    if sampled.chains.gibbs_was_refused:
        text += " Gibbs sweeps were dropped, since their draws did not follow PyMC's density."
    return text


def near_optimum_sentence(fit: Fit) -> str | None:
    """Another maximum that is nearly as high, and that other programs are likely to return."""
    sound = [optimum for optimum in fit.optima if not optimum.degenerate]
    reach = max(_LEAST_NEAR, fit.n_parameters / 2)
    near = [other for other in sound if tolerances.SAME_OPTIMUM < fit.objective - fit.objective_of(other) < reach]
    if fit.degenerate or not near:
        return None
    other = max(near, key=lambda optimum: optimum.hits)
    runs = sum(optimum.hits for optimum in sound)
    if other.hits < max(_FEWEST_LIKELY_RUNS, _LIKELY_SHARE * runs):
        return None
    lead = f"{other.hits} of {runs} runs end at another maximum, {fit.objective - fit.objective_of(other):.3g} lower"
    return f"{lead}, with {values_sentence(fit.model.quantities, other.parameters, other.log_likelihood)}"


def simpler_sentence(report: "Report") -> str | None:
    if not report.simpler:
        return None
    fit = report.compared_fit
    models = [f"{other.model} with K = {other.k} ({other.bic:.1f})" for other in report.simpler[:_MOST_SIMPLER]]
    text = f"A simpler model has a better BIC than this one's {fit.bic:.1f}: {'; '.join(models)}."
    if any(other.k < fit.model.k for other in report.simpler):
        text += " A component that the data does not need tends to settle on a chance clump."
    few_rows = fit.usage.n_observations < _FEW_ROWS * fit.model.k * fit.model.own_covariance_entries
    if any(other.k == fit.model.k for other in report.simpler) and few_rows:
        text += " On few rows, a full covariance's highest maximum often cuts across the groups."
    return text


def errors_sentence(fit: Fit) -> str | None:
    uncertainty = fit.uncertainty
    if not uncertainty.disagreeing:
        return uncertainty.note
    text = f"Sandwich and observed-information errors are far apart for {some_of(uncertainty.disagreeing)}"
    return f"{text}: the family may not suit the data, or a component has few rows."


def settings_sentence(settings: Mapping[str, Mapping[str, Array]]) -> str:
    """A prior by its settings alone. What is the same in every component is said once."""
    parts = []
    for name, own in settings.items():
        for setting, value in own.items():
            shown = value[0] if (value == value[0]).all() else value
            parts.append(
                f"{name}.{setting} {some_of([number(entry) for entry in shown.ravel().tolist()], _MOST_COLUMNS)}"
            )
    return "; ".join(parts) + "."


def priors_sentence(report: "Outcome") -> str:
    return "; ".join(f"{name} ~ {prior}" for name, prior in report.priors.items()) + "."
