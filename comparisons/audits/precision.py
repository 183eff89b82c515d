"""How exact given numbers are: the digits that they were written with, and whether they come from float32.

Text keeps its zeros, as a `Decimal` or a string. An int shows all its digits, and a float those of its `repr`, so
1020 has four and 1020.0 five. Programs drop trailing zeros, so the values of one parameter share the finest precision
that any of them shows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from comparisons.audits import float32
from em import CLASS_COEFFICIENTS, Array, InputError, Model, floats, limits

_FLOAT32_DIGITS = 7  # the fewest that most float32 values need, to be read back exactly
FLOAT64_DIGITS = 17  # the most that any float64 needs
_ROUND_NUMBER_DIGITS = 3  # a lone digit is a choice, not an estimate: 0.5 is not "anything from 0.45 to 0.55"


@dataclass(frozen=True)
class Written:
    """Numbers, (any shape), and each one's digits. Those that are blank or infinite have none."""

    values: Array
    decimals: list[Decimal]
    has_float32_type: bool
    """Whether any came as a NumPy float32, rather than as text or a Python number."""

    @classmethod
    def of(cls, name: str, given: Any) -> "Written":
        values = floats(name, given)
        numbers = _numbers(given)
        try:
            decimals = [Decimal(str(number)) for number in numbers]
        except InvalidOperation:
            raise InputError(f"{name!r} must be numbers") from None
        finite = [decimal for decimal in decimals if decimal.is_finite()]
        return cls(values, finite, any(isinstance(number, np.float32) for number in numbers))

    @cached_property
    def digits(self) -> int:
        """The most significant digits that any value shows."""
        most = max((len(decimal.as_tuple().digits) for decimal in self.decimals), default=1)
        return most if most > 1 else _ROUND_NUMBER_DIGITS

    @cached_property
    def fits_float32(self) -> bool:
        """Whether every value is a float32, in full or in its shortest form. Any of up to seven digits is."""
        return all(_fits_float32(float(decimal)) for decimal in self.decimals)

    @cached_property
    def may_be_float32(self) -> bool:
        """Whether they fit, and most are as long as float32 values are."""
        lengths = [len(decimal.normalize().as_tuple().digits) for decimal in self.decimals if decimal]
        return sum(length >= _FLOAT32_DIGITS for length in lengths) > len(lengths) / 2 and self.fits_float32

    @property
    def is_float32(self) -> bool:
        """Whether their type or a further digit shows it too, since seven digits are also what R prints."""
        return self.may_be_float32 and (self.has_float32_type or self.digits > _FLOAT32_DIGITS)

    @np.errstate(all="ignore")
    def half_units(self, digits: int | None = None) -> Array:
        """Half of each value's last place. `digits` overrides the significant digits that the values show."""
        magnitudes = np.floor(np.log10(np.abs(self.values)))
        if digits is not None:
            return 10 ** (magnitudes - limits.whole_number("digits", digits, 1, FLOAT64_DIGITS) + 1) / 2
        # The values may have been cut to equally many significant digits, or to equally many decimals.
        by_digits = magnitudes - self.digits + 1
        by_decimals = min((int(decimal.as_tuple().exponent) for decimal in self.decimals), default=0)
        coarsest = np.fmax.reduce(by_digits, axis=None, initial=-np.inf)
        half_units = 10.0 ** np.maximum(by_digits, min(by_decimals, coarsest)) / 2
        return np.maximum(half_units, float32.half_spacing(self.values)) if self.is_float32 else half_units


def _numbers(given: Any) -> list[Any]:
    """Every number in nested lists and arrays, in its own type."""
    if isinstance(given, list | tuple):
        return [number for item in given for number in _numbers(item)]
    if not hasattr(given, "__array__"):
        return [] if given is None else [given]
    return [number for number in np.asarray(given).flat if number is not None]


@np.errstate(over="ignore")
def _fits_float32(value: float) -> bool:
    narrow = np.float32(value)
    return value in (float(narrow), float(str(narrow)))


def in_float32(written: Mapping[str, Written]) -> bool:
    """Whether these parameters were computed in float32."""
    parameters = written.values()
    return any(numbers.is_float32 for numbers in parameters) and all(numbers.fits_float32 for numbers in parameters)


def half_units(model: Model, written: Mapping[str, Written], lead: tuple[int, ...], digits: int | None) -> Array:
    """How far each entry of the point, (*lead, width), may be from the value that was rounded to give it."""
    found = {parameter.name: np.zeros(lead + parameter.shape) for parameter in model.layout}
    for name, numbers in written.items():
        own_name, errors = model.family.carried_errors(name, numbers.values, numbers.half_units(digits), lead)
        found[own_name] = errors.reshape(found[own_name].shape)
    if model.mixing.predictors:  # each is taken less their mean
        found[CLASS_COEFFICIENTS] = found[CLASS_COEFFICIENTS] + found[CLASS_COEFFICIENTS].mean(-2, keepdims=True)
    return np.where(model.free & ~model.derived, np.nan_to_num(model.pack(found)), 0)


def notes(written: Mapping[str, Written], digits: int | None) -> list[str]:
    """The precision that the values are judged at, where it is less than a float64's."""
    if digits is not None:
        return [f"The values are judged at {digits} digits, as asked."]
    if in_float32(written):
        return ["The values are judged at float32's precision, about 7 digits."]
    shown = [numbers.digits for numbers in written.values()]
    if max(shown) > _FLOAT32_DIGITS:
        return []
    span = f"{min(shown)} to {max(shown)}" if min(shown) < max(shown) else str(shown[0])
    return [f"The values are judged at their printed precision, {span} digits."]
