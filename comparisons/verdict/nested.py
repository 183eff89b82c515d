"""The models nested in a fit's own: K - 1, and each tighter structure."""

from dataclasses import dataclass, replace

import numpy as np

from em import Array, Fit, Model, Settings, solve


@dataclass(frozen=True)
class Simpler:
    """A nested model that BIC prefers to the fit's own."""

    model: str
    k: int
    bic: float


def nested_fits(fit: Fit, rng: np.random.Generator) -> list[Fit]:
    """EM's fit of each nested model that has a sound one. With fixed values no component can be left out."""
    problem, model = fit.fitted_problem, fit.model
    models = [nested for nested in _tighter(model) if nested.n_parameters < model.n_parameters]
    if model.k > 1 and not model.fixed:
        models.append(Model(model.family, model.k - 1))
    fits = [solve(replace(problem, model=nested), None, Settings(), rng) for nested in models]
    return [nested for nested in fits if not nested.degenerate]


def _tighter(model: Model) -> list[Model]:
    return [nested for widest in model.tighter for nested in (widest, *_tighter(widest))]


def as_point(model: Model, nested: Fit) -> Array:
    """A nested fit as a point of the wider model. A further component is a copy of the first, without weight."""
    if nested.model.k == model.k:
        return nested.point
    return model.without(np.concatenate([nested.point[:1], nested.point])[None], np.zeros(1, int))[0]


def simpler(fit: Fit, nested: list[Fit]) -> list[Simpler]:
    """Those with a better BIC than the fit, the best first."""
    better = [other for other in nested if other.bic < fit.bic and other.identifiable]
    return [
        Simpler(other.model.family.title, other.model.k, other.bic) for other in sorted(better, key=lambda f: f.bic)
    ]
