"""A wrong formula, as it shows in a finished fit."""

from dataclasses import dataclass

from em import Array, Finding, Parameter, Problem


@dataclass(frozen=True)
class Bias:
    """A fit that lies `gain` below the maximum, and that an EM step moves mostly in one parameter."""

    problem: Problem
    point: Array
    gain: float
    after: Array
    """The point after that step."""
    parameter: Parameter
    elsewhere: float
    """The share of the step's gain that comes from the other parameters."""
    known_ridge: Array | None
    """What the program is known to add to each column's variances."""


@dataclass(frozen=True)
class Fault:
    """`partly` says that the loop also stopped before it had converged."""

    finding: Finding
    partly: bool = False
