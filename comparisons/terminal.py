"""Plain text for a terminal: safe names, aligned tables, wrapped paragraphs."""

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len

WIDTH = 100


def printable(text: object) -> str:
    """The text with control and direction characters spelled out, so that none can steer the terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in str(text))


def paragraph(text: str, lead: str = "") -> str:
    """Wrap a paragraph, hanging it from `lead`."""
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Columns aligned on the left, with a rule under the header."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def labelled(sections: Mapping[str, str | None]) -> str:
    """A paragraph for each section that has any text, hanging from its label."""
    return "\n".join(paragraph(text, f"{label:8}") for label, text in sections.items() if text)


def blocks(*parts: str | None) -> str:
    """Those that have any text, with an empty line between them."""
    return "\n\n".join(filter(None, parts))
