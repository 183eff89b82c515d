"""The check of someone's EM step, given as a function."""

from collections.abc import Callable, Sequence
from typing import Any

from comparisons.audits import functions
from comparisons.reports.results.steps import StepReport
from em import Family

_TRIES = 25


def check_step(
    function: Callable[[dict[str, Any], Any], Any],
    x: Any,
    family: Family,
    k: int,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    spread: str = "covariances",
    tries: int = _TRIES,
    seed: int = 0,
) -> StepReport:
    """Check that `function(parameters, x)` is a true EM step, never lowers the likelihood and keeps a maximum fixed.

    It gets `x` as given, and parameters in the standard shapes. With `spread="variances"` or `"sds"` it gets those in
    place of `covariances`, and for one column flat arrays. It returns a mapping under any of the accepted names, with
    the components in any order; further keys, or further items of a tuple, are passed over. A function that cannot be
    called or read in this way raises `em.InputError`.
    """
    found = functions.check_step(
        function, x, family, k, fixed=fixed, counts=counts, columns=columns, spread=spread, tries=tries, seed=seed
    )
    return StepReport.of(found)


def assert_em_step(
    function: Callable[[dict[str, Any], Any], Any],
    x: Any,
    family: Family,
    k: int,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    spread: str = "covariances",
    tries: int = _TRIES,
    seed: int = 0,
) -> None:
    """`check_step` for a test suite: raises AssertionError with the report."""
    __tracebackhide__ = True
    report = check_step(
        function, x, family, k, fixed=fixed, counts=counts, columns=columns, spread=spread, tries=tries, seed=seed
    )
    if not report.ok:
        raise AssertionError(str(report))
