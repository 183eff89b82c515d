"""One family of a product: which fields and rows are its own, and what its parameters are called outside."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from em.arrays import Array, Parameters
from em.data.reading import blank_rows
from em.data.rows import Block, Data
from em.model.covariance import Covariance, Location
from em.model.family import Family
from em.model.parameters import Parameter
from em.model.priors import Prior


@dataclass(frozen=True)
class Factor:
    family: Family
    number: int
    fields: tuple[int, ...]
    suffix: str
    """Of its parameters' names and axes; empty where no other factor has the same."""

    # Names

    def named(self, own: str) -> str:
        return own if own == "weights" else own + self.suffix

    @cached_property
    def own_names(self) -> dict[str, str]:
        """By the name in the product, with the other forms in which they may be written."""
        others = [name for names in self.family.other_names.values() for name in names]
        return {self.named(own): own for own in (*(parameter.name for parameter in self.family.parameters), *others)}

    def inner[T](self, values: Mapping[str, T]) -> dict[str, T]:
        """Those of the product's that are its own, and the weights, as its family calls them."""
        return {own: values[name] for name, own in (self.own_names | {"weights": "weights"}).items() if name in values}

    def outer[T](self, values: Mapping[str, T]) -> dict[str, T]:
        return {self.named(own): value for own, value in values.items()}

    def labelled(self, label: str) -> str:
        """With its first column's name, unless the label names a column or a level already."""
        if len(self.family.columns) > 1 or label.startswith(f"P({self.family.columns[0]} = "):
            return label
        return label if label.endswith(f" {self.family.columns[0]}") else f"{label} {self.family.columns[0]}"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(self._renamed, self.family.parameters))

    def _renamed(self, parameter: Parameter) -> Parameter:
        axes = {axis + self.suffix: labels for axis, labels in parameter.axes.items()}
        labels = {index: self.labelled(label) for index, label in parameter.reported.items()}
        if isinstance(parameter, Covariance) and parameter.sphere and len(self.family.columns) > 1:  # one variance
            labels = {index: f"{label} {', '.join(self.family.columns)}" for index, label in labels.items()}
        if isinstance(parameter, Location):
            parameter = replace(parameter, covariance=self.named(parameter.covariance))
        return replace(parameter, name=self.named(parameter.name), axes=axes, labels=labels)

    def prior(self, prior: Prior) -> Prior:
        groups = (parameter.name.partition(":")[0] for parameter in self.family.parameters)
        return Prior({group: prior.of(self.named(group)) for group in groups})

    # Rows

    @property
    def places(self) -> slice:
        """Of its columns among the product's."""
        return slice(self.fields[0], self.fields[0] + len(self.family.columns))

    def values(self, values: Array) -> Array:
        return values[list(self.fields)]

    def rows(self, data: Data) -> Data:
        """Those in which it has a value."""
        own = Data(self.values(data.values), data.counts)
        blank = blank_rows(self.family, own.values)
        return own.take(np.flatnonzero(~blank)) if blank.any() else own

    def block(self, block: Block) -> tuple[Block, Any]:
        """The same of a block, and which of its rows they are."""
        values = np.ascontiguousarray(self.values(block.values[:, block.rows]))
        blank = blank_rows(self.family, values)
        if not blank.any():
            return Data(values).block(), slice(None)
        seen = np.flatnonzero(~blank)
        return Data(values.take(seen, axis=1)).block(), seen

    # Statistics

    def has_formulas(self, *, with_prior: bool) -> bool:
        return all(self.family.has_formula(formula, with_prior=with_prior) for formula in ("maximise", "score"))

    def left_to_the_engine(self, *, with_prior: bool) -> list[str]:
        if self.has_formulas(with_prior=with_prior):
            return [self.named(own) for own in self.family.without_formula]
        return [parameter.name for parameter in self.parameters]

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        """A block without its values still gives sums of the right shapes, from a row that counts for nothing."""
        own, seen = self.block(block)
        held = np.ascontiguousarray(responsibilities[..., seen])
        if not own.size:
            own, held = Data(np.ones((len(self.fields), 1))).block(), np.zeros((*held.shape[:-1], 1))
        return self.tagged(self.family.statistics(self.inner(parameters), own, held) | {"size": held.sum(-1)})

    def tagged(self, statistics: Parameters) -> Parameters:
        return {f"{self.number}.{name}": value for name, value in statistics.items()}

    def untagged(self, statistics: Parameters) -> Parameters:
        tag = f"{self.number}."
        return {name.removeprefix(tag): value for name, value in statistics.items() if name.startswith(tag)}
