"""What an audit can know of one family."""

from collections.abc import Iterator, Sequence

from comparisons.audits.fault import Bias, Fault
from comparisons.audits.slips import Slip
from comparisons.audits.trials import Trial
from em import Parameters


class Pitfalls:
    """The ways in which programs for one family go wrong. By default none is known, and mistakes go unnamed."""

    def slips(self, trials: Sequence[Trial]) -> Iterator[Slip]:
        """Its own slips, beside the common ones. One that has a size may read it from the trials."""
        return iter(())

    def fault_behind(self, bias: Bias) -> Fault | None:
        """The wrong formula that leaves a finished fit with this bias."""
        return None

    def cancelled_in_density(self, parameters: Parameters) -> float:
        """The size of the terms that cancel in a typical row's log-density, whose last digits float32 loses."""
        return 0.0

    def cancelled_in_updates(self, parameters: Parameters) -> Parameters:
        """The same for each entry of the parameters whose updates are differences of such terms."""
        return {}
