"""Priors: each family's defaults, with the user's changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes.arrays import Array, Named


class PriorError(ValueError):
    """A prior that cannot be used."""


@dataclass(frozen=True)
class Prior:
    """A distribution for one parameter. Every setting leads with the component axis."""

    distribution: str
    settings: Named
    above: Mapping[str, float] | None = None
    """The settings whose lower limit is not 0."""
    shared: bool = False

    def __str__(self) -> str:
        return f"{self.distribution}({', '.join(f'{name} {_text(value)}' for name, value in self.settings.items())})"


def _text(value: Array) -> str:
    if (value == value[0]).all():
        value = value[0] if value.ndim > 1 and (value != value.flat[0]).any() else value.flat[0]
    return np.array2string(np.asarray(value), formatter={"all": "{:.4g}".format}, separator=", ").replace("\n", "")


def with_changes(defaults: dict[str, Prior], changes: Any) -> dict[str, Prior]:
    """`changes` is such as {"weights": {"concentration": 4}}; a value is one for all components, or one for each."""
    priors = dict(defaults)
    for name, settings in _items(changes or {}, defaults, "the prior"):
        for setting, value in _items(settings, priors[name].settings, f"the prior of {name!r}"):
            checked = _checked(priors[name], setting, value, f"the prior's {name}.{setting}")
            priors[name] = replace(priors[name], settings=priors[name].settings | {setting: checked})
    return priors


def _items(given: Any, known: Mapping[str, Any], what: str) -> Any:
    if not isinstance(given, Mapping) or not given.keys() <= known.keys():
        raise PriorError(f"{what} must be a mapping with some of the keys {', '.join(map(repr, known))}, not {given!r}")
    return given.items()


def _checked(prior: Prior, setting: str, given: Any, what: str) -> Array:
    shape, least = prior.settings[setting].shape, (prior.above or {}).get(setting, 0)
    try:
        value = np.array(given, float)
        value = np.broadcast_to(value[:, None] if value.ndim == 1 and shape[1:] == (1,) else value, shape).copy()
    except (TypeError, ValueError):
        raise PriorError(f"{what} must be a number, or numbers that fit the shape {shape}") from None
    if not (np.isfinite(value) & (value > least)).all():
        raise PriorError(f"{what} must be finite and above {least:g}")
    if prior.shared and (value != value[0]).any():
        raise PriorError(f"{what} is shared, so it cannot differ between components")
    return value
