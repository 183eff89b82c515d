"""The models that cannot be read, each with what to do about it."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import pymc as pm

from bayes.errors import ModelError
from bayes.reading.graphs import counts_in


def refuse_unreadable(model: Any, likelihood: Collection[str]) -> None:
    if not isinstance(model, pm.Model):
        raise ModelError(f"the model must be a pm.Model, not {type(model).__name__}")
    for rv in model.free_RVs:
        if rv.name.endswith("_unobserved"):
            raise ModelError(
                f"{rv.name!r} imputes missing data, so it is a latent variable for each such row. Marginalise it: "
                "leave out the rows that are missing, and observe each incomplete row in its known columns only"
            )
        if not rv.dtype.startswith("float"):
            raise ModelError(
                f"{rv.name!r} is a discrete latent variable. Marginalise it: in place of z = pm.Categorical('z', w) "
                "and pm.Normal('y', mu[z], sigma[z], observed=y), write "
                "pm.Mixture('y', w, pm.Normal.dist(mu, sigma), observed=y)"
            )
        if rv.dtype != "float64":
            raise ModelError(f"{rv.name!r} is {rv.dtype}, which is too coarse; build the model with floatX='float64'")
    if not model.free_RVs:
        raise ModelError("the model has no free variables")
    potentials = [potential.name for potential in model.potentials]
    for name in likelihood:
        if name not in potentials:
            known = f"it has {', '.join(map(repr, potentials))}" if potentials else "it has none"
            raise ModelError(f"{name!r} is no potential of the model; {known}. Observed variables need no naming")
    if not (model.observed_RVs or likelihood):
        raise ModelError("the model has no observed variable, and no potential is named as its likelihood")


def potentials_in_doubt(model: pm.Model) -> list[str]:
    """Those that could be part of the likelihood or of the prior: all but `bayes`' own."""
    return [potential.name for potential in model.potentials if not counts_in(potential)]


def refuse_latent_rows(shapes: Mapping[str, tuple[int, ...]], batch: tuple[int, ...]) -> None:
    """A variable with an entry for each row has no maximum of the likelihood to speak of. The rows fill `batch`."""
    rows = math.prod(batch)
    for name, shape in shapes.items():
        if rows > 1 and (rows in shape or shape[: len(batch)] == batch):
            raise ModelError(
                f"{name!r} has an entry for each of the {rows} rows, so it is a latent variable. Marginalise it: "
                "observe the distribution that results, as pm.NegativeBinomial does for a Poisson with a gamma rate"
            )
