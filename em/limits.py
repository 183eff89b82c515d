"""Sizes beyond which a request is refused at once."""

from numbers import Integral

from em.errors import InputError

COMPONENTS = 100
COLUMNS = 500
LEVELS = 1000
MAGNITUDE = 1e100  # squares and their sums must stay inside float64
WHOLE_NUMBER = 1e15  # float64 holds every whole number up to here


def whole_number(name: str, value: object, least: int, most: float = WHOLE_NUMBER) -> int:
    """The value, once it is known to be a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,.0f}, not {value!r}")
    return int(value)
