"""The mixture as an ordinary PyMC model, in the data's own units, and that model's likelihood."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from bayes.arrays import Array, Axes, Named, Tensor
from bayes.families.bound import BoundFamily, Observed
from bayes.internals import Symbols, interpreted, new_model
from bayes.priors import Prior
from bayes.trace import stored_name

_BLOCK_CELLS = 2**16  # NumPy's temporaries then stay in the processor's cache

_likelihoods: dict[Hashable, Callable[[Named], list[Array]]] = {}


def pymc_model(family: BoundFamily, axes: Axes, columns: Sequence[str]) -> pm.Model:
    """Each parameter is a variable under its reported name. Of one that is partly fixed, `name_free` is the rest.

    A row that is counted more than once is observed once, and the potential `repeats` adds its other observations.
    """
    with new_model() as model:
        model.add_coord("component", np.arange(1, family.k + 1))
        weights = _weights(family.priors["weights"], family.held["weights"])
        parameters = {}
        for name, shape in family.shapes.items():
            dims = _dims(name, shape, axes.get(name))
            parameters[name] = _parameter(_variable_name(name), family.prior_of(name), family.held[name], dims)
        repeats, counted = [], {}
        for observed in family.observed(family.values):
            known = {name: pt.as_tensor(value.copy()) for name, value in observed.known.items()}
            component = _component(family, parameters, known)
            dims = _observed_dims(observed, columns)
            mixture = pm.Mixture(observed.name, weights, component, observed=_as_data(observed.x), dims=dims)
            counts = counted[observed.name] = family.counts[observed.rows]
            if len(repeated := np.flatnonzero(counts != 1)):
                repeats.append(pm.logp(mixture, observed.x.copy())[repeated] @ (counts[repeated] - 1))
        if repeats:
            pm.Potential("repeats", pt.sum(repeats)).tag.counts = counted
    return model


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


def log_likelihood(family: BoundFamily, parameters: Named) -> float:
    """What the observed variables and the potential of `pymc_model` add up to, at any parameters."""
    size = max(_BLOCK_CELLS // (family.k * family.values.shape[1]), 1)
    total = 0.0
    for observed in family.observed(family.values):
        by_row, counts = _likelihood(family, observed), family.counts[observed.rows]
        x = _as_data(observed.x)
        for start in range(0, len(counts), size):
            block = slice(start, start + size)
            rows = {name: value[block] for name, value in ({"observed": x} | observed.known).items()}
            try:
                (values,) = by_row(parameters | rows)
            except np.linalg.LinAlgError:
                return -np.inf
            total += float(values @ counts[block])
    return total


def _likelihood(family: BoundFamily, observed: Observed) -> Callable[[Named], list[Array]]:
    """The log-density of one of the model's observed variables, with its rows and the parameters as inputs."""
    key = family.key, *family.shapes.items(), *observed.known
    if key not in _likelihoods:
        with new_model() as model:
            symbol = Symbols({name: pt.tensor(name, shape=(None, *shape)) for name, shape in family.shapes.items()})
            parameters = dict(symbol)
            known = {name: symbol(name, value.ndim, value.dtype.name) for name, value in observed.known.items()}
            component = _component(family, parameters, known)
            rows = pytensor.shared(_as_data(observed.x[:1]))
            mixture = pm.Mixture(observed.name, symbol("weights", 1), component, observed=rows)
            x = symbol("observed", observed.x.ndim)
            by_row = graph_replace(model.logp(mixture, sum=False), {rows: x})
            _likelihoods[key] = interpreted(symbol, by_row)
    return _likelihoods[key]
