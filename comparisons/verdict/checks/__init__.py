"""The four checks of an estimate, one a file. None runs EM: what they need of it, they ask of an `Estimate`."""

from comparisons.verdict.checks.check import Check as Check  # TRANSITIONAL: from checks.check
from comparisons.verdict.tolerances import float64_noise

rounding = float64_noise  # TRANSITIONAL: use tolerances.float64_noise
