"""Priors: PyMC's distributions with plain numbers for settings."""

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.errors import PriorError

type Settings = Mapping[str, Mapping[str, ArrayLike]]
"""By parameter, and then by setting."""


class Prior:
    """One of PyMC's continuous distributions and its keywords: `Prior(pm.Gamma, alpha=2, beta=0.1)`.

    Settings that are arrays make the parameter an array of that shape, with independent entries. Once in a mixture,
    every setting leads with the component axis.
    """

    keywords: ClassVar[Mapping[str, str]] = {}
    """PyMC's keyword for each setting that users know by another name."""

    def __init__(self, distribution: Any, /, **settings: ArrayLike) -> None:
        if not (isinstance(distribution, type) and issubclass(distribution, pm.Continuous)):
            raise PriorError(
                f"a prior takes one of PyMC's continuous distributions and its settings, as in "
                f"bayes.Prior(pm.Normal, mu=0, sigma=1), not {distribution!r}"
            )
        self.distribution: Any = distribution
        try:
            numbers = np.broadcast_arrays(*(np.array(value, float) for value in settings.values()))
        except (TypeError, ValueError):
            raise PriorError(f"the settings of a {self.title} prior must be plain numbers of one shape") from None
        self.settings: dict[str, Any] = dict(zip(settings, numbers, strict=True))

    @property
    def title(self) -> str:
        return self.distribution.__name__

    def __str__(self) -> str:
        return f"{self.title}({', '.join(f'{name} {_text(value)}' for name, value in self.settings.items())})"

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        other = copy(self)
        other.settings = self.settings | dict(settings)
        return other

    def changed(self, given: Mapping[str, ArrayLike]) -> Self:
        """With these numbers in the shapes of its own."""
        return self.with_settings({own: np.full(self.settings[own].shape, given[own], float) for own in given})

    def repeated(self, k: int) -> Self:
        """The same for each of K components."""
        return self.with_settings({name: np.repeat(value[None], k, 0) for name, value in self.settings.items()})

    def for_each_entry(self, shape: tuple[int, ...]) -> Self:
        """The same settings for each entry of a parameter of this shape."""
        return self.with_settings({name: np.multiply.outer(own, np.ones(shape)) for name, own in self.settings.items()})

    def of(self, components: Array) -> Self:
        return self.with_settings({name: value[components] for name, value in self.settings.items()})

    def symbolic(self, name: str, symbol: Symbol) -> Self:
        """With inputs of a graph for settings. `inputs` gives their values."""
        return self.with_settings({own: symbol(f"{name}.{own}", value.ndim) for own, value in self.settings.items()})

    def inputs(self, name: str) -> Named:
        return {f"{name}.{own}": value for own, value in self.settings.items()}

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        """Declare the parameter in the current PyMC model."""
        settings = {self.keywords.get(own, own): value for own, value in self.settings.items()}
        return self.distribution(name, **settings, dims=dims, shape=shape)


# The built-in families state their priors in these standard forms. The settings that suit the data are handed to them.


class Beta(Prior):
    def __init__(self) -> None:
        super().__init__(pm.Beta, alpha=1, beta=1)


class Gamma(Prior):
    keywords: ClassVar = {"shape": "alpha", "rate": "beta"}

    def __init__(self) -> None:
        super().__init__(pm.Gamma, shape=1, rate=1)


class Dirichlet(Prior):
    keywords: ClassVar = {"concentration": "a"}

    def __init__(self) -> None:
        super().__init__(pm.Dirichlet, concentration=1)

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        """A single proportion is 1, and PyMC's samplers take no variable without coordinates."""
        concentration = pt.as_tensor(self.settings["concentration"])
        if concentration.type.shape[-1] == 1:
            return pm.Deterministic(name, pt.ones_like(concentration), dims=dims)
        return super().variable(name, dims=dims, shape=shape)


class Normal(Prior):
    keywords: ClassVar = {"mean": "mu", "sd": "sigma"}

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        super().__init__(pm.Normal, mean=np.zeros(shape), sd=1)


class LogNormal(Prior):
    keywords: ClassVar = Normal.keywords

    def __init__(self) -> None:
        super().__init__(pm.LogNormal, mean=0, sd=1)


class InverseChi(Prior):
    """Of an sd whose square is `scale` / χ²(df)."""

    title = "inverse-chi"
    keywords: ClassVar = {"df": "alpha", "scale": "beta"}

    def __init__(self) -> None:
        super().__init__(pm.InverseGamma, df=2, scale=1)

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        def root(df: Tensor, scale: Tensor, size: Tensor) -> Tensor:
            return pt.sqrt(pm.InverseGamma.dist(df / 2, scale / 2, size=size))

        log = pm.distributions.transforms.log
        return pm.CustomDist(name, *self.settings.values(), dist=root, default_transform=log, dims=dims, shape=shape)


def _text(value: Array) -> str:
    """One number if all are equal, and one component's if the components' are."""
    if (value == value.flat[0]).all():
        value = value.flat[0]
    elif (value == value[0]).all():
        value = value[0]
    return np.array2string(np.asarray(value), formatter={"all": "{:.4g}".format}, separator=", ").replace("\n", "")
