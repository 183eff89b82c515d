"""The covariances of a curved structure that best fit given ones (Celeux and Govaert 1995).

They minimise Σ size × (log|Σ| + tr(Σ⁻¹ S)). With the axes held, volumes and shapes have closed forms. With those held,
so has the rotation of any two axes (Flury and Gautschi 1986). Rotations keep their digits in columns of any scale.
"""

import math

import numpy as np

from em.arrays import Array
from em.kernels.compiled import kernel

_SETTLED = 1e-11  # as a correlation, or a change in a logarithm: far below what differences for standard errors see
_ROUNDING = 1e-15
_MOST_SWEEPS = 200  # ten are usual
_LEAST_SPREAD = 1e-300  # stands for 0, and for what rounding makes negative


@kernel
def best_axes(
    covariances: Array, sizes: Array, guides: Array, one_volume: bool, one_shape: bool, one_orientation: bool
) -> tuple[Array, Array]:
    """For S sets of K covariances: the axes as columns, (S, K, D, D), and the variances along them, (S, K, D).

    One orientation starts from the best of the principal axes of `guides`, (S, any, D, D), or else stays the identity.
    """
    n_sets, k, d, _ = covariances.shape
    axes, variances = np.empty((n_sets, k, d, d)), np.empty((n_sets, k, d))
    turned, trial = np.empty((k, d, d)), np.empty((d, d))
    for s in range(n_sets):
        if one_orientation:
            _set_identity(axes[s, 0])
            least = np.inf
            for guide in guides[s]:
                _principal_axes(guide, trial, turned[:1])
                _turn(covariances[s], trial, turned)
                misfit = _fit_variances(turned, sizes[s], one_volume, one_shape, variances[s])
                if misfit < least:
                    least = misfit
                    _copy(trial, axes[s, 0])
            _turn(covariances[s], axes[s, 0], turned)
        else:
            for c in range(k):
                _principal_axes(covariances[s, c], axes[s, c], turned[c : c + 1])
        for _ in range(_MOST_SWEEPS):
            _fit_variances(turned, sizes[s], one_volume, one_shape, variances[s])
            if not (one_orientation and len(guides[s]) and _sweep(turned, sizes[s], variances[s], axes[s, 0])):
                break
        for c in range(1, k if one_orientation else 0):
            _copy(axes[s, 0], axes[s, c])
    return axes, variances


@kernel
def _fit_variances(turned: Array, sizes: Array, one_volume: bool, one_shape: bool, variances: Array) -> float:
    """Write the best variances along the axes in which the covariances are given, and return Σ size × log|Σ| / D."""
    k, d = variances.shape
    volumes, shapes = np.zeros(k), variances
    for c in range(k):
        for i in range(d):
            volumes[c] += 1.0 if one_volume else max(turned[c, i, i], _LEAST_SPREAD)
    for _ in range(_MOST_SWEEPS):
        for c in range(k):
            for i in range(d):
                shapes[c, i] = max(turned[c, i, i], _LEAST_SPREAD)
        for i in range(d if one_shape else 0):
            pooled = 0.0
            for c in range(k):
                pooled += sizes[c] * (shapes[c, i] / volumes[c])
            shapes[:, i] = pooled
        change = total = n = 0.0
        for c in range(k):
            _to_unit_product(shapes[c])
            volume = 0.0
            for i in range(d):
                volume += max(turned[c, i, i], _LEAST_SPREAD) / shapes[c, i] / d
            change, volumes[c] = max(change, abs(volume / volumes[c] - 1)), volume
            total, n = total + sizes[c] * volume, n + sizes[c]
        if one_volume:
            volumes[:] = total / n
        if one_volume or not one_shape or not change > _SETTLED:
            break
    misfit = 0.0
    for c in range(k):
        misfit += sizes[c] * math.log(volumes[c])
        for i in range(d):
            variances[c, i] = volumes[c] * shapes[c, i]
    return misfit


@kernel
def _to_unit_product(values: Array) -> None:
    mean_log = 0.0
    for value in values:
        mean_log += math.log(value) / len(values)
    for i in range(len(values)):
        values[i] *= math.exp(-mean_log)


@kernel
def _principal_axes(matrix: Array, axes: Array, turned: Array) -> None:
    """Jacobi's method, as the case of one component. The least variance comes first."""
    rising, size = np.empty((1, len(matrix))), np.ones(1)
    for i in range(len(matrix)):
        rising[0, i] = i + 1
    _set_identity(axes)
    _copy(matrix, turned[0])
    for _ in range(_MOST_SWEEPS):
        if not _sweep(turned, size, rising, axes):
            break


@kernel
def _sweep(turned: Array, sizes: Array, variances: Array, axes: Array) -> bool:
    """Rotate each pair of axes to its best angle, and the covariances with them. Returns whether any was far off."""
    moved = False
    for i in range(len(axes)):
        for j in range(i):
            across = along = scale = 0.0
            for c in range(len(turned)):
                pull = sizes[c] * (1 / variances[c, i] - 1 / variances[c, j])
                across += pull * turned[c, i, j]
                along += pull * (turned[c, j, j] - turned[c, i, i])
                scale += abs(pull) * math.sqrt(abs(turned[c, i, i])) * math.sqrt(abs(turned[c, j, j]))
            misfit = max(abs(across), -along) / scale
            moved |= misfit > _SETTLED
            if misfit > _ROUNDING:
                angle = math.atan2(-2 * across, along) / 2
                cosine, sine = math.cos(angle), math.sin(angle)
                _rotate(axes, i, j, cosine, sine)
                for matrix in turned:
                    _rotate(matrix, i, j, cosine, sine)
                    _rotate(matrix.T, i, j, cosine, sine)
    return moved


@kernel
def _rotate(matrix: Array, i: int, j: int, cosine: float, sine: float) -> None:
    for row in range(len(matrix)):
        first, second = matrix[row, i], matrix[row, j]
        matrix[row, i], matrix[row, j] = cosine * first + sine * second, cosine * second - sine * first


@kernel
def _turn(covariances: Array, axes: Array, turned: Array) -> None:
    """axesᵀ S axes."""
    d = len(axes)
    turned[:] = 0.0
    for c in range(len(covariances)):
        for row in range(d):
            for j in range(d):
                product = 0.0
                for inner in range(d):
                    product += covariances[c, row, inner] * axes[inner, j]
                for i in range(d):
                    turned[c, i, j] += axes[row, i] * product


@kernel
def _set_identity(matrix: Array) -> None:
    matrix[:] = 0.0
    for i in range(len(matrix)):
        matrix[i, i] = 1.0


@kernel
def _copy(source: Array, target: Array) -> None:
    """Assigning a slice would take numba seconds to compile."""
    for i in range(len(source)):
        for j in range(len(source)):
            target[i, j] = source[i, j]
