"""EM, the MAP and the posterior, quantity by quantity."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import DATA, EM, INK, MAP, POSTERIOR, literal, panel, with_legend
from comparisons.reports.figures.scene import TRUTH
from comparisons.verdict.tolerances import INTERVAL
from em import Array, InputError

if TYPE_CHECKING:
    from comparisons.user_models.report import ModelReport
    from comparisons.verdict.posterior.table import Row
    from comparisons.verdict.report import Report

_MOST_ROWS = 36  # that fit a page
_WIDEST_LINEAR = 25  # in sds; on a wider axis an ordinary interval would be a dot
_APART = 0.22  # EM's line lies this far above a row's middle, and the posterior's below it
_Z = NormalDist().inv_cdf(0.5 + INTERVAL / 2)


def estimates(report: "Report | ModelReport") -> Figure:
    """Each quantity's EM interval, MAP and posterior, measured from the estimate in posterior sds.

    Without a posterior the unit is the standard error. Of many quantities, those with the largest gaps are drawn.
    """
    scaled = [row for row in report.table if _unit(row) and not row.limit]
    if not scaled:
        raise InputError("there are no intervals to draw: the fit has no standard errors, and no posterior")
    widest = np.argsort([-abs(row.gap or (row.prior_pull or 0) / _unit(row)) for row in scaled], kind="stable")
    rows = [scaled[i] for i in sorted(widest[:_MOST_ROWS])]
    name = "EM" if report.compared_fit is report.fit else "repaired"
    y = np.arange(len(rows))
    units = np.array([_unit(row) for row in rows])

    def offsets(values: list[float | None]) -> Array:
        return (np.array(values, float) - [row.estimate for row in rows]) / units

    figure, axes = panel(1.3 + 0.3 * len(rows))
    axes.axvline(0, color=DATA, linewidth=1)
    reach = _Z * np.array([row.standard_error or np.nan for row in rows]) / units
    axes.hlines(y - _APART, -reach, reach, EM)
    label = f"{name} ± {_Z:.2f} se" if np.isfinite(reach).any() else name
    axes.plot(np.zeros(len(rows)), y - _APART, "o", color=EM, markersize=4.5, label=label)
    axes.plot(offsets([row.map for row in rows]), y, "D", color=MAP, markersize=4, label="MAP")
    if report.posterior:
        lower = offsets([row.lower for row in rows])
        upper = offsets([row.upper for row in rows])
        means = offsets([row.mean for row in rows])
        axes.hlines(y + _APART, lower, upper, POSTERIOR)
        axes.plot(means, y + _APART, "s", color=POSTERIOR, markersize=4, label="posterior mean, 95% interval")
    if any(row.truth is not None for row in rows):
        axes.plot(offsets([row.truth for row in rows]), y, "x", color=INK, label=TRUTH)
    axes.set_yticks(y, [_label(row) for row in rows])
    unit = "posterior sds" if report.posterior else "standard errors"
    axes.set(xlabel=f"distance from the {name} estimate, in {unit}", ylim=(len(rows) - 0.4, -0.6))
    if axes.dataLim.width > _WIDEST_LINEAR:
        axes.set_xscale("symlog", linthresh=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(f"{axes.get_xlabel()} (logarithmic beyond 2)")
    if len(rows) < len(scaled):
        axes.set_title(f"The {len(rows)} largest gaps of {len(scaled)}", fontsize=9)
    return with_legend(figure)


def _label(row: "Row") -> str:
    return f"{literal(row.label)} ({row.left_out})" if row.left_out else literal(row.label)


def _unit(row: "Row") -> float:
    return row.sd or row.standard_error or 0.0
