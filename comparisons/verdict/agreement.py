"""TRANSITIONAL: use `Row` and `rows` from `posterior.table`, and `agreement` from `posterior.agreement`."""

from comparisons.verdict.posterior.agreement import agreement
from comparisons.verdict.posterior.table import Row as Row
from comparisons.verdict.posterior.table import rows as rows

verdict = agreement
