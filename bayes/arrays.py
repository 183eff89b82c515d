"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]
type Named = dict[str, Array]
"""Arrays by name. Parameters lead with the component axis, and draws put chain and draw in front of it."""
