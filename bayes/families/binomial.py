"""p ~ Beta; successes ~ Binomial(trials, p). The fields are successes and trials."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
from scipy.special import logit

from bayes.arrays import Array, Named, Tensor
from bayes.families.bound import BoundFamily, Observed, all_rows
from bayes.families.conjugate import Tallied, log_or_impossible, of_tallies
from bayes.family import Family
from bayes.gibbs.sweeps import Conjugate
from bayes.gibbs.tallies import LOGIT
from bayes.priors import Beta, Prior


@dataclass(frozen=True)
class Binomial(Family):
    def priors(self, x: Array) -> dict[str, Prior]:
        return {"p": Beta()}

    def component(self, p: Tensor, trials: Tensor) -> Tensor:
        return pm.Binomial.dist(trials, p)


class BoundBinomial(BoundFamily[Binomial]):
    def observed(self, values: Array) -> list[Observed]:
        successes, trials = values.T.astype(np.int64)
        return all_rows(successes, trials=trials)

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return {"p": logit(np.clip(parameters["p"], margin, 1 - margin))}

    def conjugate(self, places: Named, free: Array) -> Conjugate:
        (successes, trials), prior, held = self.values.T, self.priors["p"].settings, self.held["p"]
        p = Tallied(
            rows=np.array([successes, trials - successes]),
            prior=np.column_stack([prior["alpha"], prior["beta"]]),
            held=log_or_impossible(np.column_stack([held, 1 - held])),
            places=places["p"],
        )
        return of_tallies(LOGIT, [p], self.counts)

    def positions(self) -> Array:
        successes, trials = self.values.T
        return (successes / trials)[:, None]

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        successes, trials = (counts @ self.values).T
        return {"p": (successes + prior_rows / 2) / (trials + prior_rows)}
