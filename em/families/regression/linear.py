"""Lines: the response is normal about the linear predictor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from em.arrays import Array, Parameters
from em.data.dependence import first_dependent, refuse_redundant
from em.data.rows import Block, Data
from em.errors import InputError
from em.families.gaussian.family import Gaussian
from em.families.regression.family import Regression
from em.model import wishart
from em.model.coefficients import Deviation
from em.model.family import Family
from em.model.parameters import Parameter
from em.model.priors import Distribution, InverseChi, Prior
from em.names import FamilyName
from em.structures import Part, Structure

_LEAST_SD = 1e-14  # of the terms of the linear predictor: some tens of units in their last place


@dataclass(frozen=True)
class LinearRegression(Regression):
    """Further parameter: `sds` (K), of the response about each line. A `tied` covariance makes them equal."""

    response: Gaussian

    name = FamilyName.GAUSSIAN
    kind = "linear"
    unit = "sds"
    discrete = False

    @property
    def is_tied(self) -> bool:
        return Structure(self.response.covariance).parts.volume == Part.EQUAL

    @property
    def title(self) -> str:
        return super().title + (", tied sd" if self.is_tied else "")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.coefficients, Deviation(
            "sds", labels={(): "sd" if self.is_tied else "sd[{k}]"}, shared=self.is_tied
        )

    @property
    def tighter(self) -> tuple[Self, ...]:
        return () if self.is_tied else (replace(self, response=replace(self.response, covariance="tied")),)

    def is_special_case_of(self, other: Family) -> bool:
        return self in other.tighter

    def check(self, data: Data) -> None:
        refuse_redundant(Data(data.values[:1]), self.columns)
        columns = np.vstack([self.whitened(data.values), data.values[0] - self.offsets(data.values)])
        if data.size <= len(columns) or first_dependent(columns):
            problem = "the predictors give this response exactly, which leaves nothing to mix"
            raise InputError(problem, column=self.columns[0])

    def mean(self, linear_predictor: Array) -> Array:
        return linear_predictor

    def linked(self, values: Array) -> Array:
        return values[0]

    def draw(self, component: Parameters, mean: Array, like: Array, rng: np.random.Generator) -> Array:
        return rng.normal(mean, component["sds"])[None]

    def _residuals(self, parameters: Parameters, block: Block) -> Array:
        found = self.linear_predictor(parameters, block)
        return np.subtract(block.column(0), found, out=found)

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        """NaN where an sd is no more than the rounding of its line."""
        rounding = _LEAST_SD * np.abs(parameters["coefficients"]) @ np.abs(self.predictors.to_whitened).sum(1)
        sds = np.where(parameters["sds"] > rounding, parameters["sds"], np.nan)[..., None]
        found = self._residuals(parameters, block)
        found *= found
        found *= -0.5 / sds**2
        found -= np.log(np.sqrt(2 * np.pi) * sds)
        return found

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        residuals = self._residuals(parameters, block)
        weighted = responsibilities * residuals
        return self.newton_sums(block, weighted, responsibilities) | {
            "squares": np.einsum("...i,...i->...", weighted, residuals)
        }

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        """About the new lines, which the engine gives as `statistics["coefficients"]`."""
        own = self.coefficients
        move = own.to_coordinates(statistics[own.name] - parameters[own.name])
        explained = np.vecdot(move, 2 * statistics[own.gradient] - np.matvec(statistics[own.information], move))
        squares, size = np.maximum(statistics["squares"] - explained, 0), statistics["size"]
        if self.is_tied:
            return {"sds": np.broadcast_to(np.sqrt(squares.sum(-1) / size.sum(-1))[..., None], size.shape)}
        return {"sds": np.sqrt(squares / size)}

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        sds = parameters["sds"]
        return {"sds": (statistics["squares"] / sds**2 - statistics["size"]) / sds}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        """That of the sd is a Gaussian's on the residuals of one line."""
        counts, response = data.multiplicities, data.values[0] - self.offsets(data.values)
        around = wishart.around(response[None], counts)
        _, residuals = self.least_squares(data.values, counts)
        scale = max(wishart.default_scale(residuals, counts, 1, k), wishart.scale_of_ties(data.values[0], counts))
        return {
            "coefficients": self.prior_around(around.mean[0], around.sd[0] / 2),
            "sds": InverseChi(2, scale, shared=self.is_tied),
        }

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        of_sds = cast(InverseChi, prior.of("sds"))
        return statistics | {
            "size": statistics["size"] + of_sds.extra_rows,
            "squares": statistics["squares"] + of_sds.extra_squares,
        }

    def neutral(self, data: Data) -> Parameters:
        coefficients, residuals = self.least_squares(data.values, data.multiplicities)
        return {"coefficients": coefficients, "sds": np.sqrt(np.average(residuals**2, weights=data.multiplicities))}

    def spread(self, parameters: Parameters) -> Array:
        return parameters["sds"][..., None, None] ** 2

    def resolved_log_density(self, parameters: Parameters, block: Block, least_sds: Array) -> Array:
        return self.block_log_density(parameters | {"sds": np.maximum(parameters["sds"], least_sds[0])}, block)

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        needed = k * self.dimension + (1 if self.is_tied else k)
        if data.n_observations >= needed:
            return None
        return (
            f"{k} lines of {self.dimension} terms need at least {needed:,} rows, and there are "
            f"{data.n_observations:,.0f}. Try a smaller K or fewer predictors."
        )

    # Parameters as users write them

    @property
    def other_names(self) -> Mapping[str, tuple[str, ...]]:
        return {"sds": ("variances",)}

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        found = dict(super().translate(given, lead))
        if vague := sorted({"sigma", "sigmas"} & set(found)):
            raise InputError(f"programs disagree on what {vague[0]!r} holds; call it 'sds' or 'variances'")
        if "sds" in found and "variances" in found:
            raise InputError("give only one of 'sds' and 'variances'")
        for name in found.keys() & {"sds", "variances"}:
            _, found["sds"] = self.unchecked(name, found.pop(name), lead)
        return found

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        """A tied one may be given once."""
        _, values = super().unchecked(name, given, lead)
        if name not in ("sds", "variances"):
            return name, values
        if self.is_tied and values.shape == lead[:-1]:
            values = np.repeat(values[..., None], lead[-1], axis=-1)
        return "sds", values if name == "sds" else np.sign(values) * np.sqrt(np.abs(values))

    def carried_errors(self, name: str, given: Array, errors: Array, lead: tuple[int, ...]) -> tuple[str, Array]:
        own, values = self.unchecked(name, given, lead)
        return own, self.unchecked(name, given + errors, lead)[1] - values
