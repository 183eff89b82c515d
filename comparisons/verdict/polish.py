"""TRANSITIONAL: use `Shortfall` from `comparisons.verdict.by_em.shortfall`; it has the same fields."""

from comparisons.verdict.by_em.shortfall import Shortfall

Polish = Shortfall
