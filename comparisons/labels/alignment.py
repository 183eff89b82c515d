"""Relabelling arrays of draws against each other, with an account of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from comparisons.labels.account import METHOD_NAMES, Account
from comparisons.labels.diagnostics import Diagnostics, diagnose, finite
from comparisons.labels.distances import ordering
from comparisons.labels.ecr import ecr_of_allocations, ecr_of_responsibilities
from comparisons.labels.matching import Matching, ambiguous_share
from comparisons.labels.permutations import agreement, commonest, permute, switches
from comparisons.labels.responsibilities import EStep, Responsibilities
from comparisons.labels.series import Series
from comparisons.labels.stephens import stephens
from em import InputError, unknown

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
    responsibilities: EStep | None = None,
    inputs: Mapping[str, np.ndarray] | None = None,
    counts: np.ndarray | None = None,
    allocations: np.ndarray | None = None,
    pivot: int | None = None,
    order_by: np.ndarray | None = None,
    groups: Sequence[int] | np.ndarray | None = None,
    keep_overlap: bool = False,
) -> Alignment:
    """Give all draws (chain, draw, K, ...) one labelling. Every other method that the arguments allow is a check.

    responsibilities: maps a chunk of T draws, name -> (T, K, ...), to responsibilities (T, K, rows).
    inputs: further arrays (chain, draw, ...), whose chunks `responsibilities` gets beside those of the draws.
    counts: (rows,), how many observations each row stands for.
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
    chains, length, k = shape
    if pivot is not None and not 0 <= pivot < chains * length:
        raise InputError(f"pivot must be from 0 to {chains * length - 1}, not {pivot}")
    series = Series.of(draws, pivot, None if groups is None else _checked("groups", groups, (k,)))
    methods = _methods(series, responsibilities, inputs or {}, counts, allocations, order_by)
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
    e_step: EStep | None,
    inputs: Mapping[str, np.ndarray],
    counts: np.ndarray | None,
    allocations: np.ndarray | None,
    order_by: np.ndarray | None,
) -> dict[str, Callable[[], Matching]]:
    """The methods that the arguments allow, ready to run on the draws of all chains in a row."""
    chains, draws, k = series.shape
    groups = series.groups
    methods: dict[str, Callable[[], Matching]] = {}
    if e_step is not None:
        flat = {name: values.reshape(chains * draws, *values.shape[2:]) for name, values in inputs.items()}
        responsibilities = Responsibilities(series.draws | flat, e_step, series.pivot)
        row_counts = _counts(counts, responsibilities.at_pivot.shape[1])
        methods["stephens"] = lambda: stephens(responsibilities, row_counts, groups)
        methods["ecr"] = lambda: ecr_of_responsibilities(responsibilities, row_counts, groups)
    if allocations is not None:
        labels = _labels(allocations, series.shape).reshape(chains * draws, -1)
        methods["ecr"] = lambda: ecr_of_allocations(labels, series.pivot, _counts(counts, labels.shape[1]), groups)
    methods["pivot"] = series.matching
    if order_by is not None:
        keys = _checked("order_by", order_by, series.shape).reshape(chains * draws, k)
        methods["order"] = lambda: ordering(keys, groups)
    return methods


def _checked(name: str, values: Sequence[int] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}; its shape is {array.shape}")
    return array


def _counts(given: np.ndarray | None, rows: int) -> np.ndarray:
    counts = np.ones(rows) if given is None else _checked("counts", given, (rows,))
    return counts.astype(np.float32)


def _labels(allocations: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    labels = np.asarray(allocations)
    if labels.shape[:2] != shape[:2] or not labels.size or not np.isin(labels, np.arange(shape[2])).all():
        raise InputError(f"allocations must have shape (chain, draw, rows) and hold labels from 0 to {shape[2] - 1}")
    return labels
