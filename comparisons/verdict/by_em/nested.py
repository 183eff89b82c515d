"""The models nested in a fit's own: K - 1, each tighter structure, and constant weights. None has a higher maximum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from comparisons.verdict import tolerances
from comparisons.verdict.by_em.estimate import TO_THE_END
from comparisons.verdict.checks.check import Check
from comparisons.verdict.words import CheckName, Status
from em import Array, Cause, Finding, Fit, Model, Problem, Settings, solve


@dataclass(frozen=True)
class Simpler:
    """A nested model that BIC prefers to the fit's own."""

    model: str
    k: int
    bic: float


def nested_fits(problem: Problem, rng: np.random.Generator) -> list[Fit]:
    """EM's fit of each nested model that has a sound one. With fixed values or a prior no component can be left out."""
    model = problem.model
    models = [nested for nested in _tighter(model) if nested.n_parameters < model.n_parameters]
    if model.k > 1 and not (model.fixed or model.prior):
        models.append(replace(model, k=model.k - 1))
    if model.k > 1 and model.mixing.predictors and not model.prior:
        models.append(Model(model.family, model.k, model.fixed))
    fits: list[Fit] = []
    for nested in sorted(models, key=lambda own: own.n_parameters):
        fits.append(solve(replace(problem, model=nested), None, Settings(), rng, others=fits))
    return [fit for fit in fits if not fit.degenerate]


def _tighter(model: Model) -> list[Model]:
    """The widest bound all the others. Those that are not curved cost little, and are worth advising."""
    below_flat = (nested for widest in model.tighter if not widest.is_curved for nested in _tighter(widest))
    found = [*model.tighter, *(nested for nested in below_flat if not nested.is_curved)]
    return list({nested.family.title: nested for nested in found}.values())


def as_point(model: Model, nested: Fit) -> Array:
    """A nested fit as a point of the wider model."""
    if nested.model.mixing != model.mixing:
        return model.read(nested.parameters)
    return nested.point if nested.model.k == model.k else model.with_empty(nested.point)


def below_nested(problem: Problem, level: float, nested: Sequence[Fit]) -> Check | None:
    """`best_optimum` where a nested maximum is above `level`, although no sound maximum of this model is."""
    highest = max(nested, key=lambda fit: fit.log_likelihood, default=None)
    if highest is None or highest.log_likelihood <= level + tolerances.SAME_OPTIMUM:
        return None
    detail = f"the maximum for {highest.model.title} is higher by {highest.log_likelihood - level:.3g}"
    text = f"This is a local maximum, but {detail}, and no sound fit was found above that."
    run = problem.climb(as_point(problem.model, highest), TO_THE_END)
    if reason := problem.degeneracy(run.point, collapsed=run.collapsed):
        text += f" Climbing on from there, {reason}. {problem.explanation(run.point, reason)}"
    return Check(CheckName.BEST_OPTIMUM, Status.NOT_CHECKED, detail, (Finding(Cause.DEGENERATE, text),))


def simpler(fit: Fit, nested: Sequence[Fit]) -> list[Simpler]:
    """Those with a better BIC than a sound fit, the best first."""
    if fit.degenerate:
        return []
    better = [other for other in nested if other.bic < fit.bic and other.identifiable]
    better.sort(key=lambda other: other.bic)
    return [Simpler(other.model.title, other.model.k, other.bic) for other in better]
