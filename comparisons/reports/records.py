"""The JSON reports."""

from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING, Any

from comparisons.labels.diagnostics import finite
from comparisons.reports import selection_text, user_models, wording
from em import Bootstrap, Fit
from em.storage import SCHEMA, plain, to_dict

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.selection.candidates import Candidate, Selection
    from comparisons.studies.result import Study
    from comparisons.studies.sensitivity import Sensitivity
    from comparisons.user_models.report import ModelPosterior, ModelReport
    from comparisons.verdict.posterior.estimates import Peak, Posterior
    from comparisons.verdict.report import Report


def versions() -> dict[str, str]:
    packages = ("mixcheck", "numpy", "scipy", "numba", "pymc", "pytensor", "arviz")
    return {"python": python_version()} | {name: version(name) for name in packages}


def fit_record(fit: Fit, bootstrap: Bootstrap | None = None) -> dict[str, Any]:
    record = to_dict(fit)
    if bootstrap:
        record["bootstrap"] = plain(bootstrap)
    return record


def report_record(report: "Report") -> dict[str, Any]:
    own = {
        "better": report.better and to_dict(report.better)["fit"],
        "simpler": report.simpler,
        "truth": None if report.truth is None else report.fit.model.written(report.truth),
        "scope": wording.SCOPE,
    }
    return to_dict(report.fit) | plain(_outcome(report) | own)


def _outcome(report: "Report | ModelReport") -> dict[str, Any]:
    return {
        "verdict": report.verdict,
        "summary": {"em": wording.em_sentence(report), "posterior": wording.posterior_sentence(report)},
        "findings": report.findings,
        "checks": {check.name: {"status": check.status, "detail": check.detail} for check in report.checks},
        "gain": report.gain,
        "quantities": report.table,
        "map": {"parameters": report.map.parameters, "solution": report.map.solution},
        "other_solution": report.other_solution and _peak(report.other_solution),
        "posterior": report.posterior and _posterior(report.posterior),
        "label_switching": report.label_switching,
        "priors": report.priors,
        "seed": report.seed,
        "versions": versions(),
    }


def _posterior(posterior: "Posterior | ModelPosterior") -> dict[str, Any]:
    sampled = posterior.sampled
    lower, upper = posterior.interval
    chains, draws = sampled.chains.vectors.shape[:2]
    return {
        "mean": posterior.mean,
        "sd": posterior.sd,
        "lower": lower,
        "upper": upper,
        "min_ess": posterior.min_ess,
        "min_bulk_ess": sampled.diagnostics.ess_bulk,
        "rhat": finite(sampled.diagnostics.rhat),
        "sampler": sampled.chains.kernels,
        "divergences": sampled.chains.divergences,
        "chains": chains,
        "draws": draws,
        "rounds": sampled.rounds,
        "target_accept": sampled.chains.target_accept,
        "mass": posterior.mass,
        "within_mode": sampled.within_mode,
        "modes": list(map(_peak, posterior.modes)),
    }


def _peak(peak: "Peak") -> dict[str, Any]:
    return {"mass": peak.mass, "solution": peak.solution, "parameters": peak.parameters}


def audit_record(report: "AuditReport") -> dict[str, Any]:
    own = {"repaired": to_dict(report.repaired)["fit"]} | _of_audit(report, wording.SCOPE)
    return report_record(report) | plain(own)


def model_audit_record(report: "ModelReport") -> dict[str, Any]:
    own = {
        "schema": SCHEMA,
        "kind": "model audit",
        "model": report.model,
        "fit": report.fit,
        "repaired": report.repaired,
        "better": report.better,
    }
    return plain(own | _outcome(report) | _of_audit(report, user_models.SCOPE))


def _of_audit(report: "AuditReport | ModelReport", scope: str) -> dict[str, Any]:
    return {
        "offsets": report.offsets,
        "predictive": report.predictive,
        "notes": report.notes,
        "scope": f"{wording.AUDIT_SCOPE} {scope}",
    }


def selection_record(selection: "Selection") -> dict[str, Any]:
    """`fit` is BIC's choice, so the report loads as a saved fit."""
    saved = to_dict(selection.best) if selection.best else {"schema": SCHEMA, "fit": None}
    own = {
        "summary": selection_text.sentence(selection),
        "findings": selection_text.findings(selection),
        "choices": {name: {"model": chosen.title, "k": chosen.k} for name, chosen in selection.choices.items()},
        "candidates": list(map(_candidate, selection.candidates)),
        "seed": selection.seed,
        "versions": versions(),
    }
    return saved | plain(own)


def _candidate(candidate: "Candidate") -> dict[str, Any]:
    record = {
        "model": candidate.title,
        "k": candidate.k,
        "excluded": candidate.excluded,
        "is_bound": candidate.is_bound,
        "test": candidate.test,
        "loo": candidate.loo,
        "scores": candidate.scores,
    }
    if candidate.fit:
        record["log_likelihood"] = candidate.fit.log_likelihood
        record["n_parameters"] = candidate.fit.n_parameters
    return record


def study_record(study: "Study") -> dict[str, Any]:
    record = {
        "schema": SCHEMA,
        "kind": "study",
        "settings": study.design.to_dict(),
        "finished": len(study.outcomes),
        "failures": study.failures,
        "table": [line._asdict() for line in study.table],
        "versions": versions(),
    }
    return plain(record)


def sensitivity_record(result: "Sensitivity") -> dict[str, Any]:
    record = {
        "schema": SCHEMA,
        "kind": "sensitivity",
        "fit": to_dict(result.fit)["fit"],
        "priors": result.priors,
        "events": {prior: outcome.events for prior, outcome in result.outcomes.items()},
        "settings": result.sampling,
        "table": [line._asdict() for line in result.table],
        "versions": versions(),
    }
    return plain(record)
