"""What the checks of an optimum need to know, beyond what the twin tells them."""

from collections.abc import Sequence
from typing import Protocol

from em import Degeneracy, Finding, Parameters


class Estimate(Protocol):
    """The values under check. The methods that take parameters ask about other values of the same model."""

    @property
    def parameters(self) -> Parameters: ...

    @property
    def log_likelihood(self) -> float: ...

    @property
    def findings(self) -> Sequence[Finding]:
        """What shows in the values themselves, before any check."""

    @property
    def degenerate(self) -> bool: ...

    @property
    def has_collapsed(self) -> bool:
        """Whether it is a spike, rather than sound or only spurious."""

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

    def rests_on_few_rows(self, better: Parameters) -> bool:
        """Whether a higher optimum owes that to so few rows that chance could have made it."""

    def optimum_above(self, level: float, start: Parameters) -> Parameters | None:
        """The optimum that a start leads to, if that is sound and its log-likelihood is above `level`."""
