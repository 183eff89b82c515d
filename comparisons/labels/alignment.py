"""Relabelling arrays of draws against each other, with an account of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from comparisons.labels.account import METHOD_NAMES, Account
from comparisons.labels.diagnostics import Diagnostics, diagnose, finite
from comparisons.labels.distances import ordering
from comparisons.labels.ecr import ecr_of_allocations, ecr_of_memberships
from comparisons.labels.matching import Matching, ambiguous_share
from comparisons.labels.memberships import Memberships, Responsibilities
from comparisons.labels.permutations import agreement, commonest, permute, switches
from comparisons.labels.series import Series
from comparisons.labels.stephens import stephens
from em.errors import InputError, unknown

METHODS = tuple(METHOD_NAMES)
_NEEDS = {"stephens": "responsibilities", "ecr": "allocations or responsibilities", "order": "a variable to order by"}


@dataclass(frozen=True)
class Alignment:
    """`draws[name][c, t, k]` is the input's `[c, t, permutations[c, t, k]]`; `diagnostics` are those of `draws`."""

    permutations: np.ndarray
    draws: dict[str, np.ndarray]
    account: Account
    diagnostics: Diagnostics
    overlap_share: float = 0.0
    """The share of draws that the method, taking each by itself, would have swapped because components overlap."""


@np.errstate(under="ignore")
def align(
    draws: Mapping[str, np.ndarray],
    *,
    method: str = "stephens",
    responsibilities: Responsibilities | None = None,
    row_weights: np.ndarray | None = None,
    allocations: np.ndarray | None = None,
    pivot: int | None = None,
    order_by: np.ndarray | None = None,
    groups: Sequence[int] | np.ndarray | None = None,
    keep_overlap: bool = False,
) -> Alignment:
    """Give all draws (chain, draw, K, ...) one labelling. Every other method that the arguments allow is a check.

    responsibilities: maps a chunk of T draws, name -> (T, K, ...), to membership probabilities (T, K, rows).
    row_weights: (rows,), how many observations each row stands for.
    allocations: (chain, draw, rows), labels from 0 to K - 1.
    pivot: the flat index of the draw to start from; by default a central one.
    order_by: (chain, draw, K), made ascending by the method "order".
    groups: K integers; components change places only within a group.
    keep_overlap: make "stephens" and "ecr" keep one labelling in a chain if overlap explains all their switches.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    draws = {name: np.asarray(values) for name, values in draws.items()}
    shape = _shape(draws)
    if pivot is not None and not 0 <= pivot < shape[0] * shape[1]:
        raise InputError(f"pivot must be from 0 to {shape[0] * shape[1] - 1}, not {pivot}")
    series = Series.of(draws, pivot, None if groups is None else _checked("groups", groups, shape[2:]))
    methods = _methods(series, responsibilities, row_weights, allocations, order_by)
    if method not in methods:
        raise InputError(f"the method {method!r} needs {_NEEDS[method]}")
    matching = methods.pop(method)()
    applied = matching.permutations
    if method == "pivot":
        applied = series.steadied(applied)
    elif keep_overlap and method != "order":
        applied = series.by_chain_if_steady(matching)
    permutations = applied.reshape(shape)
    relabelled = permute(draws, permutations)
    after = diagnose(relabelled)
    before = after if (permutations == permutations[0, 0]).all() else diagnose(draws)
    account = Account(
        method=method,
        chain_labellings=[list(commonest(chain)[0]) for chain in permutations],
        switches=switches(permutations),
        ambiguous_share=ambiguous_share(matching),
        agreement={name: agreement(applied, run().permutations) for name, run in methods.items()},
        rhat_before=finite(before.rhat),
        rhat_after=finite(after.rhat),
        ess_before=before.ess,
        ess_after=after.ess,
    )
    overlap_share = 0.0 if applied is matching.permutations else 1 - agreement(applied, matching.permutations)
    return Alignment(permutations, relabelled, account, after, overlap_share)


def _shape(draws: Mapping[str, np.ndarray]) -> tuple[int, ...]:
    shapes = {values.shape[:3] for values in draws.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) < 3 or 0 in shape:
        found = ", ".join(f"{name} {values.shape}" for name, values in draws.items()) or "none"
        raise InputError(f"draws must share the leading axes (chain, draw, K), none of them empty; found {found}")
    return shape


def _methods(
    series: Series,
    responsibilities: Responsibilities | None,
    row_weights: np.ndarray | None,
    allocations: np.ndarray | None,
    order_by: np.ndarray | None,
) -> dict[str, Callable[[], Matching]]:
    """The methods that the arguments allow, ready to run on the draws of all chains in a row."""
    shape, start, kinds = series.shape, series.pivot, series.groups
    n, k = shape[0] * shape[1], shape[2]
    methods: dict[str, Callable[[], Matching]] = {}
    if responsibilities is not None:
        memberships = Memberships(series.draws, responsibilities, start)
        weights = _row_weights(row_weights, memberships.at_pivot.shape[1])
        methods["stephens"] = lambda: stephens(memberships, weights, kinds)
        methods["ecr"] = lambda: ecr_of_memberships(memberships, weights, kinds)
    if allocations is not None:
        labels = _labels(allocations, shape).reshape(n, -1)
        methods["ecr"] = lambda: ecr_of_allocations(labels, start, _row_weights(row_weights, labels.shape[1]), kinds)
    methods["pivot"] = series.matching
    if order_by is not None:
        keys = _checked("order_by", order_by, shape).reshape(n, k)
        methods["order"] = lambda: ordering(keys, kinds)
    return methods


def _checked(name: str, values: Sequence[int] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}; its shape is {array.shape}")
    return array


def _row_weights(row_weights: np.ndarray | None, rows: int) -> np.ndarray:
    weights = np.ones(rows) if row_weights is None else _checked("row_weights", row_weights, (rows,))
    return weights.astype(np.float32)


def _labels(allocations: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    labels = np.asarray(allocations)
    if labels.shape[:2] != shape[:2] or not labels.size or not np.isin(labels, np.arange(shape[2])).all():
        raise InputError(f"allocations must have shape (chain, draw, rows) and hold labels from 0 to {shape[2] - 1}")
    return labels
