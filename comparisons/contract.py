"""What every family must do, on both sides. The built-in families pass these checks, and yours should.

    contract.verify(Weibull(), {"weights": [0.3, 0.7], "scale": [200, 1000], "shape": [1.2, 5]})

Each of `CHECKS` takes a `Case` and raises AssertionError with what went wrong, so a test suite can run them one by one.
"""

import html
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import em
from comparisons.api.crosscheck import audit, compare
from comparisons.api.selection import select
from comparisons.api.steps import check_step
from comparisons.api.studies import load_study, study
from comparisons.reports.results.crosscheck import Report
from comparisons.studies.truth import read_truth
from comparisons.verdict import tolerances
from comparisons.verdict.words import EmVerdict, PosteriorVerdict
from em.storage import to_dict

_ROWS = 300  # enough to tell well-separated components apart, and quick to sample
_MANY_ROWS = 20_000  # at which a wrong `simulate` or density is many standard errors off
_FURTHEST = 4.5  # standard errors; one of 30 right estimates is further off once in 5,000 runs
_SLOPE_STEP = 1e-5  # of an entry's scale, for a central difference
_SAME = 1e-5  # of an entry's scale: a hundred times the error of a numerical M-step, and far below any wrong formula's


@dataclass(frozen=True)
class Case:
    """A family, and true parameters of two or more components that 300 rows tell apart.

    `data` is a sample from them. By default one is simulated, which a model with `covariates` cannot do.
    """

    family: em.Family
    truth: Any
    data: Any = None
    covariates: em.Covariates = field(default_factory=lambda: em.Covariates())

    @cached_property
    def x(self) -> dict[str, em.Array]:
        if self.data is not None:
            return dict(em.as_table(self.data))
        truth = read_truth(self.truth, self.family)
        return truth.model.decode(truth.rows(_ROWS, np.random.default_rng(0)))

    @property
    def k(self) -> int:
        return len(self.truth[self.mixing])

    @property
    def mixing(self) -> str:
        """The parameter that the weights are set by."""
        return em.CLASS_COEFFICIENTS if self.covariates.get("class_predictors") else "weights"

    def fit_to(self, x: Any, **options: Any) -> em.Fit:
        return em.fit(x, self.family, self.k, **options, **self.covariates)

    def fit_from_truth(self, *, max_iter: int = em.Settings.max_iter, accelerate: bool = True) -> em.Fit:
        return self.fit_to(self.x, start=self.truth, max_iter=max_iter, accelerate=accelerate)

    @cached_property
    def fit(self) -> em.Fit:
        """With default settings."""
        return self.fit_to(self.x)

    @cached_property
    def report(self) -> Report:
        return compare(self.x, self.family, self.k, **self.covariates)

    def em_step(self, parameters: Any, x: Any) -> dict[str, Any]:
        """From the public halves of a step."""
        responsibilities = em.e_step(x, self.family, parameters, **self.covariates)
        return em.m_step(x, self.family, responsibilities, parameters=parameters, **self.covariates)


def _require(holds: object, otherwise: str) -> None:
    __tracebackhide__ = True
    if not holds:
        raise AssertionError(otherwise)


def _require_same(fit: em.Fit, point: em.Array, otherwise: str) -> None:
    gap = np.abs(point - fit.point) / fit.fitted_problem.scales(fit.point)
    _require(gap.max() < _SAME, f"{otherwise}: by {gap.max():.2g} of a parameter's scale")


# EM's side


def simulated_rows_give_the_parameters_back(case: Case) -> None:
    source = case.fit_from_truth(max_iter=0)
    rows, _ = source.simulate(_MANY_ROWS)
    again = case.fit_to(rows, start=case.truth)
    _require(again.uncertainty.note is None, str(again.uncertainty.note))
    distances = np.abs(again.point - source.point) / again.model.pack(em.flattened(again.standard_errors))
    by_name = again.model.unpack(np.nan_to_num(distances))
    worst = max(again.model.quantities, key=lambda quantity: float(quantity.of(by_name)))
    distance = worst.of(by_name)
    _require(distance < _FURTHEST, f"{worst.label} is {distance:.1f} standard errors off; check `simulate`")


def the_likelihood_never_falls(case: Case) -> None:
    problem = case.fit.fitted_problem
    start = problem.model.written(problem.random_starts(1, np.random.default_rng(0))[0])
    for accelerate in (False, True):
        history = case.fit_to(case.x, start=start, accelerate=accelerate, max_iter=200).history
        fall = -np.diff(history).min()
        _require(fall <= tolerances.float64_noise(problem, history[-1]), f"the log-likelihood fell by {fall:.3g}")


def the_score_is_the_gradient(case: Case) -> None:
    problem = case.fit.fitted_problem
    model, truth = problem.model, problem.model.read(case.truth)
    direction = problem.step(truth).after - truth
    direction *= _SLOPE_STEP / np.abs(direction / problem.scales(truth)).max()
    ahead, behind = problem.log_likelihood(model.normalise(np.array([truth + direction, truth - direction])))
    rise, predicted = (ahead - behind) / 2, (problem.step(truth).score * direction).sum()
    _require(np.isclose(rise, predicted, rtol=1e-3, atol=0), f"the score predicts a rise of {predicted}, not {rise}")


def counts_equal_repeated_rows(case: Case) -> None:
    counts = np.random.default_rng(0).integers(0, 4, case.fit.usage.n_rows)
    counted = case.fit_to(case.x, start=case.truth, counts=counts)
    repeated = {name: column.repeat(counts) for name, column in case.x.items()}
    _require_same(counted, case.fit_to(repeated, start=case.truth).point, "the two fits differ")


def a_permuted_start_permutes_the_fit(case: Case) -> None:
    fit, cycle = case.fit_from_truth(max_iter=10, accelerate=False), np.roll(np.arange(case.k), 1)
    start = fit.model.written(fit.model.read(case.truth)[cycle])
    turned = case.fit_to(case.x, start=start, max_iter=10, accelerate=False)
    _require_same(turned, fit.point[cycle], "the components' order matters")


def the_public_steps_make_one_iteration(case: Case) -> None:
    fit = case.fit_from_truth(max_iter=1, accelerate=False)
    _require_same(fit, fit.model.read(case.em_step(case.truth, case.x)), "`e_step` and `m_step` differ from `fit`")


def the_search_reaches_the_truths_maximum(case: Case) -> None:
    shortfall = case.fit_from_truth().log_likelihood - case.fit.log_likelihood
    _require(shortfall < tolerances.SAME_OPTIMUM, f"the search ends {shortfall:.3g} below the run from the truth")
    _require(case.fit.converged and not case.fit.degenerate, f"the search's fit is {case.fit}")


def a_saved_fit_loads_again(case: Case) -> None:
    with tempfile.TemporaryDirectory() as folder:
        em.save(case.fit, Path(folder, "fit.json"))
        loaded = em.load(Path(folder, "fit.json"), case.family)
    _require(to_dict(loaded) == to_dict(case.fit), "the loaded fit differs")
    same = np.array_equal(loaded.responsibilities(case.x), case.fit.responsibilities(), equal_nan=True)
    _require(same, "the loaded fit gives other responsibilities")


def select_gains_with_each_component(case: Case) -> None:
    selection = select(case.x, case.family, range(1, case.k + 1), **case.covariates)
    levels = [candidate.fit.log_likelihood for candidate in selection.candidates if candidate.fit]
    _require(len(levels) == case.k and (np.diff(levels) > 0).all(), str(selection))
    _require(abs(levels[-1] - case.fit.log_likelihood) < tolerances.SAME_OPTIMUM, str(selection))


def check_step_tells_a_right_step_from_a_wrong_one(case: Case) -> None:
    def keeps_the_weights(parameters: Any, x: Any) -> dict[str, Any]:
        return case.em_step(parameters, x) | {case.mixing: parameters[case.mixing]}

    right = check_step(case.em_step, case.x, case.family, case.k, tries=5, **case.covariates)
    _require(right.ok, str(right))
    wrong = check_step(keeps_the_weights, case.x, case.family, case.k, tries=5, **case.covariates)
    _require(wrong.verdict is EmVerdict.REFUTED and wrong.parameter == case.mixing, str(wrong))


# With the twin


def pymc_confirms_the_fit(case: Case) -> None:
    _require(case.report.verdict.em is EmVerdict.CONFIRMED, str(case.report))


def the_posterior_agrees(case: Case) -> None:
    _require(case.report.verdict.posterior is PosteriorVerdict.AGREES, str(case.report))


def the_page_shows_every_estimate_and_the_data(case: Case) -> None:
    page = html.unescape(case.report.to_html())
    missing = [quantity.label for quantity in case.fit.model.quantities if quantity.label not in page]
    _require(not missing, f"the page lacks {missing}")
    _require('<img alt="The data and the fit"' in page, "the page lacks the figure of the data")


def an_audit_tells_the_maximum_from_a_false_claim(case: Case) -> None:
    for excess, verdict in ((0, EmVerdict.CONFIRMED), (10, EmVerdict.REFUTED)):
        given = case.fit.parameters | {"log_likelihood": case.fit.log_likelihood + excess}
        report = audit(case.x, given, case.family, posterior=False, **case.covariates)
        _require(report.verdict.em is verdict, str(report))


def a_study_runs_and_loads_again(case: Case) -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = study(case.fit, sizes=[_ROWS], replicates=2, draws=200, out=folder)
        _require(not found.failures, f"replicates failed: {found.failures}")
        _require(load_study(folder, case.family).table == found.table, "the loaded study differs")


CHECKS: tuple[Callable[[Case], None], ...] = (
    simulated_rows_give_the_parameters_back,
    the_likelihood_never_falls,
    the_score_is_the_gradient,
    counts_equal_repeated_rows,
    a_permuted_start_permutes_the_fit,
    the_public_steps_make_one_iteration,
    the_search_reaches_the_truths_maximum,
    a_saved_fit_loads_again,
    select_gains_with_each_component,
    check_step_tells_a_right_step_from_a_wrong_one,
    pymc_confirms_the_fit,
    the_posterior_agrees,
    the_page_shows_every_estimate_and_the_data,
    an_audit_tells_the_maximum_from_a_false_claim,
    a_study_runs_and_loads_again,
)


def verify(family: em.Family, truth: Any, data: Any = None, **covariates: Unpack[em.Covariates]) -> None:
    """Run every check, and raise one AssertionError that lists those that fail. The arguments make a `Case`."""
    __tracebackhide__ = True
    case, failures = Case(family, truth, data, covariates), []
    for check in CHECKS:
        try:
            check(case)
        except AssertionError as failure:
            failures.append(f"{check.__name__}: {failure}")
    _require(not failures, "\n\n".join(failures))
