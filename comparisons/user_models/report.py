"""What the audit of a user's model returns. Values are by the names of the model's variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from comparisons.audits.predictive import Predictive
from comparisons.audits.report import Offset
from comparisons.labels import Account
from comparisons.verdict.posterior.estimates import Peak, Sampled
from comparisons.verdict.posterior.pointwise import Pointwise
from comparisons.verdict.report import NO_DRAWS, Outcome
from comparisons.verdict.tolerances import TAILS
from em import Array, InputError, Parameters, Quantity


@dataclass(frozen=True)
class ModelFit:
    parameters: Parameters
    log_likelihood: float
    standard_errors: Parameters | None = None
    """NaN where there is none. Only the repaired fit has any."""
    history: tuple[float, ...] = ()


@dataclass(frozen=True)
class ModelPosterior(Sampled[Peak]):
    draws: Parameters
    """Of the free variables and the deterministics, relabelled; each (chain, draw, ...)."""
    trace: Any
    """The same as an ArviZ DataTree."""
    switching: dict[str, tuple[Array, Array]]
    """Each entry that every component has, (chain, draw, K), as sampled and relabelled."""
    pointwise: Pointwise | None

    def __getstate__(self) -> dict[str, Any]:
        """A compiled model does not pickle."""
        return vars(self) | {"pointwise": None}

    @property
    def mean(self) -> Parameters:
        return {name: values.mean((0, 1)) for name, values in self.draws.items()}

    @property
    def sd(self) -> Parameters:
        return {name: values.std((0, 1), ddof=1) for name, values in self.draws.items()}

    @cached_property
    def interval(self) -> tuple[Parameters, Parameters]:
        lower, upper = (
            {name: np.quantile(own.astype(float), tail, (0, 1)) for name, own in self.draws.items()} for tail in TAILS
        )
        return lower, upper


@dataclass(frozen=True)
class Grouped:
    """Some of a mixture's rows, with their responsibilities under the repaired fit, (K, rows)."""

    name: str
    responses: Array
    predictors: Array
    counts: Array
    responsibilities: Array
    discrete: bool


@dataclass(frozen=True)
class ModelSummary:
    """`observed` has the rows of each observed variable, and `k` is None where there is no mixture to read."""

    observed: dict[str, int]
    potentials: tuple[str, ...]
    """Those that are part of the likelihood."""
    k: int | None
    n_parameters: int


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelReport(Outcome):
    """`fit` is the fit as given. The table and the posterior verdict are about `repaired`."""

    model: ModelSummary
    quantities: list[Quantity]
    fit: ModelFit
    repaired: ModelFit
    better: ModelFit | None
    """A higher or sounder maximum elsewhere."""
    map: Peak
    posterior: ModelPosterior | None
    offsets: list[Offset]
    predictive: list[Predictive]
    """Empty when the posterior is skipped, or the model cannot simulate its data."""
    grouped: Grouped | None
    notes: tuple[str, ...]
    """How the model and the estimates were read."""

    @property
    def compared_fit(self) -> ModelFit:
        return self.repaired

    @property
    def label_switching(self) -> Account | None:
        return self.posterior.label_switching if self.posterior and self.posterior.switching else None

    def trace_within(self, most_cells: int) -> Any:
        if self.posterior is None:
            raise InputError(NO_DRAWS)
        trace, pointwise = self.posterior.trace, self.posterior.pointwise
        return pointwise.added_to(trace, most_cells) if pointwise else trace
