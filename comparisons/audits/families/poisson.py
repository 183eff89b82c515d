"""How programs for Poisson mixtures go wrong."""

from collections.abc import Iterator, Sequence

from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.slips import Slip, in_terms
from comparisons.audits.trials import Trial


class PoissonPitfalls(Pitfalls):
    def slips(self, trials: Sequence[Trial]) -> Iterator[Slip]:
        yield in_terms("leaves out the factor exp(-rate)", lambda step: step.log_terms() + step.old["rate"][:, None])
