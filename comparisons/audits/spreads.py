"""The form in which a user's step takes the covariances, where the model has any."""

from dataclasses import dataclass
from enum import auto
from typing import Self

import numpy as np

from em import Array, InputError, Model, Parameters, Word, unknown


class Spread(Word):
    COVARIANCES = auto()
    VARIANCES = auto()
    SDS = auto()

    @classmethod
    def named(cls, name: str) -> Self:
        if name not in list(cls):
            raise unknown("spread", name, cls)
        return cls(name)


@dataclass(frozen=True)
class Handover:
    """How a model's parameters go to a user's step. Without a covariance among them, `spread` changes nothing."""

    model: Model
    spread: Spread

    def __post_init__(self) -> None:
        covariance = self.model.covariance
        if covariance and covariance.correlated and self.spread != Spread.COVARIANCES:
            raise InputError(f"{self.spread!r} cannot hold correlations; leave `spread` as it is")

    @property
    def forms(self) -> list[str]:
        """The names under which the covariances may come back, first that under which they are handed over."""
        covariance = self.model.covariance
        if covariance is None or covariance.name not in self.model.family.other_names:
            return []
        return list(dict.fromkeys([self.spread, covariance.name, *self.model.family.other_names[covariance.name]]))

    @property
    def choices(self) -> list[Spread]:
        return [spread for spread in Spread if spread in self.forms]

    def parameters(self, point: Array) -> Parameters:
        """Copies, which the step may change. Beside the variances or sds of one column, every array is flat."""
        parameters = self.model.unpack(point.copy())
        if self.spread == Spread.COVARIANCES or not self.forms:
            return parameters
        variances = np.linalg.diagonal(parameters.pop(Spread.COVARIANCES)).copy()
        parameters[self.spread.value] = variances if self.spread == Spread.VARIANCES else np.sqrt(variances)
        if len(self.model.family.columns) == 1:
            return {name: values.reshape(self.model.k) for name, values in parameters.items()}
        return parameters
