"""A fitted scikit-learn estimator as a mapping of parameters. scikit-learn itself is never imported."""

from typing import Any

import numpy as np

from em import Array, InputError

_SCALERS = ("StandardScaler", "RobustScaler", "MaxAbsScaler", "MinMaxScaler")


def is_estimator(fitted: Any) -> bool:
    return hasattr(fitted, "get_params")


def as_mapping(fitted: Any) -> dict[str, Any]:
    """The parameters in the data's own units. `lower_bound_` is a stale mean, and no claim."""
    steps = [
        (name, step) for name, step in getattr(fitted, "steps", [("", fitted)]) if step not in (None, "passthrough")
    ]
    mixture = steps[-1][1]
    if "GaussianMixture" not in (kind.__name__ for kind in type(mixture).__mro__):
        raise InputError(
            f"only a GaussianMixture's maximum-likelihood fit can be audited, not a {type(mixture).__name__}"
        )
    if not hasattr(mixture, "means_"):
        raise InputError("this GaussianMixture has not been fitted")
    means, covariances, structure = np.array(mixture.means_, float), _covariances(mixture), mixture.covariance_type
    units = np.ones(means.shape[1])
    for name, step in reversed(steps[:-1]):
        scale, shift = _inverse(name, step)
        means, units = means * scale + shift, units * scale
    names = getattr(steps[0][1], "feature_names_in_", None)
    return {
        "parameters": {
            "weights": np.array(mixture.weights_, float),
            "means": means,
            "covariances": covariances * np.outer(units, units),
        },
        "ridge": mixture.reg_covar * units**2,
        "covariance": structure,
        "units": tuple(units.tolist()) if structure == "spherical" and np.ptp(units) else (),
        "columns": None if names is None else list(names),
    }


def _covariances(mixture: Any) -> Array:
    (k, d), given = mixture.means_.shape, np.array(mixture.covariances_, float)
    if mixture.covariance_type in ("full", "tied"):
        # In float32 the two triangles differ, and the estimator's own density reads only the lower one.
        return np.broadcast_to(np.tril(given) + np.tril(given, -1).mT, (k, d, d))
    return given.reshape(k, -1, 1) * np.eye(d)


def _inverse(name: str, step: Any) -> tuple[Any, Any]:
    """The scale and shift that undo a scaler."""
    kind = type(step).__name__
    if kind not in _SCALERS or getattr(step, "clip", False):
        raise InputError(
            f"the pipeline's step {name!r} ({kind}) is not a plain rescaling of columns ({', '.join(_SCALERS)}, "
            "without clipping); audit the GaussianMixture itself on the transformed data"
        )
    if kind == "MinMaxScaler":
        return 1 / step.scale_, -step.min_ / step.scale_
    centre = getattr(step, "mean_", None) if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return 1 if step.scale_ is None else step.scale_, 0 if centre is None else centre
