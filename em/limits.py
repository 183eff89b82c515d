"""Sizes beyond which a request is refused at once, or not met in full."""

from numbers import Integral

from em.errors import InputError

COMPONENTS = 100  # the softmax kernel multiplies 128 sums of this size
COLUMNS = 500  # a full covariance then has 125,000 entries
LEVELS = 1000  # a column with more is an ID
PARAMETERS_WITH_ERRORS = 2000  # the information takes two passes for each, and its inverse the cube of their number
MAGNITUDE = 1e100  # squares and their sums must stay inside float64
WHOLE_NUMBER = 1e15  # float64 holds every whole number up to here


def whole_number(name: str, value: object, least: int, most: float = WHOLE_NUMBER) -> int:
    """The value, once it is known to be a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,.0f}, not {value!r}")
    return int(value)
