"""The cross-check of estimates against their user's model, with what is wrong, what it costs, and the repair."""

import numpy as np

import bayes
from comparisons.audits.auditing import explained, needs_explaining
from comparisons.audits.predictive import misfit
from comparisons.audits.report import Offset
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.faults import systematic
from comparisons.user_models.given import GivenEstimates
from comparisons.user_models.judgement import judge
from comparisons.user_models.posterior import BayesianFit
from comparisons.user_models.predictive import predictive_check
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.quantities import quantities
from comparisons.user_models.repair import Repair
from comparisons.user_models.report import Grouped, ModelFit, ModelPosterior, ModelReport, ModelSummary
from comparisons.user_models.table import rows
from comparisons.verdict.crosscheck import Options, first_of_each_cause, one_blas_thread
from comparisons.verdict.posterior.agreement import agreement
from comparisons.verdict.posterior.estimates import Peak
from comparisons.verdict.report import Verdict
from em import Cause, Finding, generator
from em.phrases import some_of

_TELLING_POINTS = 3  # at which constant and repeated entries show
_ROWS_DRAWN = 5000


@one_blas_thread
@np.errstate(all="ignore")
def examine(given: GivenEstimates, options: Options) -> ModelReport:
    """The checks judge the estimates as given. The posterior is set beside their repair."""
    estimated, progress = given.estimated, options.progress
    rng_of_checks, rng = generator(options.seed).spawn(2)
    problem = ModelProblem.of(estimated.model, rng_of_checks, progress)
    bayes.refuse_out_of_range(problem.model, given.values)
    estimate = ModelEstimate(problem, given.values)
    evidence, forgiven = judge(estimate, given, progress)
    fault = systematic(estimate, given, evidence.nearest.gain) if needs_explaining(evidence, forgiven) else None
    listed = quantities(estimated, problem.trial_points(_TELLING_POINTS))
    repair = Repair.of(estimate, evidence, estimated, listed)

    findings = [*explained(evidence, fault), *repair.findings]
    better = None
    if found := evidence.others.better:
        better = ModelFit(
            estimated(problem.labelling.named_after(found.parameters, given.values)), found.log_likelihood
        )
    fit = ModelFit(given.estimates, estimate.log_likelihood, history=tuple(given.log_likelihoods))
    errors = repair.fit.standard_errors or {}
    maximum = None
    if not repair.estimate.degenerate:
        maximum = bayes.Solution.reached_from(problem.twin, repair.estimate.parameters)
    grouped = _grouped(repair.estimate)
    progress("Finding the posterior's modes", None)
    bayesian = BayesianFit.search(problem, rng, evidence.others.of_twin, repair.estimate.parameters)

    def report(posterior: ModelPosterior | None) -> ModelReport:
        at_map = (bayesian.after(posterior) if posterior else bayesian).map()
        map = Peak(parameters=estimated(at_map), leads_to=bayes.Solution.reached_from(problem.twin, at_map))
        predictive = predictive_check(problem.model, posterior, rng) if posterior else []
        table = rows(repair, at_map, posterior, bayesian.twin)
        compared = agreement(table, map, posterior, maximum=maximum, em_verdict=evidence.verdict(), prior="prior")
        by_cause = _with_advice(first_of_each_cause([*findings, *compared.findings, *misfit(predictive)]))
        return ModelReport(
            verdict=Verdict(evidence.verdict(options.strict), compared.verdict, list(by_cause)),
            checks=evidence.checks,
            findings=tuple(by_cause.values()),
            gain=evidence.nearest.gain,
            table=compared.table,
            other_solution=compared.other_solution,
            priors=problem.model.priors,
            seed=options.seed,
            model=_summary(problem),
            quantities=listed,
            fit=fit,
            repaired=repair.fit,
            better=better,
            map=map,
            posterior=posterior,
            offsets=[Offset.of(quantity, fit.parameters, repair.fit.parameters, errors) for quantity in listed],
            predictive=predictive,
            grouped=grouped,
            notes=(*given.notes, *_notes(problem), *repair.notes),
        )

    return options.in_two_steps(
        lambda: report(None), lambda: report(bayesian.posterior(estimated, rng, options.request))
    )


def _with_advice(findings: dict[Cause, Finding]) -> dict[Cause, Finding]:
    if not (early := findings.get(Cause.STOPPED_EARLY)):
        return findings
    advice = "If the loop had converged, its step is wrong: use check_step."
    return findings | {early.cause: Finding(early.cause, f"{early.message} {advice}")}


def _summary(problem: ModelProblem) -> ModelSummary:
    model = problem.model
    return ModelSummary(
        observed=model.n_rows,
        potentials=model.graphs.data_potentials,
        k=problem.twin.k if problem.has_mixture else None,
        n_parameters=int(np.isin(model.owners, model.in_likelihood).sum()),
    )


def _notes(problem: ModelProblem) -> list[str]:
    if not problem.has_mixture:
        return [f"No component is examined or relabelled: {problem.model.why_no_mixture}."]
    if names := problem.labelling.asymmetric_priors:
        return [
            f"The prior of {some_of(names)} is not symmetric in the components. The MAP and the draws are numbered "
            "after the estimates all the same, so they describe the clusters and not the model's own labels."
        ]
    return []


def _grouped(estimate: ModelEstimate) -> Grouped | None:
    twin = estimate.problem.twin
    if not estimate.problem.has_mixture:
        return None
    rows = twin.rows
    some = np.sort(estimate.problem.rng.permutation(len(rows.counts))[:_ROWS_DRAWN])
    return Grouped(
        name=twin.model.mixture.names[0],
        responses=rows.responses[some],
        predictors=rows.predictors[some],
        counts=rows.counts[some],
        responsibilities=np.nan_to_num(twin.responsibilities(estimate.vector))[:, some],
        discrete=rows.discrete,
    )
