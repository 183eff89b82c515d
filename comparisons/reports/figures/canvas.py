"""What the figures share: size, colours, the legend, and users' words as plain text."""

import math
import textwrap
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from comparisons.terminal import printable

WIDTH = 9.0
EM = "#d55e00"
POSTERIOR = "#0072b2"
MAP = "#009e73"
DATA = "#ccd1d7"
INK = "#30363d"
_COMPONENTS = ("#7b3294", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#8c510a", "#999933", "#666666")
_LONGEST_LABEL = 44
_LONGEST_LINE = 125  # characters of a note that fit the width


def panels(
    height: float,
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = WIDTH,
    sharex: bool = False,
    sharey: bool | Literal["row"] = False,
) -> tuple[Figure, np.ndarray]:
    """A figure and its axes, (rows, columns)."""
    figure = blank(height, width)
    return figure, panels_on(figure, rows, columns, sharex=sharex, sharey=sharey)


def blank(height: float = 1, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def panels_on(
    figure: FigureBase, rows: int = 1, columns: int = 1, *, sharex: bool = False, sharey: bool | Literal["row"] = False
) -> np.ndarray:
    """The axes, (rows, columns), of a figure or of a part of one."""
    grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return grid


def panel(height: float, *, width: float = WIDTH) -> tuple[Figure, Axes]:
    """A figure and its one axes."""
    figure, [[axes]] = panels(height, width=width)
    return figure, axes


def with_legend(figure: Figure, columns: int = 6) -> Figure:
    """One legend under all panels, with each label once."""
    entries = {
        label: mark for axes in figure.axes for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    return figure


def add_notes(figure: FigureBase, notes: list[str]) -> None:
    """Above the panels, each on lines of its own."""
    lines = [line for note in notes for line in textwrap.wrap(note, _LONGEST_LINE, break_long_words=False)]
    if lines:
        figure.suptitle("\n".join(lines), fontsize=9)


def colour(component: int) -> str:
    return _COMPONENTS[component % len(_COMPONENTS)]


def component_label(component: int, k: int, noun: str = "component") -> str | None:
    """None where the colours repeat, so that a legend would mislead."""
    return f"{noun} {component + 1}" if k <= len(_COMPONENTS) else None


def literal(words: object, longest: int = _LONGEST_LABEL) -> str:
    """Text that Matplotlib will not read as mathematics, shortened in the middle if it would crowd the figure."""
    text = printable(words)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def largest(values: np.ndarray, most: int) -> list[int]:
    """Their indices, in their own order."""
    return sorted(np.argsort(-values, kind="stable")[:most].tolist())


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """At most this many, evenly spaced along the first axis."""
    return values[:: math.ceil(len(values) / most)]
