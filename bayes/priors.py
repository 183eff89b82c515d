"""Priors: PyMC's distributions with plain numbers for settings, and the user's changes to those."""

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.errors import PriorError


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

    def repeated(self, k: int) -> Self:
        """The same for each of K components."""
        return self.with_settings({name: np.repeat(value[None], k, 0) for name, value in self.settings.items()})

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

    def fault(self, setting: str, value: Array) -> str | None:
        """What a setting must be, if this value is not."""
        return None if np.isfinite(value).all() else "must be finite"


def unless_above(least: float, value: Array) -> str | None:
    return None if (np.isfinite(value) & (value > least)).all() else f"must be finite and above {least:g}"


class _PositiveSettings(Prior):
    def fault(self, setting: str, value: Array) -> str | None:
        return unless_above(0, value)


class Beta(_PositiveSettings):
    def __init__(self, alpha: float, beta: float) -> None:
        super().__init__(pm.Beta, alpha=alpha, beta=beta)


class Gamma(_PositiveSettings):
    keywords: ClassVar = {"shape": "alpha", "rate": "beta"}

    def __init__(self, shape: float, rate: float) -> None:
        super().__init__(pm.Gamma, shape=shape, rate=rate)


class Dirichlet(_PositiveSettings):
    keywords: ClassVar = {"concentration": "a"}

    def __init__(self, concentration: float) -> None:
        super().__init__(pm.Dirichlet, concentration=concentration)

    def variable(self, name: str, *, dims: tuple[str, ...] | None = None, shape: Tensor = None) -> Tensor:
        """A single proportion is 1, and PyMC's samplers take no variable without coordinates."""
        concentration = pt.as_tensor(self.settings["concentration"])
        if concentration.type.shape[-1] == 1:
            return pm.Deterministic(name, pt.ones_like(concentration), dims=dims)
        return super().variable(name, dims=dims, shape=shape)


class Normal(Prior):
    keywords: ClassVar = {"mean": "mu", "sd": "sigma"}

    def __init__(self, mean: Array, sd: Array) -> None:
        super().__init__(pm.Normal, mean=mean, sd=sd)

    def fault(self, setting: str, value: Array) -> str | None:
        return unless_above(0, value) if setting == "sd" else super().fault(setting, value)


def _text(value: Array) -> str:
    """One number if all are equal, and one component's if the components' are."""
    if (value == value.flat[0]).all():
        value = value.flat[0]
    elif (value == value[0]).all():
        value = value[0]
    return np.array2string(np.asarray(value), formatter={"all": "{:.4g}".format}, separator=", ").replace("\n", "")


def with_changes(defaults: dict[str, Prior], changes: Any) -> dict[str, Prior]:
    """`changes` is such as {"weights": {"concentration": 4}}; a value is one for all components, or one for each."""
    priors = dict(defaults)
    for name, settings in _mapping(changes or {}, defaults, "the prior").items():
        prior = priors[name]
        given = _mapping(settings, prior.settings, f"the prior of {name!r}")
        priors[name] = prior.with_settings({own: _checked(prior, name, own, value) for own, value in given.items()})
    return priors


def _mapping(given: Any, known: Mapping[str, Any], what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not given.keys() <= known.keys():
        raise PriorError(f"{what} must be a mapping with some of the keys {', '.join(map(repr, known))}, not {given!r}")
    return given


def _checked(prior: Prior, name: str, setting: str, given: Any) -> Array:
    what, shape = f"the prior's {name}.{setting}", prior.settings[setting].shape
    try:
        value = np.array(given, float)
        if value.ndim == 1 and shape[1:] == (1,):  # with one column, a flat list can only be by component
            value = value[:, None]
        value = np.broadcast_to(value, shape).copy()
    except (TypeError, ValueError):
        raise PriorError(f"{what} must be a number, or numbers that fit the shape {shape}") from None
    if fault := prior.fault(setting, value):
        raise PriorError(f"{what} {fault}")
    return value
