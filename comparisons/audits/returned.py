"""The values that someone's EM step gave. Wrong names and shapes are input errors; wrong numbers are left to judge."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from em import CLASS_COEFFICIENTS, Array, InputError, Model

_NEARLY = 0.8  # as alike as "sd" is to "sds"; "old_means" is less like "means"


def parameter_names(model: Model) -> list[str]:
    """Every name under which the parameters may be written."""
    others = [name for names in model.family.other_names.values() for name in names]
    return [*(parameter.name for parameter in model.layout), *others]


def as_points(model: Model, given: Mapping[str, Any], lead: tuple[int, ...]) -> Array:
    """The values as they are, (*lead, width): nothing is normalised or mended, and other names are passed over.

    Only a parameter that cannot move may be left out. Class coefficients may be against any reference, and the
    weights beside them say nothing.
    """
    found = _own_form(model, given, lead)
    held = model.unpack(np.broadcast_to(model.held, (*lead, model.held.shape[-1])))
    if model.k == 1:
        held["weights"] = np.ones(lead)
    if model.mixing.predictors:
        found["weights"] = np.full(lead, 1 / model.k)
    for name, value in held.items():
        if name not in found and np.isnan(value).any():
            raise _lacking(model, name, given)
        if name in found and found[name].shape != value.shape:
            raise InputError(f"{name!r} has the shape {found[name].shape}, not {value.shape}")
    if model.mixing.predictors:
        found[CLASS_COEFFICIENTS] = found[CLASS_COEFFICIENTS] - found[CLASS_COEFFICIENTS].mean(-2, keepdims=True)
    return model.pack(held | found)


def _own_form(model: Model, given: Mapping[str, Any], lead: tuple[int, ...]) -> dict[str, Array]:
    for name, others in model.family.other_names.items():
        if len(forms := [form for form in (name, *others) if form in given]) > 1:
            raise InputError(f"give only one of {' and '.join(map(repr, forms))}")
    return dict(model.family.unchecked(name, given[name], lead) for name in parameter_names(model) if name in given)


def _lacking(model: Model, name: str, given: Collection[str]) -> InputError:
    accepted = (name, *model.family.other_names.get(name, ()))
    hint = misspelling(parameter_names(model), accepted, given) or "Only a fixed parameter may be left out."
    return InputError(f"there is no {' or '.join(map(repr, accepted))}. {hint}")


def misspelling(known: Collection[str], meant: Collection[str], given: Collection[str]) -> str | None:
    """A question about the first given name that is no parameter's, but is nearly one of those meant."""
    for name in given:
        if name not in known and (nearest := get_close_matches(name, meant, n=1, cutoff=_NEARLY)):
            return f"Is {name!r} meant to be {nearest[0]!r}?"
    return None
