"""Pieces of sentences."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

type Spelling = Callable[[str, object], str]
"""How to write an option, given its keyword and its value or None."""


def some_of(items: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    listed = ", ".join(items[:most])
    return f"{listed} and {len(items) - most} more" if len(items) > most else listed


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def _as_keyword(keyword: str, value: object) -> str:
    return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_keyword)


def option(keyword: str, value: object = None) -> str:
    """An option as the reader of a message would type it. A value is a word, a number or a list of column names."""
    return _spelling.get()(keyword, value)


@contextmanager
def options_spelled(spelling: Spelling) -> Iterator[None]:
    """Within this block, messages name options in another way than as Python's keywords."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
