"""The worst R-hat and effective sample sizes of a set of draws."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

_LEAST_DRAWS = 4  # of a chain, for ArviZ to split it
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Diagnostics:
    """Largest rank-normalised split R-hat; least bulk and tail ESS. Never NaN: a failure has R-hat inf and ESS 0."""

    rhat: float
    ess_bulk: float
    ess_tail: float

    @property
    def ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)


_FAILED = Diagnostics(math.inf, 0.0, 0.0)


def diagnose(draws: Mapping[str, np.ndarray]) -> Diagnostics:
    """The worst over all scalars of arrays (chain, draw, ...), leaving out those that are constant."""
    # Imported here because it loads xarray and pandas, which nothing else at array level needs.
    from arviz_stats.base import array_stats

    each = [
        Diagnostics(rhat, float(array_stats.ess(x)), float(array_stats.ess(x, method="tail", prob=(0.05, 0.95))))
        if math.isfinite(rhat := _rhat(x))
        else _FAILED
        for x in _varying_scalars(draws)
    ]
    if not each:
        size = float(math.prod(np.shape(next(iter(draws.values()), ()))[:2]))
        return Diagnostics(1.0, size, size)
    return Diagnostics(max(d.rhat for d in each), min(d.ess_bulk for d in each), min(d.ess_tail for d in each))


def worst_rhat(values: np.ndarray) -> float:
    """The R-hat that `diagnose` gives for one array, at half the cost."""
    return max(map(_rhat, _varying_scalars({"values": values})), default=1.0)


def varies(x: np.ndarray) -> np.ndarray:
    """Whether finite values change along the first axis by more than rounding."""
    return np.ptp(x, axis=0) > _ROUNDING * np.abs(x[0])


def finite(value: float) -> float | None:
    """A number for strict JSON."""
    return value if math.isfinite(value) else None


def _rhat(x: np.ndarray) -> float:
    from arviz_stats.base import array_stats

    if len(x) == 1:  # ArviZ wants two chains
        x = x[0, : x.size // 2 * 2].reshape(2, -1)
    if x.shape[1] < _LEAST_DRAWS or not np.isfinite(x).all() or (x == x[:, :1]).all():
        return math.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = float(array_stats.rhat(x))
    return math.inf if math.isnan(rhat) else rhat


def _varying_scalars(draws: Mapping[str, np.ndarray]) -> Iterator[np.ndarray]:
    """Each scalar's (chain, draw) array, once for all that are equal up to rounding."""
    seen = set()
    for values in map(np.asarray, draws.values()):
        for index in np.ndindex(values.shape[2:]):
            x = values[:, :, *index].astype(float)
            if not np.isfinite(x).all():
                if len(np.unique(x)) > 1 or np.isnan(x).any():
                    yield x
            elif varies(x.ravel()):
                key = hashlib.sha256(((x - x[0, 0]) / np.ptp(x)).astype(np.float32).tobytes()).digest()
                if key not in seen:
                    seen.add(key)
                    yield x
