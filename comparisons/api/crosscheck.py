"""The cross-check of EM's own fit, or of a fit made elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

from comparisons.api.user_models import is_model, refuse_beside_a_model, refuse_without_a_model
from comparisons.audits.auditing import examine
from comparisons.audits.given import read_given
from comparisons.model_errors import as_input_errors
from comparisons.progress import Progress, silent
from comparisons.reports.results.crosscheck import AuditReport, ModelAuditReport, Report
from comparisons.user_models import auditing as user_models
from comparisons.user_models.given import read_estimates
from comparisons.user_models.problem import read_model
from comparisons.verdict.crosscheck import Options, check
from em import Covariates, Family, Names, Settings, generator, prepare, solve


def compare(
    x: Any,
    family: Family,
    k: int,
    *,
    start: Any = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    max_iter: int = Settings.max_iter,
    tol: float = Settings.tol,
    accelerate: bool = True,
    prior: Any = None,
    map: bool = False,
    posterior: bool = True,
    draws: int | None = None,
    within_mode: int | None = None,
    strict: bool = False,
    truth: Any = None,
    order_by: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
    before_sampling: Callable[[Report], object] | None = None,
) -> Report:
    """Fit as `em.fit` does, and cross-check the result. Bad input raises `em.InputError`.

    `prior` holds changes to the priors, and `map` makes EM and the checks seek the MAP under them.
    `posterior=False` skips sampling. `draws` is the length of a chain in the first round, and `within_mode` keeps only
    the draws in the mode of that number. `strict` refutes a fit that is only close. `truth` holds parameters to show
    beside the fits. `before_sampling` gets the report without the posterior.
    """
    options = Options(
        prior=prior,
        posterior=posterior,
        draws=draws,
        within_mode=within_mode,
        strict=strict,
        truth=truth,
        order_by=order_by,
        seed=seed,
        progress=progress,
        before_sampling=before_sampling,
    )
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns, **covariates)
    if map:
        problem = problem.for_map(prior)
    progress("Running EM", None)
    fit = solve(problem, start, Settings(tol, max_iter, accelerate), generator(seed), order_by)
    return Report.by(check, fit, options)


def audit(
    x: Any,
    fitted: Any,
    family: Family | None = None,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
    log_likelihood: Any = None,
    history: Any = None,
    likelihood: str | Sequence[str] | None = None,
    digits: int | None = None,
    prior: Any = None,
    map: bool = False,
    posterior: bool = True,
    draws: int | None = None,
    within_mode: int | None = None,
    strict: bool = False,
    truth: Any = None,
    order_by: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
    before_sampling: Callable[[Any], object] | None = None,
) -> AuditReport | ModelAuditReport:
    """Judge a result, never code. Bad input raises `em.InputError`.

    `fitted` is a scikit-learn GaussianMixture (or a Pipeline of scalers that ends in one), a StepMix, a mapping of
    parameters, or a JSON file of them. A mapping may also hold `log_likelihood`, `history`, `columns` and `covariance`.
    `digits` overrides the precision that the numbers show. The options from `prior` on are those of `compare`.

    `audit(model, estimates)` takes your own `pm.Model` in the place of the data, and estimates by the names of its
    free variables. `log_likelihood` is then a number, or your function of such estimates; `history` has the
    log-likelihoods by iteration; and `likelihood` names the model's potentials that hold data.
    """
    options = Options(
        prior=prior,
        posterior=posterior,
        draws=draws,
        within_mode=within_mode,
        strict=strict,
        truth=truth,
        order_by=order_by,
        seed=seed,
        progress=progress,
        before_sampling=before_sampling,
    )
    covariates = Covariates(
        predictors=predictors, offset=offset, class_predictors=class_predictors, case_weights=case_weights
    )
    if not is_model(x):
        refuse_without_a_model({"log_likelihood": log_likelihood, "history": history, "likelihood": likelihood})
        given = read_given(x, fitted, family, fixed=fixed, counts=counts, columns=columns, digits=digits, **covariates)
        return AuditReport.by(examine, given.under(prior, as_map=map), options)
    refuse_beside_a_model({"family": family, "fixed": fixed, "counts": counts, "columns": columns, **covariates})
    refuse_beside_a_model({"prior": prior, "map": map or None, "truth": truth, "order_by": order_by})
    with as_input_errors():
        model = read_model(x, likelihood)
        estimates = read_estimates(model, fitted, log_likelihood=log_likelihood, history=history, digits=digits)
        return ModelAuditReport.by(user_models.examine, estimates, options)
