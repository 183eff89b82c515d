"""The loop: repeat the step until little of the objective is left to gain. It runs a batch of starts side by side."""

from dataclasses import dataclass, replace

import numpy as np

from em import limits
from em.arrays import Array
from em.data.rows import Source
from em.engine.acceleration import Accelerator
from em.engine.step import step
from em.errors import InputError
from em.model.mixture import Model

_SAFETY = 1e-3  # the estimate of the remaining gain can be this much too low before the slowest direction is learnt
_CALM_STEPS = 2  # one small estimate can be luck
_ROUNDING = 2e-15  # of |objective| + observations: what the order of a sum can change
_PLAIN_LAG = 1e4  # on overlapping groups, plain EM's steps gain this many times less than is left


@dataclass(frozen=True)
class Settings:
    """Plain EM stops when a step gains under `tol`; accelerated EM when far less than that seems left."""

    tol: float = 1e-6
    max_iter: int = 10_000
    accelerate: bool = True

    def __post_init__(self) -> None:
        limits.whole_number("max_iter", self.max_iter, 0)
        if not (isinstance(self.tol, int | float) and 0 <= self.tol < np.inf):
            raise InputError(f"tol must be a number, 0 or more, not {self.tol!r}")

    @property
    def expected_shortfall(self) -> float:
        """How far below its maximum a converged run may be."""
        return self.tol if self.accelerate else _PLAIN_LAG * self.tol


def plain_steps(n: int) -> Settings:
    """Exactly so many steps of textbook EM."""
    return Settings(tol=0, max_iter=n, accelerate=False)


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

    def permuted(self, order: Array) -> "Run":
        """With the components in another order."""
        return replace(self, path=[point[order] for point in self.path])

    def followed_by(self, other: "Run") -> "Run":
        """With a jump to where another run ended, as one more iteration."""
        path, history = [*self.path, other.point], [*self.history, other.objective]
        return Run(path, history, other.converged, other.collapsed, self.n_passes + other.n_passes)


@dataclass(frozen=True)
class Runs:
    """Where each of S runs ended, and the first of them in full."""

    points: Array
    objective: Array
    converged: Array
    collapsed: Array
    first: Run


def climb(model: Model, data: Source, start: Array, settings: Settings) -> Run:
    return climb_all(model, data, start[None], settings).first


@np.errstate(all="ignore")
def climb_all(model: Model, data: Source, starts: Array, settings: Settings) -> Runs:
    """Run EM from each of S starts.

    An accelerated proposal is taken only if the objective does not fall. A plain step is always taken, so that a
    wrong M-step shows in the history.
    """
    exact = not settings.accelerate  # textbook EM; an accelerated run corrects the step anyway
    first = step(model, data, starts, exact=exact)
    accelerator = Accelerator(model, starts, first) if settings.accelerate else None
    points, objective, after = starts.copy(), first.objective, first.after
    collapsed = ~np.isfinite(objective)
    converged = np.zeros(len(starts), bool)
    iterations = np.zeros(len(starts), int)
    calm_steps = np.zeros(len(starts), int)
    path, history, n_passes = [starts[0]], [float(objective[0])], 1
    while len(live := np.flatnonzero(~collapsed & ~converged & (iterations < settings.max_iter))):
        proposals, plain = accelerator.propose(live) if accelerator else (after[live], np.ones(len(live), bool))
        result = step(model, data, proposals, exact=exact)
        n_passes += 1

        gain = result.objective - objective[live]
        rounding = _ROUNDING * (np.abs(objective[live]) + data.n_observations)
        taken = np.isfinite(gain) & (plain | (gain >= -rounding))
        collapsed[live[plain & ~taken]] = True
        moved = live[taken]
        points[moved] = proposals[taken]
        objective[moved] = result.objective[taken]
        after[moved] = result.after[taken]
        iterations[moved] += 1

        if accelerator:
            remaining = accelerator.learn(live, taken, proposals, result)
            calm_steps[moved] = np.where(remaining <= _SAFETY * settings.tol, calm_steps[moved] + 1, 0)
            converged[moved] = calm_steps[moved] >= _CALM_STEPS
        else:
            converged[moved] = np.abs(gain[taken]) < settings.tol
        if taken[0] and live[0] == 0:
            path.append(proposals[0].copy())
            history.append(float(objective[0]))
    first_run = Run(path, history, bool(converged[0]), bool(collapsed[0]), n_passes)
    return Runs(points, objective, converged, collapsed, first_run)
