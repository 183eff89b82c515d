"""A study's replicates, and the tidy table that sums them up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from comparisons.studies import summaries
from comparisons.studies.design import Cell, Design, Task
from comparisons.studies.outcome import Event, Method, Outcome
from comparisons.studies.summaries import Measure
from em import Cause, doubt_of_identification

_TYPICAL_ROWS = 1000  # enough to show every level and number of trials that the truth can give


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

    @property
    def cell(self) -> Cell:
        return Cell(self.n, self.separation, self.prior)


@dataclass(frozen=True, eq=False)
class Study:
    """`outcomes` holds the finished replicates by (cell, index)."""

    design: Design
    outcomes: dict[Task, Outcome]

    @cached_property
    def identifiable(self) -> bool:
        model = self.design.truth.model
        rows = self.design.truth.rows(_TYPICAL_ROWS, np.random.default_rng(0))
        doubt = doubt_of_identification(model, rows)
        return doubt is None or doubt.cause != Cause.NOT_IDENTIFIABLE

    def true_values(self, separation: float = 1.0) -> dict[str, float]:
        """Every free parameter and, if the data cannot determine them, the features of the mixture that it can."""
        model = self.design.truth.model
        parameters = model.unpack(self.design.truth.separated(separation).point)
        values = {quantity.label: quantity.of(parameters) for quantity in model.quantities}
        if not self.identifiable:
            values |= model.family.overall(parameters)
        return {label: float(value) for label, value in values.items()}

    @cached_property
    def table(self) -> list[Line]:
        return [line for cell in self.design.cells for line in self._lines(cell)]

    def _lines(self, cell: Cell) -> Iterator[Line]:
        tasks = (Task(cell, index) for index in range(self.design.replicates))
        finished = [self.outcomes[task] for task in tasks if task in self.outcomes]
        if not finished:
            return
        for quantity, truth in self.true_values(cell.separation).items():
            yield from _of_quantity(cell, finished, quantity, truth)
        for event in Event:
            yield _line(cell, event, summaries.rate([event in outcome.events for outcome in finished]))
        yield _line(cell, "min_ess", summaries.average(np.array([outcome.min_ess for outcome in finished], float)))

    @cached_property
    def _lookup(self) -> dict[tuple, Line]:
        return {(line.cell, line.measure, line.quantity, line.method): line for line in self.table}

    def line(
        self, cell: tuple[int, float, str], measure: str, quantity: str | None = None, method: str | None = None
    ) -> Line:
        """One line of the table; `cell` is (n, separation, the prior's name)."""
        return self._lookup[cell, measure, quantity, method]

    @cached_property
    def cells(self) -> list[Cell]:
        """Those with a finished replicate."""
        return list(dict.fromkeys(line.cell for line in self.table))

    @property
    def events(self) -> list[Event]:
        """Those whose rates are worth showing."""
        confined = any(Event.CONFINED in outcome.events for outcome in self.outcomes.values())
        return [event for event in Event if confined or event != Event.CONFINED]

    @property
    def failures(self) -> dict[str, int]:
        """How many replicates failed with each message."""
        messages = [outcome.failure for outcome in self.outcomes.values() if outcome.failure]
        return dict(Counter(sorted(messages)))


def _of_quantity(cell: Cell, finished: list[Outcome], quantity: str, truth: float) -> Iterator[Line]:
    estimates = {method: [outcome.estimate(quantity, method) for outcome in finished] for method in Method}
    for method in Method:
        for name, measure in summaries.performance(estimates[method], truth).items():
            yield _line(cell, name, measure, quantity, truth, method)
    yield _line(cell, "gap", summaries.gap(estimates[Method.EM], estimates[Method.POSTERIOR]), quantity, truth)


def _line(
    cell: Cell,
    name: str,
    measure: Measure,
    quantity: str | None = None,
    truth: float | None = None,
    method: Method | None = None,
) -> Line:
    return Line(
        n=cell.n,
        separation=cell.separation,
        prior=cell.prior,
        quantity=quantity,
        truth=truth,
        method=method,
        measure=name,
        value=measure.value,
        mc_error=measure.mc_error,
        replicates=measure.replicates,
    )
