"""Which moves a chain makes between two draws, and how many.

Work is counted in *nominal seconds* of one core: a formula and no clock, so that a run repeats.
"""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Self

from bayes.gibbs.sweeps import Gibbs
from bayes.twin import Twin

DEAR_EVALUATION = 100e-6
"""A cheaper one is over before another thread can take the GIL."""
_UNIT = 5e-9  # of `Twin.cost`
_CALL, _AROUND_A_STEP, _AROUND_A_MOVE = 15e-6, 30e-6, 150e-6  # Python's part of an evaluation, a leapfrog and a move
_USUAL_STEPS = 15  # of a trajectory, until some have been seen


class Kernel(StrEnum):
    GIBBS = auto()
    NUTS = auto()
    INDEPENDENT = auto()
    SWAPS = auto()


@dataclass(frozen=True)
class Costs:
    evaluation: float
    sweep: float
    """Infinite without a Gibbs sampler."""
    steps: float = _USUAL_STEPS
    sweeps_to_relax: float = 0.0
    """Along the slowest direction of the heaviest mode."""

    @classmethod
    def of(cls, twin: Twin, gibbs: Gibbs | None) -> Self:
        return cls(_CALL + _UNIT * twin.cost, _UNIT * gibbs.cost if gibbs else float("inf"))

    @property
    def jump(self) -> float:
        return self.evaluation + _AROUND_A_MOVE

    @property
    def trajectory(self) -> float:
        return self.jump + _AROUND_A_MOVE + self.steps * (self.evaluation + _AROUND_A_STEP)


@dataclass(frozen=True)
class Schedule:
    """The mean number of each move in a draw. The sweeps are a whole number."""

    sweeps: int = 0
    trajectories: float = 0.0
    jumps: float = 0.0
    swaps: float = 0.0

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        rates = self.sweeps, self.trajectories, self.jumps, self.swaps
        return tuple(kernel for kernel, rate in zip(Kernel, rates, strict=True) if rate)

    def work(self, costs: Costs) -> float:
        """Of one draw."""
        return self.without_the_gil(costs) + self.with_the_gil(costs)

    def without_the_gil(self, costs: Costs) -> float:
        evaluations = bool(self.sweeps) + self.jumps + self.swaps + self.trajectories * costs.steps
        return (self.sweeps * costs.sweep if self.sweeps else 0.0) + evaluations * (costs.evaluation - _CALL)

    def with_the_gil(self, costs: Costs) -> float:
        in_python = replace(costs, evaluation=_CALL)
        return (self.jumps + self.swaps) * in_python.jump + self.trajectories * in_python.trajectory

    def times(self, factor: float) -> "Schedule":
        sweeps = max(round(factor * self.sweeps), 1) if self.sweeps else 0
        return Schedule(sweeps, factor * self.trajectories, factor * self.jumps, factor * self.swaps)
