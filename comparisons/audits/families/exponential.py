"""How programs for exponential mixtures go wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from comparisons.audits.families.pitfalls import Pitfalls
from comparisons.audits.slips import Slip, in_terms, in_update
from comparisons.audits.trials import Trial


class ExponentialPitfalls(Pitfalls):
    def slips(self, trials: Sequence[Trial]) -> Iterator[Slip]:
        yield in_terms("leaves out the factor rate", lambda step: step.log_terms() - np.log(step.old["rate"])[:, None])
        yield in_terms("uses the rate as a mean", lambda step: step.log_terms({"rate": 1 / step.old["rate"]}))
        yield in_update("a mean is returned as a rate", "rate", lambda step: 1 / step.new["rate"])
