"""The values that someone's EM step gave. Wrong names and shapes are input errors; wrong numbers are left to judge."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from em import Array, Family, InputError, Model

_NEARLY = 0.8  # as alike as "sd" is to "sds"; "old_means" is less like "means"


def parameter_names(family: Family) -> list[str]:
    """Every name under which a bound family's parameters may be written."""
    others = [name for names in family.other_names.values() for name in names]
    return ["weights", *(parameter.name for parameter in family.parameters), *others]


def as_points(model: Model, given: Mapping[str, Any], lead: tuple[int, ...]) -> Array:
    """The values as they are, (*lead, width): nothing is normalised or mended, and other names are passed over.

    Only a parameter that cannot move may be left out.
    """
    found = _own_form(model.family, given, lead)
    held = model.unpack(np.broadcast_to(model.held, (*lead, model.held.shape[-1])))
    if model.k == 1:
        held["weights"] = np.ones(lead)
    for name, value in held.items():
        if name not in found and np.isnan(value).any():
            raise _lacking(model.family, name, given)
        if name in found and found[name].shape != value.shape:
            raise InputError(f"{name!r} has the shape {found[name].shape}, not {value.shape}")
    return model.pack(held | found)


def _own_form(family: Family, given: Mapping[str, Any], lead: tuple[int, ...]) -> dict[str, Array]:
    for name, others in family.other_names.items():
        if len(forms := [form for form in (name, *others) if form in given]) > 1:
            raise InputError(f"give only one of {' and '.join(map(repr, forms))}")
    return dict(family.unchecked(name, given[name], lead) for name in parameter_names(family) if name in given)


def _lacking(family: Family, name: str, given: Collection[str]) -> InputError:
    accepted = (name, *family.other_names.get(name, ()))
    hint = misspelling(parameter_names(family), accepted, given) or "Only a fixed parameter may be left out."
    return InputError(f"there is no {' or '.join(map(repr, accepted))}. {hint}")


def misspelling(known: Collection[str], meant: Collection[str], given: Collection[str]) -> str | None:
    """A question about the first given name that is no parameter's, but is nearly one of those meant."""
    for name in given:
        if name not in known and (nearest := get_close_matches(name, meant, n=1, cutoff=_NEARLY)):
            return f"Is {name!r} meant to be {nearest[0]!r}?"
    return None
