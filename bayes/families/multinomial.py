"""probs ~ Dirichlet; a row's counts ~ Multinomial(their total, probs)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import BoundFamily, Components, Observed, all_rows, or_held, simplex_coordinates
from bayes.families.conjugate import IMPOSSIBLE, Tallied, log_or_impossible, of_tallies
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.gibbs.tallies import SIMPLEX
from bayes.priors import Dirichlet, Prior
from bayes.twin import TOUCHING


@dataclass(frozen=True)
class Multinomial(Family):
    def priors(self, x: Array) -> dict[str, Prior]:
        return {"probs": Dirichlet()}

    def component(self, probs: Tensor, draws: Tensor) -> Tensor:
        return pm.Multinomial.dist(draws, probs)


class BoundMultinomial(BoundFamily[Multinomial]):
    """The compiled graph has the coefficient as a number, and the rest as one product of matrices."""

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"probs": self.values.shape[1:]}

    def prior_of(self, name: str) -> Prior:
        return self.priors[name].for_each_entry(self.shapes[name])

    def observed(self, values: Array) -> list[Observed]:
        return all_rows(values.astype(np.int64), draws=values.sum(1).astype(np.int64))

    def build(self, symbol: Symbol) -> Components:
        probs = or_held(self.prior_of("probs").symbolic("probs", symbol).variable("probs"), symbol("probs:held", 2))
        log_probs = pt.where(probs > 0, pt.log(pt.where(probs > 0, probs, 1)), IMPOSSIBLE)
        return Components(log_probs @ symbol("tallies", 2) + symbol("log_ways", 1), {"probs": probs})

    def rows(self, values: Array) -> Named:
        return {"tallies": values.T, "log_ways": gammaln(values.sum(1) + 1) - gammaln(values + 1).sum(1)}

    def inputs(self, held: Named) -> Named:
        return self.prior_of("probs").inputs("probs") | {"probs:held": held["probs"]}

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"probs": simplex_coordinates(parameters["probs"], margin)}

    def held_coordinates(self, held: Named) -> Named:
        return self.coordinates(held, TOUCHING)

    def conjugate(self, places: Named, free: Array) -> Conjugate:
        prior, held = self.prior_of("probs").settings["concentration"], log_or_impossible(self.held["probs"])
        return of_tallies(SIMPLEX, [Tallied(self.values.T, prior, held, places["probs"][:, 0])], self.counts)

    def positions(self) -> Array:
        return self.values / self.values.sum(1, keepdims=True)

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        tallies = counts @ self.values + prior_rows / 2
        return {"probs": tallies / tallies.sum(1, keepdims=True)}
