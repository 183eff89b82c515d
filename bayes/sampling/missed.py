"""Modes that the chains never reach. No diagnostic of the draws can show those, but a start from elsewhere can."""

from collections.abc import Sequence

import numpy as np

from bayes.arrays import Named
from bayes.modes import further_modes, relative_masses
from bayes.sampling.cells import Cells, Rows
from bayes.sampling.draws import Chains
from bayes.twin import INSIDE, Labellings, Twin

_DRAWS_PLACED = 1000
_SELDOM = 0.02  # of a mode's estimated mass, which can be several times off: a share of the draws under it is no visit


@np.errstate(all="ignore")
def missed_mass(
    twin: Twin, labellings: Labellings, chains: Chains, starts: Sequence[Named], rng: np.random.Generator
) -> float:
    """The estimated share of the posterior in the modes that the starts climb to, and that the draws do not visit."""
    vectors = np.array([twin.coordinates(start, INSIDE) for start in starts])
    if not (others := further_modes(twin, chains.modes, vectors, rng)):
        return 0.0
    heaviest = chains.modes[0]
    masses = heaviest.mass * relative_masses(twin, others, heaviest.laplace, rng)
    rows, draws = Rows.of(twin, rng), chains.vectors.reshape(-1, twin.size)
    cells = Cells(rows, [*others, *(mode.laplace for mode in chains.modes)], labellings.classes)
    nearest = [cells.place(rows, vector).mode for vector in draws[:: 1 + len(draws) // _DRAWS_PLACED]]
    shares = np.bincount(nearest, minlength=len(others))[: len(others)] / len(nearest)
    missed = masses[shares < _SELDOM * np.minimum(masses, 1)].sum()
    return float(missed / (1 + missed))
