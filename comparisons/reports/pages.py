"""Results as self-contained HTML, with no script and no request to the network.

A template extends `base.html`, fills its blocks `title`, `body` and `settings`, and takes tables and figures from the
macros in `parts.html`. It is given `result`, and the names that `_environment` lists.
"""

import base64
import io
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from comparisons.labels.account import describe
from comparisons.reports import figures, records, steps, study_text, wording
from em.model.mixture import Model
from em.model.written import flattened

_SVG = {"svg.fonttype": "none", "svg.hashsalt": "mixcheck"}  # real text, and the same ids in every run


def as_page(template: str, result: object, command: str | None = None) -> str:
    """A whole document. `command` is shown as what repeats the run."""
    return _render(template, result, command=command, standalone=True)


def as_fragment(template: str, result: object) -> str:
    """One element for a notebook, whose styles reach nothing outside it."""
    return _render(template, result, command=None, standalone=False)


def _render(template: str, result: object, *, command: str | None, standalone: bool) -> str:
    with matplotlib.style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the browser draws the text, in its own fonts
        return _environment().get_template(template).render(result=result, command=command, standalone=standalone)


def _address(figure: Figure) -> str:
    """The figure as the source of an `img`, where an SVG can neither run script nor load anything."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _side_by_side(model: Model, names: str | list[str], fits: Sequence[Any], facts: dict[str, str]) -> wording.Grid:
    """A column for each fit, optimum or mode. One name is numbered; `facts` are formats of a fit."""
    if isinstance(names, str):
        names = ["rejected" if getattr(f, "degenerate", None) else f"{names} {i + 1}" for i, f in enumerate(fits)]
    points = np.array([model.pack(flattened(fit.parameters)) for fit in fits])
    values = model.unpack(np.where(model.entries("probability", "simplex"), points.round(6), points))
    rows = [[fact, *map(form.format, fits)] for fact, form in facts.items()]
    return ["", *names], rows + [[q.label, *map(wording.number, q.of(values).tolist())] for q in model.quantities]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("comparisons.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _address
    environment.globals.update(
        wording=wording,
        steps=steps,
        study_text=study_text,
        figures=figures,
        describe=describe,
        side_by_side=_side_by_side,
        versions=records.versions,
    )
    return environment
