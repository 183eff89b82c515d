"""Equal rows counted together. `em` does so too, and a fault in either would show as a gap between the likelihoods."""

import numpy as np

from bayes.arrays import Array

_TRIAL_ROWS = 8192  # fewer take under a millisecond as they are
_WORTHWHILE = 0.01  # so many repeats among those mean that there are under 400,000 distinct rows in all


def has_many_repeats(values: Array) -> bool:
    if len(values) <= _TRIAL_ROWS:
        return False
    trial = values[np.linspace(0, len(values) - 1, _TRIAL_ROWS).astype(int)]
    _, counts = tallied(trial, np.ones(_TRIAL_ROWS))
    return len(counts) < (1 - _WORTHWHILE) * _TRIAL_ROWS


def tallied(values: Array, counts: Array) -> tuple[Array, Array]:
    """The distinct rows, and the total count of each. Hashing is many times faster than `np.unique`'s sort of rows."""
    import pyarrow  # small data need not wait for it

    columns = {str(j): column for j, column in enumerate(values.T)}
    table = pyarrow.table(columns | {"counts": counts})
    totals = table.group_by(list(columns), use_threads=False).aggregate([("counts", "sum")])
    return np.column_stack([totals[name].to_numpy() for name in columns]), np.array(totals["counts_sum"], float)
