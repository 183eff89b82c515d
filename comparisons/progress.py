"""How long work tells its caller where it stands."""

from collections.abc import Callable

type Progress = Callable[[str, float | None], None]
"""Called with what is being done, and the share of it that is finished if that is known."""


def silent(stage: str, share: float | None) -> None:
    """The default: library code prints nothing."""
