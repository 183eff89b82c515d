"""A study's replicates, and the tidy table that sums them up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from comparisons.studies import summaries
from comparisons.studies.design import Cell, Design, Task
from comparisons.studies.outcome import EVENTS, METHODS, Outcome
from em import simulate_rows, template


class Line(NamedTuple):
    """A measure of a whole run, such as the rate of failures, has no quantity, truth or method."""

    n: int
    separation: float
    prior: str
    quantity: str | None
    truth: float | None
    method: str | None
    measure: str
    value: float | None
    mc_error: float | None
    replicates: int


@dataclass(frozen=True, eq=False)
class Study:
    """`outcomes` holds the finished replicates by (cell, index)."""

    design: Design
    outcomes: dict[Task, Outcome]

    @cached_property
    def identifiable(self) -> bool:
        model, rng = self.design.truth.model, np.random.default_rng(0)
        like = template(model.family, 1000, None, rng)
        rows = simulate_rows(model.family, model.unpack(self.design.truth.point), like, rng)[0]
        return not model.family.why_unidentified(model.k, model.n_parameters, model.fixed, rows)

    def true_values(self, separation: float = 1.0) -> dict[str, float]:
        """Every free parameter and, if the data cannot determine them, the features of the mixture that it can."""
        model = self.design.truth.model
        parameters = model.unpack(self.design.truth.separated(separation).point)
        values = {q.label: q.of(parameters) for q in model.quantities}
        overall = {} if self.identifiable else model.family.overall(parameters)
        return {label: float(value) for label, value in (values | overall).items()}

    @cached_property
    def table(self) -> list[Line]:
        return [line for cell in self.design.cells for line in self._lines(cell)]

    def _lines(self, cell: Cell) -> Iterator[Line]:
        found = [self.outcomes[cell, i] for i in range(self.design.replicates) if (cell, i) in self.outcomes]
        if not found:
            return
        for quantity, truth in self.true_values(cell.separation).items():
            estimates = {method: [outcome.estimate(quantity, method) for outcome in found] for method in METHODS}
            for method in METHODS:
                for name, measure in summaries.performance(estimates[method], truth).items():
                    yield Line(*cell, quantity, truth, method, name, *measure)
            yield Line(*cell, quantity, truth, None, "gap", *summaries.gap(estimates["EM"], estimates["posterior"]))
        for event in EVENTS:
            yield Line(*cell, None, None, None, event, *summaries.rate([event in o.events for o in found]))
        yield Line(*cell, None, None, None, "min_ess", *summaries.average(np.array([o.min_ess for o in found], float)))

    @cached_property
    def _lookup(self) -> dict[tuple, Line]:
        return {(line[:3], line.measure, line.quantity, line.method): line for line in self.table}

    def line(
        self, cell: tuple[int, float, str], measure: str, quantity: str | None = None, method: str | None = None
    ) -> Line:
        """One line of the table; `cell` is (n, separation, the prior's name)."""
        return self._lookup[cell, measure, quantity, method]

    @cached_property
    def cells(self) -> list[Cell]:
        """Those with a finished replicate."""
        return list(dict.fromkeys(Cell(*line[:3]) for line in self.table))

    @property
    def failures(self) -> dict[str, int]:
        return dict(sorted(Counter(o.failure for o in self.outcomes.values() if o.failure).items()))
