"""Numbers with as many digits as their uncertainty warrants."""

import math

_WRITTEN_IN_FULL = (1e4, 1e9)  # sizes at which `.4g` would use an exponent, though the whole number reads better
_FIXED_DECIMALS = range(-5, 8)  # beyond these, an exponent is shorter than the zeros
_MOST_DECIMALS = 14  # of a mantissa; a float holds no more


def number(value: float | None, scale: float | None = None) -> str:
    """Four significant digits, or as many as show two digits of `scale`."""
    if value is None or not math.isfinite(value):
        return "-"
    if not scale or not math.isfinite(scale):
        least, greatest = _WRITTEN_IN_FULL
        return f"{value:.0f}" if least <= abs(value) < greatest else f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(scale))
    if decimals in _FIXED_DECIMALS:
        rounded = round(value, decimals) + 0.0  # no minus sign before a zero
        return f"{rounded:.{max(decimals, 0)}f}"
    exponent = math.floor(math.log10(abs(value) or scale))
    return f"{value:.{min(max(decimals + exponent, 1), _MOST_DECIMALS)}e}"


def with_error(value: float | None, error: float | None, scale: float | None = None) -> str:
    """Both to two digits of `scale`, which by default is the error."""
    if error is None or not math.isfinite(error):
        return number(value, scale)
    return f"{number(value, scale or error)} ± {number(error, scale or error)}"


def span(lower: float | None, upper: float | None, scale: float | None = None) -> str:
    return f"{number(lower, scale)} to {number(upper, scale)}"
