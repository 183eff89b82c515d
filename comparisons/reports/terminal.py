"""TRANSITIONAL: import from `comparisons.terminal`."""

from comparisons.terminal import table as table
