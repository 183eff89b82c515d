"""What a trace stores of a model: its free variables, and whatever the model computes from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from bayes import UserModel, stacked
from comparisons.labels.layout import sampled
from comparisons.labels.modelled.moves import Draws
from em import InputError

_STORED_ROUNDING = 1e-4  # of a variable's largest value; a trace may have been kept in float32
_OTHER_MODEL = "Give the model that was sampled, with the data that it had then."


def free_draws(model: UserModel, posterior: xr.Dataset) -> Draws:
    """name -> (T, ...), with all chains in a row."""
    stored = sampled(posterior)
    draws = {}
    for name, variable in model.variables.items():
        if name not in stored:
            raise InputError(f"the posterior has no draws of the model's free variable {name!r}. {_OTHER_MODEL}")
        own = stored[name]
        if own.shape[2:] != variable.shape:
            raise InputError(f"{name!r} has draws of shape {own.shape[2:]}, not {variable.shape}. {_OTHER_MODEL}")
        if own.dims[2:] != variable.dims and set(own.dims[2:]) == set(variable.dims):
            raise InputError(f"the axes of {name!r} must be in the model's order, {variable.dims}")
        if not own.size or not np.isfinite(own).all():
            raise InputError(f"{name!r} has draws that are missing or infinite")
        draws[name] = own.to_numpy().astype(float).reshape(-1, *variable.shape)
    return draws


def refuse_other_data(model: UserModel, tree: xr.DataTree) -> None:
    for group, verb, known in (("observed_data", "observed", model.observed), ("constant_data", "has", model.data)):
        for name, data in known.items():
            if group not in tree.children or name not in tree[group]:
                continue
            if not agrees(np.atleast_1d(tree[group][name].to_numpy()), np.atleast_1d(data)):
                raise InputError(f"the trace {verb} other values of {name!r} than the model does. {_OTHER_MODEL}")


def refuse_other_values(posterior: xr.Dataset, computed: Draws) -> None:
    """`computed` is name -> (chain, draw, ...)."""
    for name, variable in sampled(posterior).items():
        if name in computed and not agrees(variable.to_numpy(), computed[name]):
            raise InputError(f"the trace's {name!r} is not what the model computes from its draws. {_OTHER_MODEL}")


@dataclass(frozen=True)
class Derived:
    """Deterministics and transformed values, or log priors: those that a trace stores, as functions of a draw."""

    function: Callable[[Draws], Draws]

    @classmethod
    def of(cls, model: UserModel, graphs: Mapping[str, object], datasets: list[xr.Dataset]) -> Self:
        wanted = {name: graph for name, graph in graphs.items() if any(name in dataset for dataset in datasets)}
        return cls(model.evaluator(wanted))

    def __call__(self, draws: Draws) -> Draws:
        return stacked([self.function(values) for values in one_by_one(draws)])


def one_by_one(draws: Draws) -> list[Draws]:
    length = len(next(iter(draws.values())))
    return [{name: own[t, ...] for name, own in draws.items()} for t in range(length)]


def agrees(stored: np.ndarray, computed: np.ndarray) -> bool:
    if stored.shape != computed.shape:
        return False
    size = np.abs(computed[np.isfinite(computed)].astype(float)).max(initial=0)
    return bool(
        np.allclose(stored, computed, rtol=0, atol=_STORED_ROUNDING * (size + _STORED_ROUNDING), equal_nan=True)
    )
