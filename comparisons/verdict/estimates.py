"""TRANSITIONAL: use `BayesianFit`, `Mode` and `Posterior` from `comparisons.verdict.posterior.estimates`."""

import numpy as np

import bayes
from comparisons.verdict.posterior.estimates import BayesianFit, Mode
from comparisons.verdict.posterior.estimates import Posterior as Posterior
from comparisons.verdict.posterior.sampling import MOST_ROUNDS
from em import Array, Problem

Peak = Mode


class Bayes:
    def __init__(self, problem: Problem, twin: bayes.Twin, reference: Array, rng: np.random.Generator) -> None:
        self.found, self.reference, self.rng = BayesianFit.search(problem, twin, rng), reference, rng

    def map(self) -> Mode:
        return self.found.map(self.reference)

    def posterior(self, effort: bayes.Effort, most_rounds: int = MOST_ROUNDS) -> Posterior:
        return self.found.posterior(self.reference, self.rng, effort, most_rounds=most_rounds)
