"""The PyMC model, compiled once into one function that serves every optimiser, chain and data set.

Data, K, priors and fixed values are all inputs. Three switches weight the log prior, the Jacobian of PyMC's
transforms, and the change to the reported parameters, so that the same function gives the likelihood alone, the
density whose mode is the MAP, and the density that NUTS samples.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode, get_mode
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker

from bayes.families.base import Family

_FLAGS = {
    "floatX": "float64",
    "cast_policy": "numpy+floatX",
    "warn_float64": "ignore",
    "numba__fastmath": True,
    "profile": False,
}
"""PyTensor's defaults for the flags that would alter or stop this graph. The caller's own are put back afterwards."""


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


class _WithoutGil(NumbaLinker):
    """Lets chains run side by side in threads."""

    def jit_compile(self, fn_and_cache: Any) -> Any:
        function, key = fn_and_cache
        return numba_njit(function.py_func, final_function=True, cache=key is not None, nogil=True)


@cache
@pytensor.config.change_flags(**_FLAGS)
def compiled(family: type[Family], variant: Hashable) -> Compiled:
    symbols: dict[str, Any] = {}

    def symbol(name: str, ndim: int, dtype: str = "float64") -> Any:
        return symbols.setdefault(name, pt.tensor(name, shape=(None,) * ndim, dtype=dtype))

    with pm.Model(model=None, check_bounds=False) as model:
        shares = pm.Dirichlet("weights", symbol("concentration", 1))
        weights = symbol("held_weights", 1)[symbol("free_weights", 1, "int64")].set(symbol("free_mass", 0) * shares)
        components = family.build(variant, symbol)
        outputs = {"weights": weights} | components.outputs
        terms, to_natural, *values = model.replace_rvs_by_values(
            [pt.log(weights)[:, None] + components.log_density, pt.as_tensor(components.to_natural), *outputs.values()]
        )
        switches, counts = symbol("switches", 1), symbol("counts", 1)
        prior = switches[0] * model.logp(jacobian=False) + switches[1] * to_natural + switches[2] * _log_jacobian(model)
        by_row, slopes = _log_sum_exp(terms, counts, symbol("bundle", 0, "int64"))
        variables = [model.rvs_to_values[rv] for rv in model.free_RVs]
        parts: Any = pytensor.grad(prior, variables, known_grads={terms: slopes})
        target, gradient = (
            prior + (counts[: by_row.shape[0]] * by_row).sum(),
            pt.concatenate([part.ravel() for part in parts]),
        )
        mode = Mode(linker=_WithoutGil(), optimizer=get_mode("NUMBA").provided_optimizer)
        function = pm.compile([*variables, *symbols.values()], [target, gradient, by_row, terms, *values], mode=mode)
    return Compiled(
        function.vm.jit_fn,
        tuple(rv.name for rv in model.free_RVs),
        tuple(model.rvs_to_transforms[rv] is not None for rv in model.free_RVs),
        {name: variable.dtype for name, variable in symbols.items()},
        tuple(outputs),
    )


def _log_jacobian(model: pm.Model) -> Any:
    transforms = {rv: transform for rv, transform in model.rvs_to_transforms.items() if transform is not None}
    return sum(t.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs).sum() for rv, t in transforms.items())


def _exp(x: Any) -> Any:
    """exp(x) = exp(x / 256)²⁵⁶ for x <= 0, to 1e-13 wherever it is over 1e-20. Unlike libm's, it is vectorised.

    The series is summed in pairs (Estrin's scheme), so that its multiplications need not wait for each other.
    """
    power, terms = pt.maximum(x, -300) / 256, [1 / math.factorial(n) for n in range(12)]
    while len(terms) > 1:
        terms = [pair[0] + pair[1] * power if len(pair) == 2 else pair[0] for pair in batched(terms, 2)]
        power = pt.sqr(power)
    series = terms[0]
    for _ in range(8):
        series = pt.sqr(series)
    return series


def _log_sum_exp(terms: Any, counts: Any, bundle: Any) -> tuple[Any, Any]:
    """Over components, with the gradient of its total. `pt.logsumexp` would take every exponential three times.

    Logarithms are slow, so `bundle` rows with equal counts may share one; the result is then by bundle.
    """
    top = pt.maximum(terms.max(0), -1e300)
    odds = _exp(terms - top)
    total = odds.sum(0) + 1e-300
    by_bundle = top.reshape((bundle, -1)).sum(0) + pt.log(total.reshape((bundle, -1)).prod(0))
    return by_bundle, odds * (counts / total)
