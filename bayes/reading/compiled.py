"""A user's model, compiled once into one function that serves every ascent, M-step and chain."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors, graph_replace

from bayes.arrays import Array, Tensor
from bayes.compiled import log_sum_exp
from bayes.errors import ModelError
from bayes.internals import machine_code, new_model, rows_solved_together, structure
from bayes.reading.model import UserModel
from bayes.reading.row_inputs import RowInput, with_row_inputs
from bayes.reading.rows import Rows

_KEPT = 8  # compiled models, each of which may hold its data


class Results(NamedTuple):
    value: Array
    gradient: Array
    log_prior: Array
    gradient_of_prior: Array
    log_terms: Array
    """log(weight × density), (K, rows). Without a mixture, the terms of the log-likelihood as one component."""
    log_density: Array
    other_terms: Array
    """Of the log-likelihood, beside the mixture."""


@dataclass(frozen=True)
class Compiled:
    """`call(coordinates, held, mixed, jacobian, *data)` returns the fields of `Results`.

    With `mixed` 1 the value is the log-likelihood, and `held` must be 0. With `mixed` 0 it is Q, the expected
    log-likelihood of the complete data, and `held` has the responsibilities times the counts, (K, rows). With
    `jacobian` 1 the prior is that of the coordinates.
    """

    call: Callable[..., Any]
    counts: Array
    row_inputs: tuple[RowInput, ...]
    """None at all, if the rows could not be taken out of the graph."""

    @property
    def data(self) -> tuple[Array, ...]:
        return self.counts, *(own.data for own in self.row_inputs)

    def on_rows(self, rows: Array, counts: Array) -> Self:
        return replace(self, counts=counts, row_inputs=tuple(own.on_rows(rows) for own in self.row_inputs))


@dataclass(frozen=True)
class _Graph:
    """Equal for two models with the same operations and constants."""

    key: Hashable
    inputs: list[Tensor] = field(compare=False)
    outputs: list[Tensor] = field(compare=False)


def compiled(model: UserModel, rows: Rows) -> Compiled:
    with new_model(check_bounds=True):
        vector, outputs = _of_vector(model)
        outputs, row_inputs = with_row_inputs(vector, outputs, model.coordinates(model.initial), len(rows.counts))
        inputs = [vector, *(own.variable for own in row_inputs)]
        key = structure(inputs, pt.stack([own.sum() for own in outputs]))
        return Compiled(_compiled(_Graph(key, inputs, outputs)), rows.counts, row_inputs)


def _of_vector(model: UserModel) -> tuple[Tensor, list[Tensor]]:
    """The log-terms, the log-densities, the other terms, the log prior and the Jacobian, with the data as it is now."""
    graphs = model.graphs
    vector = pt.tensor("vector", shape=(len(model.owners),))
    places = model.split(np.arange(len(model.owners))).values()
    pieces = [vector[own.flat[0] : own.flat[-1] + 1].reshape(own.shape) for own in places]
    values, log_jacobian = graphs.from_coordinates(pieces)
    if model.why_no_mixture:
        log_terms = log_density = graphs.terms()[None]
        other_terms = pt.zeros(0)
    else:
        log_density = model.mixture.log_density
        log_terms = model.mixture.log_weights + log_density
        other_terms = graphs.terms(without=model.mixture.names)
    log_prior: Tensor = sum(own.sum() for own in graphs.log_priors().values())
    of_values = dict(zip(graphs.values.values(), values, strict=True))
    of_model = [log_terms, log_density, other_terms, log_prior]
    outputs: Tensor = [*graph_replace(of_model, of_values, strict=False), log_jacobian]
    shared = [own for own in ancestors(outputs) if isinstance(own, SharedVariable) and hasattr(own.type, "dtype")]
    outputs = graph_replace(outputs, [(own, pt.constant(own.get_value())) for own in shared], strict=False)
    return vector, outputs


@lru_cache(_KEPT)
def _compiled(graph: _Graph) -> Callable[..., Any]:
    vector, *data = graph.inputs
    log_terms, log_density, other_terms, log_prior, log_jacobian = rows_solved_together(graph.outputs)
    held, mixed, jacobian, counts = pt.matrix("held"), pt.scalar("mixed"), pt.scalar("jacobian"), pt.vector("counts")
    by_row, slopes = log_sum_exp(log_terms, counts, 1)
    value = pt.switch(mixed, (counts * by_row).sum(), pt.switch(held > 0, held * log_terms, 0).sum())
    value = pt.switch(pt.isnan(log_terms).any(), -np.inf, value + other_terms.sum())
    log_prior += jacobian * log_jacobian
    known = {log_terms: (mixed * slopes + held).astype(log_terms.dtype)}
    try:
        gradient = pytensor.grad(other_terms.sum(), vector, known_grads=known, disconnected_inputs="ignore")
        of_prior = pytensor.grad(log_prior, vector, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        reason, *_ = str(error).splitlines() or [repr(error)]
        raise ModelError(f"the checks climb the model's gradient, and it has none: {reason}") from None
    outputs = [value, gradient, log_prior, of_prior, log_terms, log_density, other_terms]
    return machine_code([vector, held, mixed, jacobian, counts, *data], outputs)
