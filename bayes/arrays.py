"""Names for the array types that the package passes around."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]
type Named = dict[str, Array]
"""Arrays by name. Parameters lead with the component axis, and draws put chain and draw in front of it."""
type Tensor = Any
"""A PyTensor variable, which has no useful type of its own."""
type Symbol = Callable[..., Tensor]
"""`symbol(name, ndim, dtype="float64")` declares an input of a graph, of any size."""
type Axes = Mapping[str, Mapping[str, Sequence[str]]]
"""For each parameter, the names and labels of its axes after the component."""
