"""Which components of a model can change places, proved by its density being the same after each swap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product

import numpy as np

from bayes import UserModel
from comparisons.labels.modelled import guesses
from comparisons.labels.modelled.guesses import reordered, transposition
from comparisons.labels.modelled.moves import Draws, Move

ROUNDING = 1e-8  # of a log-density: log-odds and fractions are computed anew, which costs some digits
_MOST_GUESSES = 512  # keeping or moving each of nine variables


@dataclass(frozen=True)
class Symmetry:
    """Components with equal numbers can change places: in the likelihood alone, or in the whole posterior."""

    moves: list[Move]
    in_likelihood: np.ndarray
    in_posterior: np.ndarray

    @property
    def kinds(self) -> tuple[int, int]:
        """How many sets of exchangeable components there are; the fewer, the more has been proved."""
        return len(set(self.in_posterior)), len(set(self.in_likelihood))


class Proof:
    """Tries moves on some draws of the posterior."""

    def __init__(self, model: UserModel, points: Sequence[Draws]) -> None:
        self._model = model
        self._points = points
        self._terms = [model.log_terms(values) for values in points]
        self._others = [model.other_terms(values).sum() for values in points]
        self._priors = [model.sampled_log_priors(values) for values in points]
        self.k = len(self._terms[0])

    def best(self) -> Symmetry:
        """The first guess under which all components are exchangeable, or else that which leaves least unexplained."""
        found = []
        for moves in islice(self._guesses(), _MOST_GUESSES):
            found.append(self._symmetry(moves))
            if found[-1].kinds == (1, 1):
                return found[-1]
        fewest = min(symmetry.kinds for symmetry in found)
        tied = [symmetry for symmetry in found if symmetry.kinds == fewest]
        return min(tied, key=lambda symmetry: len(self.asymmetric_priors(symmetry)))

    def asymmetric_priors(self, symmetry: Symmetry) -> list[str]:
        """The variables and potentials whose density changes in a swap that the likelihood allows."""
        names = list(self._priors[0])
        together = {name: move.names for move in symmetry.moves for name in move.names}
        changed = set()
        for component, first in enumerate(symmetry.in_likelihood):
            if symmetry.in_posterior[component] == first:
                continue
            order = transposition(self.k, first, component)
            for values, before in zip(self._points, self._priors, strict=True):
                after = self._model.sampled_log_priors(reordered(symmetry.moves, values, order))
                for name in names:
                    own = together.get(name, (name,))
                    if not same(sum(after[member] for member in own), sum(before[member] for member in own)):
                        changed.add(name)
        return [name for name in names if name in changed]

    def _guesses(self) -> Iterator[list[Move]]:
        values, model = self._points[0], self._model
        influence = guesses.Influence.of(model, values)
        settled = guesses.of_densities(model, influence, values, self.k)
        for choice in product(*guesses.of_the_rest(model.variables, influence, settled, self.k)):
            moves = list(chain(*choice))
            names = [name for move in moves for name in move.names]
            if len(set(names)) == len(names):
                yield settled + moves

    def _symmetry(self, moves: list[Move]) -> Symmetry:
        in_likelihood = _classes(np.zeros(self.k), lambda order: self._keeps_likelihood(moves, order))
        return Symmetry(moves, in_likelihood, _classes(in_likelihood, lambda order: self._keeps_prior(moves, order)))

    def _keeps_likelihood(self, moves: list[Move], order: np.ndarray) -> bool:
        """Each component's terms must go to its new place, and any other observed variable must not notice."""
        for values, terms, others in zip(self._points, self._terms, self._others, strict=True):
            swapped = reordered(moves, values, order)
            if not all(np.isfinite(value).all() for value in swapped.values()):
                return False
            if not same(self._model.log_terms(swapped), terms[order]):
                return False
            if not same(self._model.other_terms(swapped).sum(), others):
                return False
        return True

    def _keeps_prior(self, moves: list[Move], order: np.ndarray) -> bool:
        return all(
            same(sum(self._model.sampled_log_priors(reordered(moves, values, order)).values()), sum(priors.values()))
            for values, priors in zip(self._points, self._priors, strict=True)
        )


def same(first: np.ndarray | float, second: np.ndarray | float) -> bool:
    """Whether log-densities differ by no more than rounding."""
    return bool(np.allclose(first, second, rtol=ROUNDING, atol=ROUNDING))


def _classes(within: np.ndarray, holds: Callable[[np.ndarray], bool]) -> np.ndarray:
    """For each component, the first that it can be swapped with. Such swaps generate every order of a class."""
    classes: list[int] = []
    for component in range(len(within)):
        firsts = (first for first in dict.fromkeys(classes) if within[first] == within[component])
        swappable = (first for first in firsts if holds(transposition(len(within), first, component)))
        classes.append(next(swappable, component))
    return np.array(classes)
