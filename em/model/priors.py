"""Priors, as plain numbers. With one, the loop climbs to the posterior's mode.

Every setting leads with the component axis. Log-densities leave out their constants, which move no mode.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from em.arrays import Array
from em.errors import InputError

type Settings = dict[str, dict[str, Array]]
"""By parameter, and then by setting."""

SHARED = "is shared, so it cannot differ between components"


@dataclass(frozen=True)
class Distribution(ABC):
    """Of one parameter. Its settings are the fields that are not keyword-only."""

    peaks_at_zero: ClassVar[tuple[str, ...]] = ()
    """The settings that make the density infinite on a boundary if they are under 1."""

    @abstractmethod
    def log_density(self, values: Array) -> Array:
        """Terms, (..., K, any), that add up to that of the values, (..., K, *shape)."""

    @property
    def settings(self) -> dict[str, Array]:
        return {own.name: getattr(self, own.name) for own in fields(self) if not own.kw_only}

    def repeated(self, k: int) -> Self:
        """One component's settings, for each of K."""
        return replace(self, **{name: np.repeat([value], k, 0).astype(float) for name, value in self.settings.items()})

    def fault(self, setting: str) -> str | None:
        """What a setting must be, if it is not."""
        return unless_above(0, getattr(self, setting))


def unless_above(least: float, value: Array) -> str | None:
    return None if (value > least).all() else f"must be finite and above {least:g}"


@dataclass(frozen=True)
class Normal(Distribution):
    mean: Any
    sd: Any

    def log_density(self, values: Array) -> Array:
        return -(((values - self.mean) / self.sd) ** 2) / 2

    def fault(self, setting: str) -> str | None:
        return None if setting == "mean" else super().fault(setting)


@dataclass(frozen=True)
class LogNormal(Normal):
    """`mean` and `sd` are the logarithm's."""

    def log_density(self, values: Array) -> Array:
        return super().log_density(np.log(values)) - np.log(values)


@dataclass(frozen=True)
class CentredNormal(Normal):
    """Of coefficients. The first entry's settings are those of the linear predictor at the terms' `centre`."""

    centre: tuple[float, ...] = field(default=(), kw_only=True)
    alike: bool = field(default=False, kw_only=True)
    """Whether the coefficients add up to 0 over the components, and must all have one prior."""

    def centred(self, values: Array) -> Array:
        return np.concatenate([(values @ (1, *self.centre))[..., None], values[..., 1:]], axis=-1)

    def log_density(self, values: Array) -> Array:
        return super().log_density(self.centred(values))

    def fault(self, setting: str) -> str | None:
        value = self.settings[setting]
        if self.alike and (value != (value[0] if setting == "sd" else 0)).any():
            return "must treat the components alike: one sd for each term, and a mean of 0"
        return super().fault(setting)


@dataclass(frozen=True)
class Gamma(Distribution):
    shape: Any
    rate: Any
    peaks_at_zero = ("shape",)

    def log_density(self, values: Array) -> Array:
        return _times_log(self.shape - 1, values) - self.rate * values


@dataclass(frozen=True)
class Beta(Distribution):
    alpha: Any
    beta: Any
    peaks_at_zero = ("alpha", "beta")

    def log_density(self, values: Array) -> Array:
        return _times_log(self.alpha - 1, values) + _times_log(self.beta - 1, 1 - values)


@dataclass(frozen=True)
class Dirichlet(Distribution):
    """Of the weights. It acts as `concentration` - 1 more rows in each component."""

    concentration: Any
    peaks_at_zero = ("concentration",)

    def log_density(self, values: Array) -> Array:
        return _times_log(self.concentration - 1, values)


@dataclass(frozen=True)
class SymmetricDirichlet(Dirichlet):
    """Of each component's own proportions."""

    def log_density(self, values: Array) -> Array:
        return _times_log(self.concentration[:, None] - 1, values)


@dataclass(frozen=True)
class InverseChi(Distribution):
    """Of an sd whose square is `scale` / χ²(df)."""

    df: Any
    scale: Any
    shared: bool = field(default=False, kw_only=True)

    @property
    def extra_rows(self) -> Array:
        """At its mode, the prior acts as so many more rows in each component. One that they share counts once."""
        return (self.df + 1) / self._copies

    @property
    def extra_squares(self) -> Array:
        return self.scale / self._copies

    @property
    def _copies(self) -> int:
        return len(self.df) if self.shared else 1

    def log_density(self, values: Array) -> Array:
        return -self.extra_rows * np.log(values) - self.extra_squares / values**2 / 2

    def fault(self, setting: str) -> str | None:
        value = self.settings[setting]
        return SHARED if self.shared and (value != value[0]).any() else super().fault(setting)


@dataclass(frozen=True)
class Prior:
    """A distribution for the weights, and for each of the family's parameters. That of `probs` is `probs:a`'s too."""

    distributions: Mapping[str, Distribution]

    def of(self, name: str) -> Distribution:
        return self.distributions[name.partition(":")[0]]

    @property
    def settings(self) -> Settings:
        return {name: distribution.settings for name, distribution in self.distributions.items()}

    def changed(self, changes: Any) -> "Prior":
        distributions = {}
        for name, settings in with_changes(self.settings, changes).items():
            distributions[name] = replace(self.distributions[name], **settings)
            for setting in settings:
                if fault := distributions[name].fault(setting):
                    raise InputError(f"the prior's {name}.{setting} {fault}")
        return Prior(distributions)

    def with_a_mode(self) -> Self:
        """This prior, unless it leaves the posterior without a highest point."""
        for name, distribution in self.distributions.items():
            for setting in distribution.peaks_at_zero:
                if (distribution.settings[setting] < 1).any():
                    raise InputError(
                        f"a MAP needs the prior's {name}.{setting} to be 1 or more; below that, the density is "
                        "infinite on a boundary"
                    )
        return self


def with_changes(defaults: Settings, changes: Any) -> Settings:
    """`changes` is such as {"weights": {"concentration": 4}}; a value is one for all components, or one for each."""
    settings = dict(defaults)
    for name, own in _mapping(changes or {}, defaults, "the prior").items():
        given = _mapping(own, defaults[name], f"the prior of {name!r}")
        settings[name] = defaults[name] | {
            setting: _shaped(f"the prior's {name}.{setting}", value, defaults[name][setting].shape)
            for setting, value in given.items()
        }
    return settings


def _mapping(given: Any, known: Mapping[str, Any], what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not given.keys() <= known.keys():
        raise InputError(f"{what} must be a mapping with some of the keys {', '.join(map(repr, known))}, not {given!r}")
    return given


def _shaped(what: str, given: Any, shape: tuple[int, ...]) -> Array:
    try:
        value = np.array(given, float)
        if value.ndim == 1 and shape[1:] == (1,):  # with one column, a flat list can only be by component
            value = value[:, None]
        value = np.broadcast_to(value, shape).copy()
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number, or numbers that fit the shape {shape}") from None
    if not np.isfinite(value).all():
        raise InputError(f"{what} must be finite")
    return value


def _times_log(factor: Array, values: Array) -> Array:
    """With 0 × log 0 = 0."""
    return factor * np.log(np.where(factor == 0, 1, values))
