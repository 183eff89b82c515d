"""The JSON reports."""

from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING, Any

from comparisons.reports import wording
from em.model.written import nested
from em.storage import SCHEMA, plain, to_dict

if TYPE_CHECKING:
    from comparisons.audits.report import AuditReport
    from comparisons.selection.criteria import Selection
    from comparisons.studies.result import Study
    from comparisons.studies.sensitivity import Sensitivity
    from comparisons.verdict.estimates import Posterior
    from comparisons.verdict.report import Report


def versions() -> dict[str, str]:
    packages = ("mixcheck", "numpy", "scipy", "numba", "pymc", "pytensor", "nutpie", "arviz")
    return {"python": python_version()} | {name: version(name) for name in packages}


def report_record(report: "Report") -> dict[str, Any]:
    own = {
        "verdict": report.verdict,
        "summary": {"em": wording.em_sentence(report), "posterior": wording.posterior_sentence(report)},
        "findings": report.findings,
        "checks": {check.name: {"status": check.status, "detail": check.detail} for check in report.checks},
        "gain": report.gain,
        "better": report.better and to_dict(report.better)["fit"],
        "simpler": report.simpler,
        "quantities": report.table,
        "map": {"parameters": report.map.parameters},
        "posterior": report.posterior and _posterior(report.posterior),
        "label_switching": report.label_switching,
        "priors": report.priors,
        "truth": None if report.truth is None else nested(report.fit.model.unpack(report.truth)),
        "scope": wording.SCOPE,
        "seed": report.seed,
        "versions": versions(),
    }
    return to_dict(report.fit) | plain(own)


def _posterior(posterior: "Posterior") -> dict[str, Any]:
    sampled = posterior.sampled
    return {
        "mean": posterior.mean,
        "sd": posterior.sd,
        "lower": posterior.interval[0],
        "upper": posterior.interval[1],
        "min_ess": posterior.min_ess,
        "min_bulk_ess": sampled.alignment.diagnostics.ess_bulk,
        "divergences": sampled.divergences,
        "chains": posterior.points.shape[0],
        "draws": posterior.points.shape[1],
        "rounds": sampled.rounds,
        "target_accept": sampled.effort.target_accept,
        "mass": posterior.mass,
        "modes": [{"mass": mode.mass, "parameters": mode.parameters} for mode in posterior.modes],
    }


def audit_record(report: "AuditReport") -> dict[str, Any]:
    own = {"repaired": to_dict(report.repaired)["fit"], "offsets": report.offsets, "predictive": report.predictive}
    return report_record(report) | plain(
        own | {"notes": report.notes, "scope": f"{wording.AUDIT_SCOPE} {wording.SCOPE}"}
    )


def selection_record(selection: "Selection") -> dict[str, Any]:
    """`fit` is BIC's choice, so the report loads as a saved fit."""
    candidates = [
        {"model": c.title, "k": c.k, "excluded": c.excluded, "test": c.test, "loo": c.loo, "scores": c.scores}
        | ({"log_likelihood": c.fit.log_likelihood, "n_parameters": c.fit.n_parameters} if c.fit else {})
        for c in selection.candidates
    ]
    own = {
        "summary": wording.selection_sentence(selection),
        "findings": wording.selection_findings(selection),
        "choices": {name: {"model": c.title, "k": c.k} for name, c in selection.choices.items()},
        "candidates": candidates,
        "seed": selection.seed,
        "versions": versions(),
    }
    return (to_dict(selection.best) if selection.best else {"schema": SCHEMA, "fit": None}) | plain(own)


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
