"""Names for the array types that the package passes around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Parameters = dict[str, Array]
"""Parameters by name. Each array is (..., K, ...): any batch axes, then components, then the value."""
type Table = dict[str, Array]
"""Columns by name: numbers with NaN for a blank, or objects (float, str, None for a blank)."""
