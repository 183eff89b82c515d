"""TRANSITIONAL: `reports/results/` now shows results, and `api/` holds the public functions that return them.

Drop this base, `kind`, `__repr__`, `to_dict`, `to_csv`, `exit_status`, and each wrapper that `api/` does not call.
"""

from typing import ClassVar


class Displayable:
    kind: ClassVar[str]
