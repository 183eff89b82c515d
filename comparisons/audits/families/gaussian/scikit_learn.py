"""A fitted GaussianMixture as a mapping of parameters. scikit-learn itself is never imported."""

from typing import Any

import numpy as np

from em import Array, InputError, Structure

_SCALERS = ("StandardScaler", "RobustScaler", "MaxAbsScaler", "MinMaxScaler")


def is_estimator(fitted: Any) -> bool:
    return hasattr(fitted, "get_params")


def is_a(fitted: Any, class_name: str) -> bool:
    return class_name in (kind.__name__ for kind in type(fitted).__mro__)


def as_mapping(fitted: Any) -> dict[str, Any]:
    """The parameters in the data's own units. `lower_bound_` is a stale mean, and no claim."""
    steps = _steps(fitted)
    column_names = getattr(next(iter(steps.values())), "feature_names_in_", None)
    _, mixture = steps.popitem()
    _check_mixture(mixture)
    means = np.array(mixture.means_, float)
    units = np.ones(means.shape[1])
    for name, scaler in reversed(steps.items()):
        scale, shift = _inverse(name, scaler)
        means = means * scale + shift
        units = units * scale
    spherical_only_when_scaled = mixture.covariance_type == Structure.SPHERICAL and np.ptp(units) > 0
    return {
        "parameters": {
            "weights": np.array(mixture.weights_, float),
            "means": means,
            "covariances": as_matrices(mixture.covariances_, mixture.covariance_type, means) * np.outer(units, units),
        },
        "ridge": mixture.reg_covar * units**2,
        "covariance": mixture.covariance_type,
        "units": tuple(units.tolist()) if spherical_only_when_scaled else (),
        "columns": None if column_names is None else list(column_names),
    }


def _steps(fitted: Any) -> dict[str, Any]:
    """Those of a Pipeline that do something, or the lone estimator."""
    steps = getattr(fitted, "steps", [("", fitted)])
    return {name: step for name, step in steps if step not in (None, "passthrough")}


def _check_mixture(mixture: Any) -> None:
    if is_a(mixture, "StepMix"):
        raise InputError("a StepMix cannot be audited in a pipeline; audit it on the transformed data")
    if not is_a(mixture, "GaussianMixture"):
        raise InputError(
            f"only a GaussianMixture's maximum-likelihood fit can be audited, not a {type(mixture).__name__}"
        )
    if not hasattr(mixture, "means_"):
        raise InputError("this GaussianMixture has not been fitted")


def as_matrices(covariances: Any, covariance_type: str, means: Array) -> Array:
    """(K, D, D), from the short form that scikit-learn has for each structure."""
    k, d = means.shape
    given = np.array(covariances, float)
    if covariance_type in (Structure.FULL, Structure.TIED):
        # In float32 the two triangles differ, and the estimator's own density reads only the lower one.
        return np.broadcast_to(np.tril(given) + np.tril(given, -1).mT, (k, d, d))
    return given.reshape(k, -1, 1) * np.eye(d)


def _inverse(name: str, scaler: Any) -> tuple[Array | float, Array | float]:
    """The scale and shift that undo a scaler."""
    kind = type(scaler).__name__
    if kind not in _SCALERS or getattr(scaler, "clip", False):
        raise InputError(
            f"the pipeline's step {name!r} ({kind}) is not a plain rescaling of columns ({', '.join(_SCALERS)}, "
            "without clipping); audit the GaussianMixture itself on the transformed data"
        )
    if kind == "MinMaxScaler":
        return 1 / scaler.scale_, -scaler.min_ / scaler.scale_
    scale = 1.0 if scaler.scale_ is None else scaler.scale_
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return scale, 0.0 if centre is None else centre
