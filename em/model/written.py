"""Parameters as users write them, and as the code holds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from em.arrays import Parameters
from em.errors import InputError, unknown
from em.model.family import Family
from em.model.mixing import ConstantMixing, Mixing
from em.model.parameters import Parameter, Shape
from em.model.values import floats, numeric, with_component_axis


def nested(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The users' form: `probs:colour` becomes `["probs"]["colour"]`."""
    out: dict[str, Any] = {}
    for name, value in parameters.items():
        group, colon, key = name.partition(":")
        if colon:
            out.setdefault(group, {})[key] = value
        else:
            out[name] = value
    return out


def flattened(parameters: Any) -> dict[str, Any]:
    """The inverse of `nested`."""
    if not isinstance(parameters, Mapping):
        raise InputError('parameters must be a mapping from names to numbers, such as {"weights": [0.5, 0.5]}')
    out: dict[str, Any] = {}
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            out |= {f"{name}:{key}": item for key, item in value.items()}
        else:
            out[str(name)] = value
    return out


def read_parameters(
    family: Family, given: Any, k: int | None = None, *, partial: bool = False, mixing: Mixing | None = None
) -> Parameters:
    """Checked parameters in full shape.

    Without `k`, the weights give K and any batch axes. With `partial`, names may be left out, and None stands for a
    component that is not given: its entries are NaN.
    """
    mixing = mixing or ConstantMixing()
    raw = mixing.translate(flattened(given))
    layout = {parameter.name: parameter for parameter in (*mixing.parameters, *family.parameters)}
    if k is None and raw.get("weights") is None:
        raise InputError("the parameters need 'weights', one for each component")
    lead = np.atleast_1d(numeric("weights", raw["weights"])).shape if k is None else (k,)
    raw = family.translate(raw, lead)
    if foreign := [name for name in raw if name not in layout]:
        raise unknown(f"{family.name} parameter", foreign[0], layout)
    if not partial and (absent := [name for name in layout if name not in raw]):
        raise InputError(f"the parameters lack {' and '.join(map(repr, absent))}")
    return {name: _read(parameter, raw[name], lead, partial) for name, parameter in layout.items() if name in raw}


def _read(parameter: Parameter, given: Any, lead: tuple[int, ...], partial: bool) -> np.ndarray:
    name = parameter.name
    if isinstance(parameter, Shape):
        given = parameter.finite(floats(name, given))
    value = with_component_axis(numeric(name, given), lead)
    if value.shape != (*lead, *parameter.shape):
        raise InputError(
            f"{name!r} has the shape {value.shape}; {lead[-1]} components need {(*lead, *parameter.shape)}"
        )
    blank = np.isnan(value).reshape(*lead, -1)
    if blank.any() and not partial:
        raise InputError(f"{name!r} has a blank entry")
    if (blank.any(-1) != blank.all(-1)).any():
        raise InputError(f"give all of a component's {name!r}, or null for all of it")
    return parameter.checked(value)
