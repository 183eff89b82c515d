"""Undoing label switching: `align` for arrays, `relabel` for anyone's trace."""

from comparisons.labels.account import Account, describe
from comparisons.labels.alignment import METHODS, Alignment, align
from comparisons.labels.diagnostics import Diagnostics, diagnose
from comparisons.labels.permutations import permute

__all__ = ["METHODS", "Account", "Alignment", "Diagnostics", "align", "describe", "diagnose", "permute"]
