"""Relabelling the draws of a `pm.Model`, which itself says what belongs to each component."""
