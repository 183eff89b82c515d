"""The PyMC model, compiled once into one function that serves every optimiser, chain and data set.

Data, K, priors and fixed values are all inputs. Three switches weight the log prior, the Jacobian of PyMC's
transforms, and the change to the reported parameters, so that the same function gives the likelihood alone, the
density whose mode is the MAP, and the density that NUTS samples.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode, get_mode
from pytensor.gradient import disconnected_grad
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker

from bayes.families.base import Family


@dataclass(frozen=True)
class Compiled:
    """`call(*variables, *inputs)` returns the target, its gradient, each row's log-likelihood, then the outputs."""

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
def compiled(family: type[Family], variant: Hashable) -> Compiled:
    symbols: dict[str, Any] = {}

    def symbol(name: str, ndim: int, dtype: str = "float64") -> Any:
        return symbols.setdefault(name, pt.tensor(name, shape=(None,) * ndim, dtype=dtype))

    with pm.Model(check_bounds=False) as model:
        shares = pm.Dirichlet("weights", symbol("concentration", 1))
        weights = symbol("held_weights", 1)[symbol("free_weights", 1, "int64")].set(symbol("free_mass", 0) * shares)
        components = family.build(variant, symbol)
        outputs = {"weights": weights} | components.outputs
        by_row = _log_sum_exp(pt.log(weights)[:, None] + components.log_density)
        by_row, to_natural, *values = model.replace_rvs_by_values(
            [by_row, pt.as_tensor(components.to_natural), *outputs.values()]
        )
        prior, switches = model.logp(jacobian=False), symbol("switches", 1)
        target = (symbol("counts", 1) * by_row).sum() + switches[0] * prior + switches[1] * to_natural
        target += switches[2] * _log_jacobian(model)
        variables = [model.rvs_to_values[rv] for rv in model.free_RVs]
        gradient = pt.concatenate([part.ravel() for part in pytensor.grad(target, variables)])
        mode = Mode(linker=_WithoutGil(), optimizer=get_mode("NUMBA").provided_optimizer)
        function = pm.compile([*variables, *symbols.values()], [target, gradient, by_row, *values], mode=mode)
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


def _log_sum_exp(terms: Any) -> Any:
    """Over components. Written out so that the gradient reuses the exponentials, which `pt.logsumexp` computes again."""
    top = disconnected_grad(pt.maximum(terms.max(0), -1e300))
    return top + pt.log(pt.exp(terms - top).sum(0))
