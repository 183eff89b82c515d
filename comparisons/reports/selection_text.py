"""The sentences and the table of a selection, for the terminal and the page."""

import math

from comparisons.reports.tables import Grid
from comparisons.reports.text import findings_text
from comparisons.reports.wording import data_sentence
from comparisons.selection.candidates import Candidate, Criterion, Exclusion, Selection
from comparisons.terminal import blocks, labelled, paragraph, table
from em import Cause, Finding, Fit
from em.phrases import option

_MOST_ROWS = 24  # a screen's worth


def selection_text(selection: Selection) -> str:
    sections = {
        "Scores": scores_note(selection),
        "Data": data_note(selection),
    }
    return blocks(
        paragraph(sentence(selection)),
        findings_text(findings(selection)),
        _best_candidates(selection),
        labelled(sections),
    )


def scores_note(selection: Selection) -> str:
    text = "Lower is better; * marks each criterion's choice."
    if any(candidate.is_bound for candidate in selection.candidates):
        text += (
            " A bound is from a brief search, since that model is far behind by BIC and ICL; its scores at the maximum "
            f"may be lower, and so AIC's choice another. {option('search_all', True)} searches all in full."
        )
    return text


def _best_candidates(selection: Selection) -> str:
    """Of many, those that a criterion chooses or tests, and those with the best BIC."""
    grid, chosen = candidates(selection), selection.choices.values()

    def rank(place: int) -> tuple[bool, bool, float]:
        own = selection.candidates[place]
        is_needed = bool(own.test) or any(own is other for other in chosen)
        return not is_needed, bool(own.excluded), own.scores.get(Criterion.BIC, math.inf)

    kept = sorted(sorted(range(len(grid.rows)), key=rank)[:_MOST_ROWS])
    text = table(grid.header, [grid.rows[place] for place in kept])
    if cut := len(grid.rows) - len(kept):
        where = f"{option('to_dict')} and {option('to_html')}"
        text += f"\n{cut} more models, with a higher BIC or no sound fit, are in {where}."
    return text


def sentence(selection: Selection) -> str:
    by_model: dict[str, list[str]] = {}
    for criterion, chosen in selection.choices.items():
        by_model.setdefault(f"K = {chosen.k} ({chosen.title})", []).append(criterion)
    if not by_model:
        if any(fit.model.covariance is None for fit in _fits(selection)):
            return "No model has a sound fit. Try a smaller K."
        return "No model has a sound fit. Try a smaller K or a tied covariance."
    picks = "; ".join(
        f"{', '.join(names)} {'chooses' if len(names) == 1 else 'choose'} {model}" for model, names in by_model.items()
    )
    if len(by_model) == 1:
        text = f"The criteria agree: {picks}."
    else:
        aims = "BIC aims at the true K, AIC and LOO at prediction, and ICL at groups that stand apart."
        text = f"The criteria disagree: {picks}. {aims}"
    if selection.choices[Criterion.AIC].is_bound:
        text += " AIC's choice is only the best of some bounds."
    largest = max(candidate.k for candidate in selection.candidates)
    if largest > 1 and any(chosen.k == largest for chosen in selection.choices.values()):
        text += " The largest K tried was chosen, so try larger ones."
    return text


def data_note(selection: Selection) -> str | None:
    fits = _fits(selection)
    return data_sentence(fits[0]) if fits else None


def findings(selection: Selection) -> list[Finding]:
    """What misleads every candidate alike, and why the likeliest of the degenerate ones could not be chosen."""
    if not (fits := _fits(selection)):
        return []
    found = [finding for finding in fits[0].findings if finding.cause == Cause.RATING_SCALE]
    leader = min(fits, key=lambda fit: fit.bic)
    if leader.degenerate:
        why = next(finding.message for finding in leader.findings if finding.cause == Cause.DEGENERATE)
        model = f"K = {leader.model.k} ({leader.model.family.title})"
        found.append(Finding(Cause.DEGENERATE, f"{model} would have the best BIC, but has no sound fit. {why}"))
    return found


def _fits(selection: Selection) -> list[Fit]:
    return [candidate.fit for candidate in selection.candidates if candidate.fit]


def candidates(selection: Selection) -> Grid:
    """Each criterion's choice has a star."""
    choices = selection.choices
    criteria = list(choices) or ["BIC", "AIC", "ICL"]
    rows = []
    for candidate in selection.candidates:
        n_parameters = str(candidate.fit.n_parameters) if candidate.fit else "-"
        values = _values(candidate)
        cells = [candidate.title, str(candidate.k), n_parameters, values.get("log-likelihood", "-")]
        for criterion in criteria:
            value = values.get(criterion, "-")
            cells.append(f"{value} *" if choices.get(criterion) is candidate else value)
        rows.append([*cells, _remarks(candidate)])
    headings = ["p against K + 1" if criterion == "LRT" else criterion for criterion in criteria]
    return Grid(["model", "K", "parameters", "log-likelihood", *headings, ""], rows)


def _values(candidate: Candidate) -> dict[str, str]:
    """A degenerate fit gets none, since they would be a nested model's, or a spike's."""
    if candidate.fit is None or candidate.exclusion == Exclusion.DEGENERATE:
        return {}
    values = {name: f"{score:.1f}" for name, score in candidate.scores.items()}
    values["log-likelihood"] = f"{candidate.fit.log_likelihood:.3f}"
    if candidate.test:
        values["LRT"] = f"{candidate.test.p_value:.3f}"
    return values


def _remarks(candidate: Candidate) -> str:
    remarks = []
    if candidate.excluded:
        remarks.append(candidate.excluded)
    if candidate.is_bound and candidate.fit:
        remarks.append("bound")
    if candidate.loo and candidate.loo.doubt:
        remarks.append(candidate.loo.doubt)
    if candidate.test and candidate.test.failed:
        remarks.append(f"{candidate.test.failed} replicates failed")
    return "; ".join(remarks)
