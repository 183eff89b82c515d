"""The values that someone's EM step gave. Wrong names and shapes are input errors; wrong numbers are left to judge."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from em.arrays import Array
from em.errors import InputError
from em.families import Family, Gaussian
from em.families.gaussian import gaussian_forms
from em.model.mixture import Model
from em.model.values import floats, with_component_axis

_NEARLY = 0.8  # as alike as "sd" is to "sds"; "old_means" is less like "means"


def parameter_names(family: Family) -> list[str]:
    """Every name under which a bound family's parameters may be written."""
    names = ["weights", *(parameter.name for parameter in family.layout)]
    if isinstance(family, Gaussian):
        names += [name for name in gaussian_forms.SPREADS if name not in names]
    return names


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
    names = [name for name in parameter_names(family) if name in given]
    found = {name: with_component_axis(floats(name, given[name]), lead) for name in names}
    if not isinstance(family, Gaussian):
        return found
    d, spreads = len(family.columns), [name for name in gaussian_forms.SPREADS if name in found]
    if len(spreads) > 1:
        raise InputError(f"give only one of {' and '.join(map(repr, spreads))}")
    for name in spreads:
        matrices = gaussian_forms.as_matrices(name, found.pop(name), lead, d, family.covariance)
        found["covariances"] = gaussian_forms.as_covariances(name, matrices)
    if "means" in found:
        found["means"] = gaussian_forms.as_means(found["means"], lead, d)
    return found


def _lacking(family: Family, name: str, given: Collection[str]) -> InputError:
    accepted = gaussian_forms.SPREADS if name == "covariances" else (name,)
    hint = misspelling(family, accepted, given) or "Only a fixed parameter may be left out."
    return InputError(f"there is no {' or '.join(map(repr, accepted))}. {hint}")


def misspelling(family: Family, meant: Collection[str], given: Collection[str]) -> str | None:
    """A question about the first given name that is no parameter's, but is nearly one of those meant."""
    known = parameter_names(family)
    for name in given:
        if name not in known and (nearest := get_close_matches(name, meant, n=1, cutoff=_NEARLY)):
            return f"Is {name!r} meant to be {nearest[0]!r}?"
    return None
