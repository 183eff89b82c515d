"""The check of someone's EM steps, from their table of iterations."""

from collections.abc import Sequence
from typing import Any

from comparisons.audits import history as histories
from comparisons.reports.results.steps import StepReport
from em import Family


def check_history(
    x: Any,
    history: Any,
    family: Family | None = None,
    *,
    k: int | None = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
) -> StepReport:
    """Check that each row follows from the one before by a true EM step, to the precision that it was printed with.

    `history` is a table or its file, with columns such as `weights_1` and `means_2_1` (component first), or a list
    of parameter mappings or a JSON file of one. Its first row is iteration 0.
    """
    found = histories.check_history(x, history, family, k=k, fixed=fixed, counts=counts, columns=columns, digits=digits)
    return StepReport.of(found)
