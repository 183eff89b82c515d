"""The rows of a user's model: those of its mixture, or failing one, the terms of its log-likelihood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, ancestors

from bayes.arrays import Array
from bayes.reading.model import UserModel


@dataclass(frozen=True)
class Rows:
    k: int
    counts: Array
    responses: Array
    """(rows, columns), with NaN where an observed variable has fewer columns. Without a mixture there are none."""
    predictors: Array
    """(rows, any): the other data that the mixture has for each row."""
    discrete: bool
    """Whether all that is observed is discrete, so that the likelihood is bounded."""

    @classmethod
    def of(cls, model: UserModel) -> Self:
        observed = model.pymc_model.observed_RVs
        discrete = not model.graphs.data_potentials and not any(rv.dtype.startswith("float") for rv in observed)
        if model.why_no_mixture:
            n = len(model.terms(model.initial))
            return cls(1, np.ones(n), np.empty((n, 0)), np.empty((n, 0)), discrete)
        names = model.mixture.names
        responses = _stacked([model.observed[name].reshape(model.n_rows[name], -1) for name in names])
        counts = [model.graphs.counts.get(name, np.ones(model.n_rows[name])) for name in names]
        k = len(model.log_terms(model.initial))
        return cls(k, np.concatenate(counts).astype(float), responses, _predictors(model, responses), discrete)

    def some(self, chosen: Array, counts: Array) -> Self:
        return replace(self, counts=counts, responses=self.responses[chosen], predictors=self.predictors[chosen])

    @property
    def n_observations(self) -> float:
        return float(self.counts.sum())


def _stacked(blocks: list[Array]) -> Array:
    width = max(block.shape[1] for block in blocks)
    blanks = [np.full((len(block), width - block.shape[1]), np.nan) for block in blocks]
    return np.block([[block, blank] for block, blank in zip(blocks, blanks, strict=True)])


def _predictors(model: UserModel, responses: Array) -> Array:
    """The columns of the arrays in the mixture's graph that are as long as the rows, each once."""
    n = len(responses)
    columns = {column.tobytes(): column for column in responses.T}
    known = len(columns)
    for variable in ancestors([model.mixture.log_weights, model.mixture.log_density]):
        if isinstance(variable, Constant | SharedVariable) and hasattr(variable.type, "dtype"):
            data = np.asarray(variable.data if isinstance(variable, Constant) else variable.get_value())
            if n > 1 and n in data.shape and data.dtype.kind in "biuf":
                own = np.moveaxis(data, data.shape.index(n), 0).reshape(n, -1).astype(float)
                varying = own.T[np.isfinite(own).all(0) & (own != own[0]).any(0)]
                columns |= {column.tobytes(): column for column in varying}
    return np.array(list(columns.values())[known:]).reshape(-1, n).T
