"""The models that cannot be read, each with what to do about it."""

import math
from collections.abc import Mapping
from typing import Any

import pymc as pm

from bayes.errors import ModelError


def refuse_unreadable(model: Any) -> None:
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
    if not model.observed_RVs:
        raise ModelError("the model has no observed variable; give the data as `observed`, not in a pm.Potential")


def refuse_latent_rows(shapes: Mapping[str, tuple[int, ...]], batch: tuple[int, ...]) -> None:
    """A variable with an entry for each row has no maximum of the likelihood to speak of. The rows fill `batch`."""
    rows = math.prod(batch)
    for name, shape in shapes.items():
        if rows > 1 and (rows in shape or shape[: len(batch)] == batch):
            raise ModelError(
                f"{name!r} has an entry for each of the {rows} rows, so it is a latent variable. Marginalise it: "
                "observe the distribution that results, as pm.NegativeBinomial does for a Poisson with a gamma rate"
            )
