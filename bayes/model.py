"""The mixture as an ordinary PyMC model, in the data's own units, and that model's likelihood."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy.special import logsumexp

from bayes.arrays import Array, Axes, Named, Tensor
from bayes.families import statement
from bayes.families.bound import BoundFamily, Observed
from bayes.families.general import General
from bayes.families.product import BoundProduct, Part
from bayes.internals import Symbols, interpreted, new_model
from bayes.mixing import CLASS_COEFFICIENTS, LogitMixing, Mixing
from bayes.priors import Prior
from bayes.terms import linear_predictor
from bayes.trace import stored_name

_BLOCK_CELLS = 2**16  # NumPy's temporaries then stay in the processor's cache

type _Function = Callable[[Named], list[Array]]

_functions: dict[Hashable, _Function] = {}


def pymc_model(family: BoundFamily, mixing: Mixing, terms: Array, axes: Axes, columns: Sequence[str]) -> pm.Model:
    """Each parameter is a variable under its reported name. Of one that is partly fixed, `name_free` is the rest.

    `terms` are those that the weights depend on, (rows, any).
    """
    with new_model() as model:
        model.add_coord("component", np.arange(1, family.k + 1))
        if isinstance(mixing, LogitMixing):
            dims = _dims(mixing.name, (1 + mixing.n_fields,), axes.get(mixing.name))
            weights = _row_weights(_parameter(mixing.name, mixing.prior, mixing.held[mixing.name], dims), terms.copy())
            pm.Deterministic("weights", (family.counts / family.counts.sum()) @ weights, dims="component")
        else:
            weights = _weights(mixing.prior, mixing.held["weights"])
        if isinstance(family, BoundProduct):
            _observe_product(family, weights, axes)
        else:
            _observe(family, weights, _parameters(family, axes), columns)
    return model


def _row_weights(coefficients: Tensor, terms: Tensor) -> Tensor:
    """(rows, K)."""
    return pt.special.softmax(linear_predictor(coefficients, terms[:, None]), axis=-1)


def _parameters(family: BoundFamily, axes: Axes, suffix: str = "") -> dict[str, Tensor]:
    parameters = {}
    for own, shape in family.shapes.items():
        dims = _dims(own + suffix, shape, axes.get(own + suffix))
        parameters[own] = _parameter(_variable_name(own + suffix), family.prior_of(own), family.held[own], dims)
    return parameters


def _observe(family: BoundFamily, weights: Tensor, parameters: dict[str, Tensor], columns: Sequence[str]) -> None:
    """Each row is observed once, and the potential `repeats` adds the rest of its count or its case weight."""
    repeats, counted = [], {}
    for observed in family.observed(family.values):
        component = _component(family, parameters, _constants(observed.known))
        dims, own_weights = _observed_dims(observed, columns), weights[observed.rows] if weights.ndim > 1 else weights
        mixture = pm.Mixture(observed.name, own_weights, component, observed=_as_data(observed.x), dims=dims)
        counts = counted[observed.name] = family.counts[observed.rows]
        if len(repeated := np.flatnonzero(counts != 1)):
            repeats.append(pm.logp(mixture, observed.x.copy())[repeated] @ (counts[repeated] - 1))
    if repeats:
        pm.Potential("repeats", pt.sum(repeats)).tag.counts = counted


def _observe_product(family: BoundProduct, weights: Tensor, axes: Axes) -> None:
    """No one distribution has a row of several kinds, so each row's log-likelihood is in the potential `observed`."""
    log_terms = pt.zeros((len(family.counts), family.k)) + pt.log(weights)
    for part in family.parts:
        bound, suffix = part.bound, part.factor.suffix
        with pm.Model(_variable_name(suffix[1:])) if suffix and bound.has_covariances else nullcontext():
            parameters = _parameters(bound, axes, suffix)
        for rows, observed in _observed_of(part):
            x = pt.as_tensor(observed.x.copy())
            log_terms = log_terms[rows].inc(_log_densities(bound, parameters, x, _constants(observed.known)))
    pm.modelcontext(None).add_coord("row", np.arange(len(family.counts)))
    pm.Potential("observed", family.counts.copy() * pt.logsumexp(log_terms, axis=1), dims="row")


def _observed_of(part: Part) -> list[tuple[Array, Observed]]:
    """With their places among the product's rows."""
    found = part.bound.observed(part.bound.values) if part.seen.any() else []
    return [(np.flatnonzero(part.seen)[observed.rows], observed) for observed in found]


def _log_densities(family: BoundFamily, parameters: dict[str, Tensor], x: Tensor, known: dict[str, Tensor]) -> Tensor:
    """(rows, K)."""
    if isinstance(family, General):
        return statement.log_density(family.family, parameters, x).T
    return pm.logp(_component(family, parameters, known), x[:, None])


def _constants(known: Named) -> dict[str, Tensor]:
    return {name: pt.as_tensor(value.copy()) for name, value in known.items()}


def _as_data(x: Array) -> Array:
    """A copy in floats, which PyMC turns into the variable's own type. Integers it would first cut to 32 bits."""
    return x.astype(float)


def _variable_name(name: str) -> str:
    """As in a trace. PyMC also refuses a colon at the end, as of a questionnaire's heading; U+A789 looks the same."""
    return re.sub(":$", "꞉", stored_name(name))


def _component(family: BoundFamily, parameters: dict[str, Tensor], known: dict[str, Tensor]) -> Tensor:
    """Its last batch axis is the components', as `pm.Mixture` asks."""
    return family.family.component(**parameters, **{name: value[:, None] for name, value in known.items()})


def _dims(name: str, shape: tuple[int, ...], axes: Mapping[str, Sequence[str]] | None) -> tuple[str, ...]:
    """Add a parameter's axes after the component to the model. Without labels, they are numbered."""
    labelled: Mapping[str, Sequence[object]] = axes or {f"{name}_{i}": range(length) for i, length in enumerate(shape)}
    for axis, labels in labelled.items():
        pm.modelcontext(None).add_coord(stored_name(axis), list(labels))
    return tuple(map(stored_name, labelled))


def _observed_dims(observed: Observed, columns: Sequence[str]) -> tuple[str, ...]:
    """Add an observed variable's axes to the model. Where rows lack some columns, their cells are numbered."""
    model = pm.modelcontext(None)
    rows = observed.name.replace("observed", "row")
    model.add_coord(rows, observed.rows)
    if observed.x.ndim == 1:
        return (rows,)
    if observed.x.shape[1] == len(columns):
        model.add_coord("column", list(columns))
        return rows, "column"
    cells = observed.name.replace("observed", "cell")
    model.add_coord(cells, np.arange(observed.x.shape[1]))
    return rows, cells


def _free_components(name: str, free: Array) -> str:
    axis = f"{name}_free_component"
    pm.modelcontext(None).add_coord(axis, free + 1)
    return axis


def _parameter(name: str, prior: Prior, held: Array, axes: tuple[str, ...]) -> Tensor:
    dims = ("component", *axes)
    free = np.flatnonzero(np.isnan(held).reshape(len(held), -1).any(1))
    if len(free) == len(held):
        return pt.specify_shape(prior.variable(name, dims=dims), held.shape)
    value = pt.as_tensor(np.nan_to_num(held))
    if len(free):
        value = value[free].set(prior.of(free).variable(f"{name}_free", dims=(_free_components(name, free), *axes)))
    return pm.Deterministic(name, value, dims=dims)


def _weights(prior: Prior, held: Array) -> Tensor:
    """The free weights divide what the fixed ones leave."""
    free = np.flatnonzero(np.isnan(held))
    if len(free) in (0, len(held)):
        return _parameter("weights", prior, held, ())
    proportions = prior.of(free).variable("weights_free", dims=(_free_components("weights", free),))
    weights = pt.as_tensor(np.nan_to_num(held))[free].set((1 - np.nansum(held)) * proportions)
    return pm.Deterministic("weights", weights, dims="component")


def log_likelihood(family: BoundFamily, terms: Array, parameters: Named) -> float:
    """What the observed variables and the potential of `pymc_model` add up to, at any parameters."""
    weights = parameters["weights"]
    if terms.shape[1]:
        (weights,) = _weights_by_row()({"coefficients": parameters[CLASS_COEFFICIENTS], "terms": terms})
    try:
        if isinstance(family, BoundProduct):
            return _of_product(family, weights, parameters)
        total = 0.0
        for observed in family.observed(family.values):
            function, own = _likelihood(family, observed, weights.ndim), {"observed": _as_data(observed.x)}
            if weights.ndim > 1:
                own["weights"] = weights[observed.rows]
            total += float(
                _in_blocks(function, family, parameters, own | observed.known) @ family.counts[observed.rows]
            )
    except np.linalg.LinAlgError:
        return -np.inf
    return total


@np.errstate(divide="ignore")
def _of_product(family: BoundProduct, weights: Array, parameters: Named) -> float:
    log_terms = np.zeros((len(family.counts), family.k)) + np.log(weights)
    for part in family.parts:
        for rows, observed in _observed_of(part):
            function, by_row = _densities(part.bound, observed), {"observed": observed.x} | observed.known
            log_terms[rows] += _in_blocks(function, part.bound, part.inner(parameters), by_row)
    return float(logsumexp(log_terms, axis=1) @ family.counts)


def _in_blocks(function: _Function, family: BoundFamily, parameters: Named, by_row: Named) -> Array:
    size = max(_BLOCK_CELLS // (family.k * family.values.shape[1]), 1)
    blocks = (slice(start, start + size) for start in range(0, len(by_row["observed"]), size))
    return np.concatenate([function(parameters | {name: own[b] for name, own in by_row.items()})[0] for b in blocks])


@cache
def _weights_by_row() -> _Function:
    with new_model():
        symbol = Symbols()
        return interpreted(symbol, [_row_weights(symbol("coefficients", 2), symbol("terms", 2))])


def _symbols(family: BoundFamily, observed: Observed) -> tuple[Symbols, dict[str, Tensor], dict[str, Tensor]]:
    """All the inputs so far; and of them, the parameters and what else is known of the rows."""
    symbol = Symbols({name: pt.tensor(name, shape=(None, *shape)) for name, shape in family.shapes.items()})
    parameters = dict(symbol)
    return symbol, parameters, {name: symbol(name, own.ndim, own.dtype.name) for name, own in observed.known.items()}


def _likelihood(family: BoundFamily, observed: Observed, axes_of_weights: int) -> _Function:
    """The log-density of one of the model's observed variables, with its rows and the parameters as inputs."""
    key = axes_of_weights, family.key, *family.shapes.items(), *observed.known
    if key not in _functions:
        with new_model() as model:
            symbol, parameters, known = _symbols(family, observed)
            component = _component(family, parameters, known)
            rows = pytensor.shared(_as_data(observed.x[:1]))
            mixture = pm.Mixture(observed.name, symbol("weights", axes_of_weights), component, observed=rows)
            x = symbol("observed", observed.x.ndim)
            by_row = graph_replace(model.logp(mixture, sum=False), {rows: x})
            _functions[key] = interpreted(symbol, by_row)
    return _functions[key]


def _densities(family: BoundFamily, observed: Observed) -> _Function:
    """The same for each component of one factor of a product."""
    key = "by component", family.key, *family.shapes.items(), *observed.known
    if key not in _functions:
        with new_model():
            symbol, parameters, known = _symbols(family, observed)
            x = symbol("observed", observed.x.ndim, observed.x.dtype.name)
            _functions[key] = interpreted(symbol, [_log_densities(family, parameters, x, known)])
    return _functions[key]
