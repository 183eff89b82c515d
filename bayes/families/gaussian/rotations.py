"""Rotations in Cayley's coordinates: Q = (I + S)⁻¹ (I - S) for a skew-symmetric S, with one entry for each angle."""

import numpy as np
import pytensor.tensor as pt
from scipy.optimize import linear_sum_assignment

from bayes.arrays import Array, Tensor


def cayley(below: Tensor) -> tuple[Tensor, Tensor]:
    """The rotations for the lower triangles of S, (n, D, D), and the uniform log-density (Jauch et al. 2020)."""
    d = below.shape[-1]
    shifted = pt.eye(d) + below - below.mT
    inverse: Tensor = pt.linalg.inv(shifted)
    return 2 * inverse - pt.eye(d), -(d - 1) * pt.log(pt.linalg.det(shifted)).sum()


def involution(matrices: Array) -> Array:
    """From S to Q, and from Q to S."""
    identity = np.eye(matrices.shape[-1])
    return 2 * np.linalg.inv(identity + matrices) - identity


def nearest_to_identity(turns: Array) -> tuple[Array, Array]:
    """One order for the columns of orthogonal matrices, (n, D, D), and then a sign for each column, (n, D).

    The signs keep every pivot of I + Q at 1 or more, so Q is a rotation with small coordinates (Kahan 2006).
    """
    _, order = linear_sum_assignment((turns**2).sum(0), maximize=True)
    rest, signs = turns[:, :, order], np.empty(turns.shape[:2])
    for i in range(len(order)):
        signs[:, i] = np.copysign(1, rest[:, 0, 0])
        pivots = rest[:, :1, :1] + signs[:, i, None, None]
        rest = rest[:, 1:, 1:] - rest[:, 1:, :1] * rest[:, :1, 1:] / pivots
    return order, signs
