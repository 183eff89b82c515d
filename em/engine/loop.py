"""The loop: repeat the step until little is left to gain. It runs a batch of starts side by side."""

from dataclasses import dataclass

import numpy as np

from em.arrays import Array
from em.data.rows import Source
from em.engine.acceleration import Accelerator
from em.engine.step import step
from em.model.mixture import Model

_SAFETY = 1e-3  # the estimate of the remaining gain can be this much too low before the slowest direction is learnt


@dataclass(frozen=True)
class Settings:
    """Plain EM stops when a step gains under `tol`; accelerated EM when far less than that seems left."""

    tol: float = 1e-6
    max_iter: int = 10_000
    accelerate: bool = True

    @property
    def expected_shortfall(self) -> float:
        """How far below its maximum a converged run may be. Plain EM's steps can be 10,000 times less than that."""
        return self.tol if self.accelerate else 1e4 * self.tol


@dataclass(frozen=True)
class Run:
    """One run of EM. If it collapsed, it ends at its last point with a finite likelihood."""

    path: list[Array]
    """Its points, the start first."""
    history: list[float]
    """The objective at each."""
    converged: bool
    collapsed: bool
    n_passes: int
    """Over the data, refused proposals included."""

    @property
    def point(self) -> Array:
        return self.path[-1]

    @property
    def objective(self) -> float:
        """The log-likelihood where it ended, plus the log prior if the model has one."""
        return self.history[-1]


@dataclass(frozen=True)
class Climb:
    """Where each of S runs ended. A collapsed run is left at its last point with a finite likelihood."""

    points: Array
    log_likelihood: Array
    converged: Array
    collapsed: Array
    path: list[Array]
    """The first run's points, its start first."""
    history: list[float]
    """The first run's log-likelihoods."""
    n_passes: int

    @property
    def first(self) -> Run:
        return Run(self.path, self.history, bool(self.converged[0]), bool(self.collapsed[0]), self.n_passes)


@np.errstate(all="ignore")
def climb(model: Model, data: Source, starts: Array, settings: Settings) -> Climb:
    """Run EM from each of S starts.

    An accelerated proposal is taken only if the likelihood does not fall. A plain step is always taken, so that a
    wrong M-step shows in the history.
    """
    first = step(model, data, starts)
    points, level, after = starts.copy(), first.log_likelihood, first.after
    collapsed, converged = ~np.isfinite(level), np.zeros(len(starts), bool)
    iterations, calm = np.zeros(len(starts), int), np.zeros(len(starts), int)
    accelerator = Accelerator(model, starts, first) if settings.accelerate else None
    path, history, n_passes = [starts[0]], [float(level[0])], 1
    while len(live := np.flatnonzero(~collapsed & ~converged & (iterations < settings.max_iter))):
        trial, plain = accelerator.propose(live) if accelerator else (after[live], np.ones(len(live), bool))
        result = step(model, data, trial)
        n_passes += 1
        gain = result.log_likelihood - level[live]
        rounding = 2e-15 * (np.abs(level[live]) + data.n_observations)
        taken = np.isfinite(gain) & (plain | (gain >= -rounding))
        collapsed[live[plain & ~taken]] = True
        moved = live[taken]
        points[moved], level[moved], after[moved] = trial[taken], result.log_likelihood[taken], result.after[taken]
        iterations[moved] += 1
        if accelerator:
            remaining = accelerator.learn(live, taken, trial, result)
            calm[moved] = np.where(remaining <= _SAFETY * settings.tol, calm[moved] + 1, 0)
            converged[moved] = calm[moved] >= 2
        else:
            converged[moved] = np.abs(gain[taken]) < settings.tol
        if taken[0] and live[0] == 0:
            path.append(trial[0].copy())
            history.append(float(level[0]))
    return Climb(points, level, converged, collapsed, path, history, n_passes)
