"""What the families of positive amounts have in common."""

from collections.abc import Mapping
from dataclasses import dataclass

from em import limits
from em.arrays import Array
from em.data import cells
from em.data.dependence import refuse_redundant
from em.data.rows import Data
from em.model.family import Family


@dataclass(frozen=True)
class Amounts(Family):
    discrete = False

    def encode(self, table: Mapping[str, Array]) -> Array:
        (name,) = self.columns
        x = cells.non_negative(table[name], name)
        cells.refuse(x < 1 / limits.MAGNITUDE, x, name, f"has no {self.name} density, which needs values above 0")
        return x[None]

    def check(self, data: Data) -> None:
        refuse_redundant(data, self.columns)
