"""The PyMC model, compiled once into one function that serves every optimiser, chain and data set.

Data, K, priors and fixed values are all inputs. Switches weight the log prior, the Jacobian of PyMC's
transforms, and the change to the reported parameters, so that the same function gives the likelihood alone, the
density whose mode is the MAP, and the density that NUTS samples.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from bayes.arrays import Named, Tensor
from bayes.families.bound import BoundFamily
from bayes.internals import Symbols, machine_code, new_model
from bayes.mixing import Mixing
from bayes.twin import Goal

TARGET, GRADIENT, BY_ROW, LOG_TERMS = range(4)
"""The places of a call's first results. The outputs follow."""
SWITCHES: dict[Goal, tuple[float, ...]] = {
    "likelihood": (0.0, 0.0, 0.0, 0.0),
    "map": (1.0, 1.0, 0.0, 0.0),
    "posterior": (1.0, 0.0, 1.0, 0.0),
    "modes": (1.0, 0.0, 1.0, -1.0),
}
"""The weights of the log prior, the change to the reported parameters, the Jacobian, and `of_chart`."""
_SQUARINGS, _SERIES_TERMS = 8, 12  # exp(x) is then right to 1e-13 wherever it is over 1e-20
_LEAST_EXPONENT = -300  # keeps the series' argument near 1, and its result clear of subnormal numbers
_HUGE, _TINY = 1e300, 1e-300  # keep a row that no component can have from making NaN


@dataclass(frozen=True)
class Compiled:
    """`call(*variables, *inputs)` returns the target, its gradient, each row's log-likelihood, each component's
    log(weight × density) at each row, and then the outputs.
    """

    call: Callable[..., Any]
    variables: tuple[str, ...]
    bounded: tuple[bool, ...]
    """Which variables PyMC transforms."""
    inputs: dict[str, str]
    """Each input's dtype."""
    outputs: tuple[str, ...]

    def typed(self, inputs: Named) -> Named:
        """Those that the graph takes, as numba compiled it for: any other layout would compile it again."""
        return {name: np.array(inputs[name], dtype, order="C") for name, dtype in self.inputs.items() if name in inputs}


_compiled: dict[Hashable, Compiled] = {}


def compiled(family: BoundFamily, mixing: Mixing) -> Compiled:
    if (key := (family.key, mixing.name)) not in _compiled:
        with new_model(check_bounds=family.check_bounds) as model:
            _compiled[key] = _compile(family, mixing, model)
    return _compiled[key]


def _compile(family: BoundFamily, mixing: Mixing, model: pm.Model) -> Compiled:
    symbol = Symbols()
    log_weights, outputs = mixing.build(symbol)
    components = family.build(symbol)
    outputs |= components.outputs
    of_prior = pt.as_tensor(components.to_reported), pt.as_tensor(components.of_chart)
    log_terms, to_reported, of_chart, *values = model.replace_rvs_by_values(
        [log_weights + components.log_density, *of_prior, *outputs.values()]
    )
    switches, counts = symbol("switches", 1), symbol("counts", 1)
    parts = model.logp(jacobian=False), to_reported, _log_jacobian(model), of_chart
    log_prior: Tensor = sum(switches[i] * part for i, part in enumerate(parts))

    variables = {rv.name: model.rvs_to_values[rv] for rv in model.free_RVs}
    unstandardised = {}
    for name in family.frames:
        own, variables[name] = variables[name], variables[name].type()
        unstandardised[own] = symbol(f"{name}:centre", own.ndim) + symbol(f"{name}:unit", own.ndim) * variables[name]
    if unstandardised:
        log_prior, log_terms, *values = graph_replace([log_prior, log_terms, *values], unstandardised)

    by_row, slopes = log_sum_exp(log_terms, counts, symbol("bundle", 0, "int64"))
    target = log_prior + (counts[: by_row.shape[0]] * by_row).sum()
    gradients: Tensor = pytensor.grad(log_prior, list(variables.values()), known_grads={log_terms: slopes})
    gradient = pt.concatenate([own.ravel() for own in gradients])
    return Compiled(
        machine_code([*variables.values(), *symbol.values()], [target, gradient, by_row, log_terms, *values]),
        tuple(variables),
        tuple(model.rvs_to_transforms[rv] is not None for rv in model.free_RVs),
        {name: variable.dtype for name, variable in symbol.items()},
        tuple(outputs),
    )


def _log_jacobian(model: pm.Model) -> Tensor:
    transforms = {rv: transform for rv, transform in model.rvs_to_transforms.items() if transform is not None}
    return sum(t.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs).sum() for rv, t in transforms.items())


def _exp(x: Tensor) -> Tensor:
    """exp(x) = exp(x / 256)²⁵⁶ for x <= 0. Unlike libm's, it is vectorised.

    The series is summed in pairs (Estrin's scheme), so that its multiplications need not wait for each other.
    """
    power = pt.maximum(x, _LEAST_EXPONENT) / 2**_SQUARINGS
    terms = [1 / math.factorial(n) for n in range(_SERIES_TERMS)]
    while len(terms) > 1:
        terms = [pair[0] + pair[1] * power if len(pair) == 2 else pair[0] for pair in batched(terms, 2)]
        power = pt.sqr(power)
    (series,) = terms
    for _ in range(_SQUARINGS):
        series = pt.sqr(series)
    return series


def log_sum_exp(log_terms: Tensor, counts: Tensor, bundle: Tensor) -> tuple[Tensor, Tensor]:
    """Over components, with the gradient of its total. `pt.logsumexp` would take every exponential three times.

    Logarithms are slow, so `bundle` rows with equal counts may share one; the result is then by bundle.
    """
    top = pt.maximum(log_terms.max(0), -_HUGE)
    odds = _exp(log_terms - top)
    total = odds.sum(0) + _TINY
    by_bundle = top.reshape((bundle, -1)).sum(0) + pt.log(total.reshape((bundle, -1)).prod(0))
    return by_bundle, odds * (counts / total)
