"""Which component a row comes from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from em.arrays import Array, Parameters
from em.data.predictors import Predictors
from em.data.rows import Block
from em.errors import InputError
from em.model.parameters import Parameter, Simplex
from em.model.priors import Dirichlet, Distribution, Prior
from em.phrases import option

CLASS_COEFFICIENTS = "class_coefficients"


class Weights(Simplex):
    """One number for each component. The simplex runs across the components, and some of them may be fixed."""

    @property
    def n_free(self) -> int:
        return 1

    @property
    def ordinary(self) -> Array:
        return np.array(1.0)

    def constrained(self, values: Array, free: Array) -> Array:
        room = 1 - values[..., ~free].sum(-1, keepdims=True)
        return np.where(free, values * (room / values[..., free].sum(-1, keepdims=True)), values)

    def count(self, free: Array) -> int:
        return max(int(free.sum()) - 1, 0)

    def directions(self, parameters: Parameters, movable: Array) -> Iterator[Array]:
        return iter(self.moves(parameters, movable))


WEIGHTS = Weights("weights", labels={(): "weight[{k}]"})


class Mixing(Protocol):
    """The components' chances before a row is seen. `statistics["size"]` is each one's sum of responsibilities."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """`weights`, the components' overall proportions, and then any others."""

    @property
    def predictors(self) -> Predictors | None:
        """What the chances depend on."""

    def log_weights(self, parameters: Parameters, block: Block) -> Array:
        """(..., K, rows), or (..., K, 1) if they are the same for every row."""

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """Sums, beside the sizes, that add up across blocks."""

    def maximise(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """The M-step, but for any coefficients. The weights need not add up to one."""

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """The log-likelihood's gradient, likewise."""

    def priors(self) -> dict[str, Distribution]: ...

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters: ...

    def reweighted(self, parameters: Parameters, chosen: Array, weights: Array | float) -> Parameters:
        """Its parameters, with about these weights for the chosen components, (..., K). They are not normalised."""

    def translate(self, given: dict[str, Any]) -> dict[str, Any]:
        """Parameters as a user wrote them, with those of its own that follow from the others."""


@dataclass(frozen=True)
class ConstantMixing:
    """Every row has the same weights."""

    parameters = (WEIGHTS,)
    predictors = None

    def log_weights(self, parameters: Parameters, block: Block) -> Array:
        return np.log(parameters["weights"])[..., None]

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        return {}

    def maximise(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        return {"weights": statistics["size"]}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        """Less the constant that the simplex takes up, so that it vanishes at a maximum."""
        sizes = statistics["size"]
        return {"weights": sizes / parameters["weights"] - sizes.sum(-1, keepdims=True)}

    def priors(self) -> dict[str, Distribution]:
        return {"weights": Dirichlet(1)}

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        return statistics | {"size": statistics["size"] + (prior.of("weights").settings["concentration"] - 1)}

    def reweighted(self, parameters: Parameters, chosen: Array, weights: Array | float) -> Parameters:
        return {"weights": np.where(chosen, weights, parameters["weights"])}

    def translate(self, given: dict[str, Any]) -> dict[str, Any]:
        if CLASS_COEFFICIENTS in given:
            raise InputError(f"{CLASS_COEFFICIENTS!r} need their columns; give {option('class_predictors')}")
        return given
