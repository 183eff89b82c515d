"""What a study is to do: its truth, its grid and its effort."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from comparisons.studies.truth import Known, Truth
from em import Family, InputError, flattened, limits
from em.storage import model_from_dict, model_to_dict, plain

SIZES = (50, 200)
REPLICATES = 100  # a coverage of 95% then has a Monte Carlo error of 2%
DRAWS = 1000
ROUNDS = 1  # a second round can cost ten times the first

# A request beyond these is taken for a mistake, and refused at once.
_MOST_ROWS = 1_000_000
_MOST_SEPARATION = 100
_MOST_PRIORS = 50
_MOST_CELLS = 1000
_MOST_REPLICATES = 1_000_000
_FEWEST_DRAWS = 10
_MOST_DRAWS = 100_000
_MOST_ROUNDS = 6


class Cell(NamedTuple):
    n: int
    separation: float
    prior: str


class Task(NamedTuple):
    """One replicate of a cell, counted from 0."""

    cell: Cell
    replicate: int


@dataclass(frozen=True)
class Sampling:
    """`draws` a chain in the first round; chains that fail their diagnostics get up to `most_rounds` in all."""

    draws: int = DRAWS
    most_rounds: int = ROUNDS
    seed: int = 0

    def __post_init__(self) -> None:
        limits.whole_number("draws", self.draws, _FEWEST_DRAWS, _MOST_DRAWS)
        limits.whole_number("the number of rounds", self.most_rounds, 1, _MOST_ROUNDS)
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
        grid = product(self.priors, self.separations, self.sizes)
        return [Cell(n, separation, prior) for prior, separation, n in grid]

    @property
    def tasks(self) -> list[Task]:
        """Cells take turns, so that an unfinished study has something of each."""
        return [Task(cell, index) for index, cell in product(range(self.replicates), self.cells)]

    def to_dict(self) -> dict[str, Any]:
        known = {"known": self.truth.known} if self.truth.known else {}
        return plain(
            {
                **known,
                "model": model_to_dict(self.truth.model),
                "truth": self.truth.model.written(self.truth.point),
                "sizes": self.sizes,
                "separations": self.separations,
                "priors": self.priors,
                "replicates": self.replicates,
                "draws": self.sampling.draws,
                "most_rounds": self.sampling.most_rounds,
                "seed": self.sampling.seed,
            }
        )

    @staticmethod
    def from_dict(stored: dict[str, Any], family: Family | None = None) -> "Design":
        """A family from outside must be given, since no stored name is ever imported."""
        model = model_from_dict(stored["model"], family)
        point = model.pack({name: np.array(value, float) for name, value in flattened(stored["truth"]).items()})
        return plan(
            Truth(model, point, Known(**stored["known"]) if "known" in stored else None),
            sizes=stored["sizes"],
            separations=stored["separations"],
            priors=stored["priors"],
            replicates=stored["replicates"],
            sampling=Sampling(stored["draws"], stored["most_rounds"], stored["seed"]),
        )


def plan(truth: Truth, sizes: Any, separations: Any, priors: Any, replicates: int, *, sampling: Sampling) -> Design:
    """The design, once everything in it is known to be within the limits."""
    fewest_rows = max(truth.model.k, 2)
    checked_sizes = {limits.whole_number("a sample size", n, fewest_rows, _MOST_ROWS) for n in _listed(sizes)}
    checked_separations = {_separation(value) for value in _listed(separations)}
    design = Design(
        truth=truth,
        sizes=tuple(sorted(checked_sizes)),
        separations=tuple(sorted(checked_separations)),
        priors=named_priors(priors),
        replicates=limits.whole_number("the number of replicates", replicates, 2, _MOST_REPLICATES),
        sampling=sampling,
    )
    n_cells = len(design.sizes) * len(design.separations) * len(design.priors)
    limits.whole_number("the number of cells (sizes × separations × priors)", n_cells, 1, _MOST_CELLS)
    limits.whole_number("cells × replicates", n_cells * replicates, 1, _MOST_REPLICATES)
    return design


def named_priors(priors: Any) -> dict[str, Any]:
    """From a mapping of names to priors, or a list of priors. A prior is as `compare` takes it; None is the default."""
    if not isinstance(priors, Mapping):
        priors = {f"prior {i}" if prior else "default": prior for i, prior in enumerate(_listed(priors), 1)}
    limits.whole_number("the number of priors", len(priors), 1, _MOST_PRIORS)
    return {str(name): plain(prior or {}) for name, prior in priors.items()}


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _separation(value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= _MOST_SEPARATION):
        raise InputError(f"a separation must be a number from 0 to {_MOST_SEPARATION}, not {value!r}")
    return abs(float(value))  # -0.0 would seed its replicates otherwise than 0.0
