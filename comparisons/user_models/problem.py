"""A user's model, made ready for the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

import bayes
from comparisons.audits.trial_points import MOST_RETREATS, SHARES_OF_A_START, is_extreme
from comparisons.progress import Progress
from comparisons.user_models.degeneracy import DegeneracyRule
from comparisons.user_models.labelling import Labelling
from comparisons.user_models.spikes import SpikeRule
from comparisons.verdict.tolerances import rounding_noise
from em import Array, InputError, Parameters
from em.phrases import option

_JITTER = 0.3  # in units, so that no two entries of a point are equal
_MOST_JITTERED = 9  # entries; with more, each gets less, which keeps their joint effect on a row the same
_PROVING_POINTS = 4  # a wrong guess at a symmetry shows at almost any one


def read_model(model: Any, likelihood: str | Sequence[str] | None) -> bayes.UserModel:
    """Without an order among the components, which EM does not keep. It is not guessed what a potential is part of."""
    named = [likelihood] if isinstance(likelihood, str) else list(likelihood or ())
    if likelihood is None and (potentials := bayes.potentials_in_doubt(model)):
        raise InputError(
            f"is the potential {potentials[0]!r} part of the likelihood, or of the prior? Name those that hold data, "
            f"as in {option('likelihood', potentials)}; if none does, give {option('likelihood', [])}"
        )
    read = bayes.UserModel(model, named, ordered=False)
    return _as_written(read) if read.why_no_mixture else read


def _as_written(model: bayes.UserModel) -> bayes.UserModel:
    return bayes.UserModel(model.pymc_model, model.graphs.data_potentials) if model.has_order else model


@dataclass(frozen=True)
class ModelProblem:
    """`twin` has the coordinates in which the likelihood is climbed, and `as_written` those of the posterior."""

    twin: bayes.UserTwin
    as_written: bayes.UserModel
    rng: np.random.Generator

    @classmethod
    def of(cls, model: bayes.UserModel, rng: np.random.Generator, progress: Progress) -> Self:
        """An order is left out only if it names the components. Where they differ in kind, it restricts the model."""
        progress("Compiling the model (the first time, for up to a minute)", None)
        problem = cls(bayes.UserTwin(model), _as_written(model), rng)
        if model.has_order and not problem.labelling.all_exchangeable:
            return cls(bayes.UserTwin(problem.as_written), problem.as_written, rng)
        return problem

    @property
    def model(self) -> bayes.UserModel:
        return self.twin.model

    @property
    def has_mixture(self) -> bool:
        return not self.model.why_no_mixture

    @property
    def n_observations(self) -> float:
        return self.twin.rows.n_observations

    @cached_property
    def labelling(self) -> Labelling:
        return Labelling.of(self.twin, self.as_written, self.trial_points(_PROVING_POINTS))

    @cached_property
    def degeneracy(self) -> DegeneracyRule | SpikeRule:
        if self.twin.k == 1:
            return SpikeRule(self.twin)
        return DegeneracyRule(self.twin, *self.trial_points(1))

    @cached_property
    def constant(self) -> float:
        """What is most often dropped from a log-likelihood: the log-factorials of counts, or else a normal's 2π."""
        counts = self.model.graphs.counts
        totals = []
        for name, observed in self.model.observed.items():
            terms = -gammaln(np.abs(observed) + 1.0) if self.twin.rows.discrete else -np.log(2 * np.pi) / 2
            by_row = np.broadcast_to(terms, observed.shape).reshape(self.model.n_rows[name], -1).sum(1)
            totals.append((by_row * counts.get(name, 1.0)).sum())
        return float(sum(totals))

    def noise(self, log_likelihood: float) -> float:
        """How far two exact computations of this log-likelihood can differ."""
        return rounding_noise(log_likelihood, self.n_observations, abs(self.constant))

    def maximum_from(self, start: Parameters) -> bayes.Quadratic:
        ascent = bayes.Ascent.of(self.twin, "likelihood")
        return ascent.polished(ascent.converge(self.twin.coordinates(start)))

    def exact_step(self, vector: Array) -> bayes.Quadratic:
        """Without a mixture nothing is hidden, and the step goes to the nearest maximum."""
        return self.twin.m_step(self.twin.responsibilities(vector), vector)

    def level(self, vector: Array) -> float:
        return self.twin.target("likelihood")(vector)[0]

    def gain_of_a_step(self, vector: Array) -> float:
        return self.level(self.exact_step(vector).vector) - self.level(vector)

    @np.errstate(all="ignore")
    def trial_points(self, n: int) -> list[Parameters]:
        """Broad, unequal components, at which a right step or density that takes no logarithms does not fail."""
        twin, rng = self.twin, self.rng
        jitter = _JITTER * min(1, np.sqrt(_MOST_JITTERED / twin.size))
        log_terms = twin.log_terms()
        always_extreme = is_extreme(log_terms(np.zeros(twin.size)))
        points = []
        for start in bayes.random_starts(twin, n, rng):
            vector = rng.uniform(*SHARES_OF_A_START) * start + jitter * rng.standard_normal(twin.size)
            for _ in range(MOST_RETREATS):
                if np.isfinite(self.level(vector)) and (always_extreme or not is_extreme(log_terms(vector))):
                    break
                vector /= 2
            points.append(twin.parameters(vector if np.isfinite(self.level(vector)) else 0 * vector))
        return points
