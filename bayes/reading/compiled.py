"""A user's model, compiled once into one function that serves every ascent, M-step and chain."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors, graph_replace

from bayes.arrays import Array, Tensor
from bayes.compiled import log_sum_exp
from bayes.errors import ModelError
from bayes.internals import machine_code, new_model, structure
from bayes.reading.model import UserModel
from bayes.reading.rows import Rows

_KEPT = 8  # compiled models, each of which holds its data


class Results(NamedTuple):
    """A call takes the coordinates, responsibilities (K, rows) times counts, and two switches.

    The first switch is 1 for the log-likelihood, when the responsibilities must be 0; and 0 for Q, the expected
    log-likelihood of the complete data. The second adds the Jacobian to the prior.
    """

    value: Array
    gradient: Array
    log_prior: Array
    gradient_of_prior: Array
    log_terms: Array
    """log(weight × density), (K, rows). Without a mixture, the terms of the log-likelihood as one component."""
    other_terms: Array
    """Of the log-likelihood, beside the mixture."""


@dataclass(frozen=True)
class _Graph:
    """Equal for two models with the same operations and data."""

    key: Hashable
    vector: Tensor = field(compare=False)
    outputs: list[Tensor] = field(compare=False)
    counts: Array = field(compare=False)


def compiled(model: UserModel, rows: Rows) -> Callable[..., Any]:
    """Its results are the fields of `Results`, in order."""
    with new_model(check_bounds=True):
        return _compiled(_graph(model, rows))


def _graph(model: UserModel, rows: Rows) -> _Graph:
    graphs = model.graphs
    vector = pt.tensor("vector", shape=(len(model.owners),))
    places = model.split(np.arange(len(model.owners))).values()
    pieces = [vector[own.flat[0] : own.flat[-1] + 1].reshape(own.shape) for own in places]
    values, log_jacobian = graphs.from_coordinates(pieces)
    if model.why_no_mixture:
        log_terms, other_terms = graphs.terms()[None], pt.zeros(0)
    else:
        log_terms = model.mixture.log_weights + model.mixture.log_density
        other_terms = graphs.terms(without=model.mixture.names)
    log_prior: Tensor = sum(own.sum() for own in graphs.log_priors().values())
    of_values = dict(zip(graphs.values.values(), values, strict=True))
    outputs: Tensor = [*graph_replace([log_terms, other_terms, log_prior], of_values, strict=False), log_jacobian]
    shared = [own for own in ancestors(outputs) if isinstance(own, SharedVariable) and hasattr(own.type, "dtype")]
    outputs = graph_replace(outputs, [(own, pt.constant(own.get_value())) for own in shared], strict=False)
    key = structure([vector], pt.stack([own.sum() for own in outputs])), rows.counts.tobytes()
    return _Graph(key, vector, outputs, rows.counts)


@lru_cache(_KEPT)
def _compiled(graph: _Graph) -> Callable[..., Any]:
    log_terms, other_terms, log_prior, log_jacobian = graph.outputs
    held, mixed, jacobian = pt.matrix("held"), pt.scalar("mixed"), pt.scalar("jacobian")
    counts = pt.constant(graph.counts)
    by_row, slopes = log_sum_exp(log_terms, counts, 1)
    value = pt.switch(mixed, (counts * by_row).sum(), pt.switch(held > 0, held * log_terms, 0).sum())
    value = pt.switch(pt.isnan(log_terms).any(), -np.inf, value + other_terms.sum())
    log_prior += jacobian * log_jacobian
    known = {log_terms: (mixed * slopes + held).astype(log_terms.dtype)}
    try:
        gradient = pytensor.grad(other_terms.sum(), graph.vector, known_grads=known, disconnected_inputs="ignore")
        of_prior = pytensor.grad(log_prior, graph.vector, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        reason, *_ = str(error).splitlines() or [repr(error)]
        raise ModelError(f"the checks climb the model's gradient, and it has none: {reason}") from None
    outputs = [value, gradient, log_prior, of_prior, log_terms, other_terms]
    return machine_code([graph.vector, held, mixed, jacobian], outputs)
