"""Applying and comparing permutations, with relabelled[..., k] = draws[..., permutation[..., k]]."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np


def reorder(values: np.ndarray, permutations: np.ndarray) -> np.ndarray:
    """Relabel values (*draws, K, ...) by permutations (*draws, K)."""
    draws = np.indices(permutations.shape, sparse=True)[:-1]
    return np.asarray(values)[(*draws, permutations)]


def reorder_axes(values: np.ndarray, permutations: np.ndarray, axes: Iterable[int]) -> np.ndarray:
    """Relabel values (chain, draw, ...) along each of these axes."""
    for axis in axes:
        values = np.moveaxis(reorder(np.moveaxis(values, axis, 2), permutations), 2, axis)
    return values


def permute(draws: Mapping[str, np.ndarray], permutations: np.ndarray) -> dict[str, np.ndarray]:
    """Relabel every array (chain, draw, K, ...) by permutations (chain, draw, K)."""
    return {name: reorder(values, np.asarray(permutations)) for name, values in draws.items()}


def inverse(permutations: np.ndarray) -> np.ndarray:
    """The new label of each old one, which is what an allocation variable needs."""
    return np.argsort(permutations, axis=-1)


def switches(permutations: np.ndarray) -> list[int]:
    """Per chain of permutations (chain, draw, K), how many differ from the one before."""
    return np.diff(permutations, axis=1).any(axis=2).sum(axis=1).tolist()


def commonest(permutations: np.ndarray) -> tuple[tuple[int, ...], float]:
    """The most frequent of permutations (T, K), and its share."""
    permutation, count = Counter(map(tuple, permutations.tolist())).most_common(1)[0]
    return permutation, count / len(permutations)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The share of draws on which two sets of permutations (T, K) are equal, up to one global permutation."""
    return commonest(reorder(inverse(first), second))[1]
