"""EM, the MAP and the posterior, quantity by quantity."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from comparisons.reports.figures.canvas import DATA, EM, INK, MAP, POSTERIOR, literal, panels, with_legend
from comparisons.reports.figures.scene import scene_of
from comparisons.verdict.tolerances import INTERVAL
from em.arrays import Array
from em.errors import InputError

if TYPE_CHECKING:
    from comparisons.verdict.agreement import Row
    from comparisons.verdict.report import Report

_MOST_ROWS = 36
_Z = NormalDist().inv_cdf(0.5 + INTERVAL / 2)


def estimates(report: "Report") -> Figure:
    """Each quantity's EM interval, MAP and posterior, measured from the estimate in posterior sds.

    Without a posterior the unit is the standard error. Of many quantities, those with the largest gaps are drawn.
    """
    scaled = [row for row in report.table if _unit(row)]
    if not scaled:
        raise InputError("there are no intervals to draw: the fit has no standard errors, and no posterior")
    widest = np.argsort([-abs(row.gap or (row.prior_pull or 0) / _unit(row)) for row in scaled], kind="stable")
    rows = [scaled[i] for i in sorted(widest[:_MOST_ROWS])]
    figure, [[axes]] = panels(1.3 + 0.3 * len(rows))
    y, name = np.arange(len(rows)), scene_of(report).name

    def offsets(field: str) -> Array:
        values = np.array([getattr(row, field) for row in rows], float)
        return (values - [row.estimate for row in rows]) / list(map(_unit, rows))

    axes.axvline(0, color=DATA, linewidth=1)
    reach = _Z * np.array([(row.standard_error or np.nan) / _unit(row) for row in rows])
    axes.hlines(y - 0.22, -reach, reach, EM)
    label = name + f" ± {_Z:.2f} se" * bool(np.isfinite(reach).any())
    axes.plot(0 * y, y - 0.22, "o", color=EM, markersize=4.5, label=label)
    axes.plot(offsets("map"), y, "D", color=MAP, markersize=4, label="MAP")
    if report.posterior:
        axes.hlines(y + 0.22, offsets("lower"), offsets("upper"), POSTERIOR)
        axes.plot(offsets("mean"), y + 0.22, "s", color=POSTERIOR, markersize=4, label="posterior mean, 95% interval")
    if report.truth is not None:
        axes.plot(offsets("truth"), y, "x", color=INK, label="true parameters")
    axes.set_yticks(y, [literal(row.label) + f" ({row.left_out})" * bool(row.left_out) for row in rows])
    unit = "posterior sds" if report.posterior else "standard errors"
    axes.set(xlabel=f"distance from the {name} estimate, in {unit}", ylim=(len(rows) - 0.4, -0.6))
    if axes.dataLim.width > 25:
        axes.set_xscale("symlog", linthresh=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(f"{axes.get_xlabel()} (logarithmic beyond 2)")
    if len(rows) < len(scaled):
        axes.set_title(f"The {len(rows)} largest gaps of {len(scaled)}", fontsize=9)
    return with_legend(figure)


def _unit(row: "Row") -> float:
    return row.sd or row.standard_error or 0.0
