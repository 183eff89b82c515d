"""What the checks of an optimum need to know, beyond what the twin tells them."""

from typing import Protocol

from em import Degeneracy, Parameters


class Estimate(Protocol):
    """The values under check. The methods that take parameters ask about other values of the same model."""

    @property
    def parameters(self) -> Parameters: ...

    @property
    def degenerate(self) -> bool: ...

    @property
    def on_boundary(self) -> bool: ...

    @property
    def has_alike_components(self) -> bool: ...

    @property
    def can_tie_covariances(self) -> bool:
        """Whether each component has a covariance of its own, so that a tighter structure is worth advising."""

    def gain_of_a_step(self) -> float:
        """The log-likelihood that one more step would add."""

    def continued(self) -> Parameters | None:
        """Where many more steps would lead; None if they end in a spike."""

    def is_sound(self, optimum: Parameters) -> bool:
        """Whether an optimum is neither a spike nor spurious."""

    def degeneracy_ahead(self, parameters: Parameters) -> Degeneracy | None:
        """Why values from anywhere are degenerate, or about to be."""

    def n_small_components(self, parameters: Parameters) -> int:
        """How many have so few rows that chance could have made them."""

    def optimum_above(self, level: float, start: Parameters) -> Parameters | None:
        """The optimum that a start leads to, if that is sound and its log-likelihood is above `level`."""
