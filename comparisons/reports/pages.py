"""Results as self-contained HTML, with no script and no request to the network.

A template extends `base.html`, fills its blocks `title`, `body` and `settings`, and takes tables and figures from the
macros in `parts.html`. It is given `result`, and the names that `_environment` lists.
"""

import base64
import io
import warnings
from functools import cache

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from comparisons.labels.account import describe
from comparisons.reports import (
    figures,
    odds,
    records,
    selection_text,
    side_by_side,
    steps,
    study_text,
    tables,
    user_models,
    wording,
)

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
        selection_text=selection_text,
        steps=steps,
        study_text=study_text,
        figures=figures,
        describe=describe,
        tables=tables,
        odds=odds,
        user_models=user_models,
        side_by_side=side_by_side,
        versions=records.versions,
    )
    return environment
