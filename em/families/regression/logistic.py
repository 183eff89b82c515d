"""Logistic regression: the log-odds of a success are the linear predictor."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Data
from em.families.regression.family import Regression
from em.model.priors import Distribution
from em.names import FamilyName
from em.phrases import counted

_HALF_A_TRIAL = 0.5  # gives a share of 0 or 1 its log-odds
_STEEPEST = 700.0  # log-odds whose exponential is still finite


@dataclass(frozen=True)
class LogisticRegression(Regression):
    name = FamilyName.BINOMIAL
    kind = "logistic"
    discrete = True

    def mean(self, linear_predictor: Array) -> Array:
        return 1 / (1 + _odds_against(linear_predictor))

    def linked(self, values: Array) -> Array:
        return np.log(values[0] + _HALF_A_TRIAL) - np.log(values[1] + _HALF_A_TRIAL)

    def draw(self, component: Parameters, mean: Array, like: Array, rng: np.random.Generator) -> Array:
        return self.response.simulate_like({"p": mean}, like, rng)

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        """log p = min(η, 0) - log(1 + exp(-|η|)), and log(1 - p) is the same for -η."""
        successes, failures, log_ways = map(block.column, range(3))
        log_odds = self.linear_predictor(parameters, block)
        found = np.abs(log_odds)
        np.log1p(np.exp(np.negative(found, out=found), out=found), out=found)
        found *= -(successes + failures)
        found += np.minimum(successes * log_odds, -failures * log_odds)
        found += log_ways
        return found

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """In terms of the odds, so that neither p nor 1 - p is a difference."""
        successes, failures = block.column(0), block.column(1)
        against = _odds_against(self.linear_predictor(parameters, block))
        p = 1 / (1 + against)
        held = responsibilities * p
        excess = held * (successes * against - failures)
        p *= against
        held *= p
        held *= successes + failures
        return self.newton_sums(block, excess, held)

    def _level(self, data: Data) -> float:
        counts = data.multiplicities
        return float(self.linked(data.values[:2] @ counts) - np.average(self.offsets(data.values), weights=counts))

    def neutral(self, data: Data) -> Parameters:
        return {"coefficients": self.flat_at(self._level(data))}

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        return {"coefficients": self.prior_around(self._level(data))}

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """With 2K - 1 trials a row, the rows of any one value of the predictors determine the components there."""
        trials = int((data.values[0] + data.values[1]).max())
        if trials >= 2 * k - 1:
            return None
        return (
            f"{counted(trials, 'trial')} a row cannot tell {k} components apart at any one value of the predictors; "
            f"that takes {2 * k - 1}. Where one subject has several rows with the same predictors, add them up."
        )


def _odds_against(log_odds: Array) -> Array:
    return np.exp(np.minimum(-log_odds, _STEEPEST))
