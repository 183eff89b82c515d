"""The cross-check of EM's own fit, or of a fit made elsewhere."""

from collections.abc import Sequence
from typing import Any

from comparisons.audits.auditing import examine
from comparisons.audits.given import read_given
from comparisons.progress import Progress, silent
from comparisons.reports.results.crosscheck import AuditReport, Report
from comparisons.verdict.crosscheck import Options, check
from em import Family, Settings, generator, prepare, solve


def compare(
    x: Any,
    family: Family,
    k: int,
    *,
    start: Any = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    max_iter: int = Settings.max_iter,
    tol: float = Settings.tol,
    accelerate: bool = True,
    prior: Any = None,
    posterior: bool = True,
    draws: int = Options.draws,
    strict: bool = False,
    truth: Any = None,
    order_by: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Report:
    """Fit as `em.fit` does, and cross-check the result. Bad input raises `em.InputError`.

    `prior` holds changes to the priors, and `posterior=False` skips sampling. `draws` is the length of a chain in the
    first round. `strict` refutes a fit that is only close. `truth` holds parameters to show beside the fits.
    """
    options = Options(
        prior=prior,
        posterior=posterior,
        draws=draws,
        strict=strict,
        truth=truth,
        order_by=order_by,
        seed=seed,
        progress=progress,
    )
    problem = prepare(x, family, k, fixed=fixed, counts=counts, columns=columns)
    progress("Running EM", None)
    fit = solve(problem, start, Settings(tol, max_iter, accelerate), generator(seed), order_by)
    return Report.of(check(fit, options))


def audit(
    x: Any,
    fitted: Any,
    family: Family | None = None,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
    prior: Any = None,
    posterior: bool = True,
    draws: int = Options.draws,
    strict: bool = False,
    truth: Any = None,
    order_by: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> AuditReport:
    """Judge a result, never code. Bad input raises `em.InputError`.

    `fitted` is a scikit-learn GaussianMixture (or a Pipeline of scalers that ends in one), a mapping of parameters,
    or a JSON file of them. A mapping may also hold `log_likelihood`, `history`, `columns` and `covariance`.
    `digits` overrides the precision that the numbers show. The options from `prior` on are those of `compare`.
    """
    given = read_given(x, fitted, family, fixed=fixed, counts=counts, columns=columns, digits=digits)
    options = Options(
        prior=prior,
        posterior=posterior,
        draws=draws,
        strict=strict,
        truth=truth,
        order_by=order_by,
        seed=seed,
        progress=progress,
    )
    return AuditReport.of(examine(given, options))
