"""How exact printed numbers are."""

from decimal import Decimal
from typing import Any

import numpy as np

from em import limits
from em.arrays import Array
from em.errors import InputError
from em.inputs.parameters import flattened
from em.inputs.values import numeric
from em.model import Model

FEWEST_DIGITS = 3  # a round 50 or 0.5 is not read as "anything from 45 to 55"


def significant_digits(values: Array) -> int:
    return max(FEWEST_DIGITS, *(len(d.as_tuple().digits) for d in _decimals(values)))


def _decimals(values: Array) -> list[Decimal]:
    return [Decimal(repr(value)).normalize() for value in np.nan_to_num(values).ravel().tolist()]


@np.errstate(divide="ignore")
def half_unit(values: Array, digits: int | None = None) -> Array:
    """Half the last place, whether the numbers were cut to equally many significant digits or equally many decimals."""
    magnitude = np.floor(np.log10(np.abs(values)))
    if digits is not None:
        return 10 ** (magnitude - limits.whole_number("digits", digits, 1, 17) + 1) / 2
    decimals = min(*(int(d.as_tuple().exponent) for d in _decimals(values)), np.nanmax(magnitude) - FEWEST_DIGITS + 1)
    return 10.0 ** np.maximum(magnitude - significant_digits(values) + 1, decimals) / 2


def slack(model: Model, given: Any, lead: tuple[int, ...], digits: int | None = None) -> Array:
    """How far each entry of the point, (*lead, width), may be from the value that was printed."""
    found = {parameter.name: np.zeros(lead + parameter.shape) for parameter in model.layout}
    for name, raw in flattened(given).items():
        values = numeric(name, raw)
        unit = half_unit(values, digits)
        for shift in (unit, unit * (values != 0)):  # a zero may be part of a structure, and then it is exact
            try:
                low, high = (model.family.translate({name: v}, lead) for v in (values, values + shift))
            except InputError:
                continue
            found |= {own: np.abs(numeric(own, high[own]) - numeric(own, low[own])) for own in low}
            break
    return np.where(model.free, np.nan_to_num(model.pack(found)), 0)
