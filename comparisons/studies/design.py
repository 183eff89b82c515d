"""What a study is to do: its truth, its grid and its effort."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from comparisons.studies.truth import Truth
from em import (
    Family,
    InputError,
    flattened,
    limits,
    nested,
)
from em.storage import model_from_dict, model_to_dict, plain

SIZES, REPLICATES, DRAWS, ROUNDS = (50, 200), 100, 1000, 1
MOST_ROWS, MOST_SEPARATION, MOST_CELLS, MOST_REPLICATES, MOST_PRIORS = 1_000_000, 100, 1000, 1_000_000, 50


class Cell(NamedTuple):
    n: int
    separation: float
    prior: str


type Task = tuple[Cell, int]
"""One replicate: its cell, and its index there."""


@dataclass(frozen=True)
class Sampling:
    """`draws` a chain in the first round; chains that fail their diagnostics get up to `most_rounds` in all."""

    draws: int = DRAWS
    most_rounds: int = ROUNDS
    seed: int = 0

    def __post_init__(self) -> None:
        limits.whole_number("draws", self.draws, 10, 100_000)
        limits.whole_number("the number of rounds", self.most_rounds, 1, 6)
        limits.whole_number("seed", self.seed, 0)


@dataclass(frozen=True)
class Design:
    truth: Truth
    sizes: tuple[int, ...]
    separations: tuple[float, ...]
    priors: dict[str, Any]
    replicates: int
    sampling: Sampling

    @property
    def cells(self) -> list[Cell]:
        return [Cell(n, s, prior) for prior, s, n in product(self.priors, self.separations, self.sizes)]

    @property
    def tasks(self) -> list[Task]:
        """Cells take turns, so that an unfinished study has something of each."""
        return [(cell, index) for index, cell in product(range(self.replicates), self.cells)]

    def to_dict(self) -> dict[str, Any]:
        model = self.truth.model
        stated = {"model": model_to_dict(model), "truth": nested(model.unpack(self.truth.point))}
        grid = {name: getattr(self, name) for name in ("sizes", "separations", "priors", "replicates")}
        return plain(stated | grid | plain(self.sampling))

    @staticmethod
    def from_dict(stored: dict[str, Any], family: Family | None = None) -> "Design":
        model = model_from_dict(stored["model"], family)
        point = model.pack({name: np.array(value, float) for name, value in flattened(stored["truth"]).items()})
        sampling = Sampling(**{field.name: stored[field.name] for field in fields(Sampling)})
        grid = (stored[name] for name in ("sizes", "separations", "priors", "replicates"))
        return plan(Truth(model, point), *grid, sampling=sampling)


def plan(truth: Truth, sizes: Any, separations: Any, priors: Any, replicates: int, *, sampling: Sampling) -> Design:
    """The design, once everything in it is known to be within the limits."""
    least = max(truth.model.k, 2)
    design = Design(
        truth,
        tuple(sorted({limits.whole_number("a sample size", n, least, MOST_ROWS) for n in _listed(sizes)})),
        tuple(sorted(set(map(_separation, _listed(separations))))),
        named_priors(priors),
        limits.whole_number("the number of replicates", replicates, 2, MOST_REPLICATES),
        sampling,
    )
    n_cells = math.prod(map(len, (design.sizes, design.separations, design.priors)))
    limits.whole_number("the number of cells (sizes × separations × priors)", n_cells, 1, MOST_CELLS)
    limits.whole_number("cells × replicates", n_cells * replicates, 1, MOST_REPLICATES)
    return design


def named_priors(priors: Any) -> dict[str, Any]:
    """From a mapping of names to priors, or a list of priors. A prior is as `compare` takes it; None is the default."""
    if not isinstance(priors, Mapping):
        priors = {f"prior {i}" if prior else "default": prior for i, prior in enumerate(_listed(priors), 1)}
    limits.whole_number("the number of priors", len(priors), 1, MOST_PRIORS)
    return {str(name): plain(prior or {}) for name, prior in priors.items()}


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _separation(value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= MOST_SEPARATION):
        raise InputError(f"a separation must be a number from 0 to {MOST_SEPARATION}, not {value!r}")
    return abs(float(value))
