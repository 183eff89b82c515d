"""Judging code in any language, from the table of its parameters by iteration."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

import numpy as np

from comparisons.audits import precision
from comparisons.audits.given import family_of
from comparisons.audits.steps import StepReport, as_points, wrong_step
from comparisons.files.reading import read_table
from em.arrays import Array
from em.errors import InputError
from em.families.base import Family
from em.inputs import cells
from em.inputs.parameters import flattened
from em.inputs.tables import as_table
from em.inputs.values import numeric
from em.problem import Problem, prepare
from em.result import Finding
from em.step import step
from em.storage import read_json

_ENTRY = re.compile(r"(probs:.+?)[\[_.](\d+[,_.] ?\d+)\]?|([a-z]+)[\[_.]?(\d+(?:[,_.] ?\d+)*)\]?")
_NOT_PARAMETERS = ("iteration", "iter", "step", "row_names", "log_likelihood", "loglik")
_ROUNDING_TRIALS = 16


def check_history(
    x: Any, history: Any, family: Family | None = None, *, k: int | None = None, fixed: Any = None, counts: Any = None,
    columns: Sequence[str] | None = None, digits: int | None = None,
) -> StepReport:  # fmt: skip
    """Check that each row follows from the one before by a true EM step, to the precision that it was printed with.

    `history` is a table or its file, with columns such as `weights_1` and `means_2_1` (component first), or a list
    of parameter mappings or a JSON file of one. Its first row is iteration 0.
    """
    given = _parameters(history)
    lead = next(iter(given.values())).shape[:2] if "weights" not in given else given["weights"].shape
    if len(lead) != 2 or lead[0] < 2 or k not in (None, lead[1]):
        raise InputError("the history needs at least two rows, each with a value for every component")
    family = family or family_of(as_table(x), given, lead, counts, columns)
    problem = prepare(x, family, lead[1], fixed=fixed, counts=counts, columns=columns)
    model, points = problem.model, as_points(problem.model, given, lead, problem.model.held)
    if absent := [name for name, value in model.unpack(points).items() if np.isnan(value).any()]:
        raise InputError(
            f"the history lacks values of {' and '.join(map(repr, absent))}; add them, or give them with --fix"
        )
    slack, rng = precision.slack(model, given, lead, digits), np.random.default_rng(0)
    for t in range(1, len(points)):
        before = model.normalise(points[t - 1])
        if not np.isfinite(step(model, problem.data, before[None]).log_likelihood[0]):
            raise InputError(f"iteration {t - 1} has no finite likelihood, so the step from it cannot be checked")
        if wrong := wrong_step(problem, before, points[t], slack[t] + _carried(problem, before, slack[t - 1], rng)):
            finding = Finding("wrong_step", f"The first wrong step is from iteration {t - 1} to {t}: {wrong[1]}")
            return StepReport({"matches_em": False}, len(points) - 1, (finding,), wrong[0], t)
    return StepReport({"matches_em": True}, len(points) - 1)


def _carried(problem: Problem, before: Array, slack: Array, rng: np.random.Generator) -> Array:
    """How far the rounding of one row can move the step from it: several times the most seen in random trials."""
    model = problem.model
    signs = rng.choice([-1, 1], (_ROUNDING_TRIALS, *before.shape))
    afters = step(model, problem.data, model.normalise(np.concatenate([before[None], before + signs * slack]))).after
    return 3 * np.abs(afters[1:] - afters[0]).max(0)


def _parameters(history: Any) -> dict[str, Array]:
    """Each parameter's values, (iterations, K, ...)."""
    if isinstance(history, str | PathLike):
        history = (
            read_json(history) if fspath(history).lower().endswith(".json") else read_table(fspath(history)).columns
        )
    if isinstance(history, Sequence) and history and all(isinstance(row, Mapping) for row in history):
        rows = [flattened(row) for row in history]
        return {name: numeric(name, [row.get(name) for row in rows]) for name in rows[0] if name not in _NOT_PARAMETERS}
    table = as_table(history)
    entries: dict[str, dict[tuple[int, ...], Array]] = defaultdict(dict)
    for column in (name for name in table if name.lower() not in _NOT_PARAMETERS):
        if not (found := _ENTRY.fullmatch(column) or _ENTRY.fullmatch(column.lower())):
            raise InputError(
                f"in the history, name {column!r} by its parameter and component, such as weights_1 or means_2"
            )
        try:
            values = cells.numbers(table[column], column)
        except InputError as error:
            raise InputError(f"in the history, {error}") from None
        entries[found[1] or found[3]][tuple(map(int, re.findall(r"\d+", found[2] or found[4])))] = values
    if not entries:
        raise InputError("the history has no parameters")
    return {name: _assembled(name, by_index) for name, by_index in entries.items()}


def _assembled(name: str, by_index: dict[tuple[int, ...], Array]) -> Array:
    """Indices may start at 0 or at 1."""
    indices = sorted(by_index)
    shape = tuple(len(set(axis)) for axis in zip(*indices, strict=False))
    if len(set(map(len, indices))) > 1 or np.prod(shape) != len(indices):
        raise InputError(f"the history lacks some columns of {name!r}")
    return np.column_stack([by_index[index] for index in indices]).reshape(-1, *shape)
