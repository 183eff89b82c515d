"""Equivalence classes representatives (Papastamoulis and Iliopoulos, 2010): agree with one allocation of the rows."""

from collections.abc import Iterable

import numpy as np

from comparisons.labels.matching import Matching, cheapest
from comparisons.labels.responsibilities import Responsibilities, chunks


def ecr_of_allocations(allocations: np.ndarray, pivot: int, counts: np.ndarray, groups: np.ndarray) -> Matching:
    """ECR on sampled allocations (T, rows)."""
    labels = np.arange(len(groups))[:, None]
    runs = chunks(len(allocations), len(groups) * allocations.shape[1])
    return _ecr((allocations[run, None] == labels for run in runs), allocations[pivot], counts, groups)


def ecr_of_responsibilities(responsibilities: Responsibilities, counts: np.ndarray, groups: np.ndarray) -> Matching:
    """ECR on each row's most probable component."""
    members = (p == p.max(axis=1, keepdims=True) for p in responsibilities)
    return _ecr(members, responsibilities.at_pivot.argmax(axis=0), counts, groups)


def _ecr(members: Iterable[np.ndarray], target: np.ndarray, counts: np.ndarray, groups: np.ndarray) -> Matching:
    """costs[t, k, j] counts the rows that `target` puts in k and draw t does not put in j.

    `members` yields chunks (T, K, rows) that say whether a component holds a row.
    """
    k = len(groups)
    wanted = (target[:, None] == np.arange(k)) * counts[:, None]
    missed = np.concatenate([(~chunk).reshape(-1, len(target)).astype(np.float32) @ wanted for chunk in members])
    return cheapest(missed.reshape(-1, k, k).transpose(0, 2, 1).astype(float), groups)
