"""Well-known mistakes in an EM step, and what each would return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import softmax

from comparisons.audits.trials import Trial
from em import (
    Array,
    Data,
    Exponential,
    Gaussian,
    Parameters,
    Poisson,
    Problem,
)

type Stage = Literal["E-step", "M-step"]


@dataclass(frozen=True)
class Slip:
    """`result` gives what a step with this one mistake returns, with NaN where that could be anything."""

    stage: Stage | None
    text: str
    result: Callable[["_Start"], Array]


@dataclass(frozen=True)
class _Start:
    """The parts of a true step from one trial's point. Arrays over rows are (K, rows)."""

    trial: Trial

    @property
    def problem(self) -> Problem:
        return self.trial.problem

    @property
    def old(self) -> Parameters:
        return self.problem.model.unpack(self.trial.before)

    @property
    def new(self) -> Parameters:
        return self.problem.model.unpack(self.trial.exact)

    def log_density(self, **changed: Array) -> Array:
        return self.problem.log_density(self.problem.model.pack(self.old | changed))

    def log_terms(self, **changed: Array) -> Array:
        """log(weight × density), with these parameters in place of the true ones."""
        return np.log(self.old["weights"])[:, None] + self.log_density(**changed)

    def sizes(self, power: int = 1) -> Array:
        """Each component's sum of responsibilities, or of their powers."""
        return softmax(self.log_terms(), axis=0) ** power @ self.problem.in_memory.multiplicities

    def m_step(self, responsibilities: Array) -> Array:
        """A right M-step. It leaves an empty component's parameters open."""
        model = self.problem.model
        after = self.problem.m_step(self.trial.before, responsibilities)
        for name, values in model.unpack(after).items():
            if name != "weights":
                values[~responsibilities.any(1)] = np.nan
        return after

    def changed(self, values: Parameters) -> Array:
        """The true step with these values in place of its own, where they are free."""
        model = self.problem.model
        return np.where(model.free, model.pack(self.new | values), model.held)

    def covariances_about(self, centres: Array) -> Array:
        model = replace(self.problem.model, fixed=self.problem.model.fixed | {"means": centres})
        return model.unpack(replace(self.problem, model=model).step(self.trial.before).after)["covariances"]


@np.errstate(all="ignore")
def reproducing(trials: Sequence[Trial]) -> list[Slip]:
    """The slips that give every entry of every trial as it was returned."""
    return [
        slip for slip in _slips(trials) if all(trial.is_reproduced_by(slip.result(_Start(trial))) for trial in trials)
    ]


def _slips(trials: Sequence[Trial]) -> Iterator[Slip]:
    problem = trials[0].problem
    family = problem.model.family
    yield from _of_any_e_step()
    yield from _of_any_m_step(problem)
    if isinstance(family, Gaussian):
        yield from _of_gaussian_e_step()
        yield from _of_gaussian_m_step(problem)
        yield from _ridge(trials)
    if isinstance(family, Poisson):
        yield _in_terms("leaves out the factor exp(-rate)", lambda s: s.log_terms() + s.old["rate"][:, None])
    if isinstance(family, Exponential):
        yield _in_terms("leaves out the factor rate", lambda s: s.log_terms() - np.log(s.old["rate"])[:, None])
        yield _in_terms("uses the rate as a mean", lambda s: s.log_terms(rate=1 / s.old["rate"]))
        yield _in_update("a mean is returned as a rate", "rate", lambda s: 1 / s.new["rate"])


def _in_terms(text: str, log_terms: Callable[[_Start], Array]) -> Slip:
    """A slip in log(weight × density), after which all is right."""
    return Slip("E-step", f"the E-step {text}", lambda s: s.m_step(softmax(log_terms(s), axis=0)))


def _in_update(text: str, name: str, value: Callable[[_Start], Array]) -> Slip:
    return Slip("M-step", text, lambda s: s.changed({name: value(s)}))


def _of_any_e_step() -> Iterator[Slip]:
    yield _in_terms("leaves out the weights", _Start.log_density)
    yield Slip("E-step", "each row is assigned to one component outright (hard assignment)", _hard_assignment)
    yield Slip(
        "E-step",
        "there is no E-step: every row's responsibilities are the weights",
        lambda s: s.m_step(np.outer(s.old["weights"], np.ones(s.problem.data.size))),
    )
    yield Slip(
        "E-step",
        "there is no E-step: every row is shared equally",
        lambda s: s.m_step(np.ones((s.problem.model.k, s.problem.data.size))),
    )
    for text, responsibilities in {
        "the E-step normalises along the wrong axis: over the rows, not over the components": _normalised_over_rows,
        "the E-step does not normalise the responsibilities": lambda s: np.exp(s.log_terms()),
    }.items():
        yield Slip("E-step", text, partial(_unnormalised, responsibilities, rescale_weights=False))
        yield Slip("E-step", text, partial(_unnormalised, responsibilities, rescale_weights=True))


def _hard_assignment(start: _Start) -> Array:
    return start.m_step(np.eye(start.problem.model.k)[:, start.log_terms().argmax(0)])


def _normalised_over_rows(start: _Start) -> Array:
    terms = softmax(start.log_terms(), axis=1)
    return terms / (terms @ start.problem.in_memory.multiplicities)[:, None]


def _unnormalised(responsibilities_of: Callable[[_Start], Array], start: _Start, rescale_weights: bool) -> Array:
    """The weights are the sums of the responsibilities, divided by their own total or else by the number of rows."""
    responsibilities, data = responsibilities_of(start), start.problem.in_memory
    after = start.problem.model.unpack(start.m_step(responsibilities))
    if not rescale_weights:
        after["weights"] = responsibilities @ data.multiplicities / data.n_observations
    return start.changed(after)


def _of_any_m_step(problem: Problem) -> Iterator[Slip]:
    model = problem.model
    yield Slip(None, "the parameters are returned unchanged", lambda s: s.trial.before)
    yield Slip(None, "two steps are taken at once", lambda s: problem.step(s.trial.exact).after)
    if problem.given_rows.counts is not None:
        uncounted = Problem.of_rows(model, Data(problem.given_rows.values))
        yield Slip("M-step", "the counts are ignored", lambda s: uncounted.step(s.trial.before).after)
    yield _in_update("'weights' is never updated", "weights", lambda s: s.old["weights"])
    yield _in_update("'weights' is not divided by the number of rows", "weights", _Start.sizes)
    for group in dict.fromkeys(parameter.name.partition(":")[0] for parameter in model.family.parameters):
        for text, values in {
            f"{group!r} is never updated": _old_values,
            f"{group!r} is divided by the number of rows, not by the component's share of them": _over_all_rows,
        }.items():
            yield Slip("M-step", text, partial(_in_group, values, group))
            if group == "means":
                yield Slip("M-step", text, partial(_in_means_and_covariances, values))


def _old_values(start: _Start, name: str) -> Array:
    return start.old[name]


def _over_all_rows(start: _Start, name: str) -> Array:
    return (start.new[name].T * start.sizes() / start.problem.data.n_observations).T


def _in_group(values: Callable[[_Start, str], Array], group: str, start: _Start) -> Array:
    """A slip in one parameter, or in all of a group such as `probs:colour` and `probs:size`."""
    return start.changed({name: values(start, name) for name in start.new if name.partition(":")[0] == group})


def _in_means_and_covariances(values: Callable[[_Start, str], Array], start: _Start) -> Array:
    """A slip in the means, about which the covariances are then taken."""
    means = values(start, "means")
    return start.changed({"means": means, "covariances": start.covariances_about(means)})


def _of_gaussian_e_step() -> Iterator[Slip]:
    def log_sds(start: _Start) -> Array:
        return np.linalg.slogdet(start.old["covariances"]).logabsdet[:, None] / 2

    def seen_as(change: Callable[[Array], Array]) -> Callable[[_Start], Array]:
        return lambda s: s.log_terms(covariances=change(s.old["covariances"]))

    yield _in_terms("leaves out the factor 1/sd (1/√det in several columns)", lambda s: s.log_terms() + log_sds(s))
    yield _in_terms("divides the density by the variance, not by the sd", lambda s: s.log_terms() - log_sds(s))
    yield _in_terms("leaves out the 1/2 in the exponent", seen_as(lambda covariances: covariances / 2))
    yield _in_terms("uses a variance as an sd", seen_as(lambda covariances: covariances @ covariances))
    yield _in_terms("uses an sd as a variance", seen_as(lambda covariances: np.sqrt(_diagonal(covariances))))
    yield _in_terms("leaves out the correlations", seen_as(_diagonal))


def _of_gaussian_m_step(problem: Problem) -> Iterator[Slip]:
    def in_covariances(text: str, change: Callable[[Array], Array]) -> Slip:
        return _in_update(text, "covariances", lambda s: change(s.new["covariances"]))

    def with_less(text: str, lost_rows: Callable[[_Start], Array]) -> Slip:
        return _in_update(text, "covariances", lambda s: _inflated(s, s.sizes(), lost_rows(s)))

    yield _in_update(
        "the variance is taken about the old mean", "covariances", lambda s: s.covariances_about(s.old["means"])
    )
    yield in_covariances("an sd is returned as a variance", lambda covariances: np.sqrt(np.abs(covariances)))
    yield in_covariances("a variance is returned as an sd", np.square)
    yield in_covariances("the correlations are left out of the covariances", _diagonal)
    if any(parameter.shared for parameter in problem.model.layout):
        n, k = problem.data.n_observations, problem.model.k
        yield in_covariances("the variance is divided by n - 1", lambda covariances: covariances * n / (n - 1))
        yield in_covariances("the variance is divided by n - K", lambda covariances: covariances * n / (n - k))
    else:
        yield with_less("the variance is divided by n - 1", lambda s: np.ones(1))
        yield with_less("np.cov corrects the variance for bias; pass ddof=0", lambda s: s.sizes(power=2) / s.sizes())


def _diagonal(covariances: Array) -> Array:
    return covariances * np.eye(covariances.shape[-1])


def _inflated(start: _Start, sizes: Array, lost_rows: Array) -> Array:
    return start.new["covariances"] * (sizes / (sizes - lost_rows))[:, None, None]


def _ridge(trials: Sequence[Trial]) -> Iterator[Slip]:
    """Its size is read from the results, so it shows only if the variances that it was added to differ."""
    model = trials[0].problem.model

    def variances(points: list[Array]) -> Array:
        return np.diagonal(model.unpack(np.array(points))["covariances"], axis1=-2, axis2=-1)

    exact = variances([trial.exact for trial in trials])
    ridge = float(np.median(variances([trial.aligned for trial in trials]) - exact))
    if ridge > 0 and np.ptp(exact) > variances([trial.limits for trial in trials]).max():
        added = ridge * np.eye(exact.shape[-1])
        text = f"a ridge of {ridge:.2g} is added to the variances"
        yield _in_update(text, "covariances", lambda s: s.new["covariances"] + added)
