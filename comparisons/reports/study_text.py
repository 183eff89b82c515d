"""The sentences and tables of studies, for the terminal and the page."""

from typing import TYPE_CHECKING

from comparisons.reports.numbers import number, span, with_error
from comparisons.reports.tables import Grid
from comparisons.reports.wording import data_sentence, model_sentence
from comparisons.studies.outcome import Method
from comparisons.terminal import blocks, labelled, paragraph, table
from em.phrases import counted, option, some_of

if TYPE_CHECKING:
    from comparisons.studies.design import Cell
    from comparisons.studies.result import Line, Study
    from comparisons.studies.sensitivity import Sensitivity

INTERVALS = (
    "± is one Monte Carlo standard error. EM's and the MAP's intervals are ± 1.96 standard errors from the curvature, "
    "and the posterior's is central. A missing interval counts as a miss. The gap is |posterior mean - EM| in "
    "posterior sds."
)
RATES = (
    "Switched: labels changed within a chain. Differs: an EM estimate lay outside its posterior interval. Degenerate "
    "and inconclusive runs stay in every measure."
)
SHIFTS = "The gap is from EM's estimate, and the shift from the first prior's mean, both in posterior sds."
_MOST_LINES = 72  # of the cells' own tables in a terminal
_MOST_TRUE_VALUES = 24
_SDS = 0.1  # the scale of a gap or a shift, which gives it two decimals


def _percent(line: "Line") -> str:
    percent = 100 * (line.value or 0)
    error = 100 * (line.mc_error or 0)
    return f"{percent:.0f} ± {error:.1f}" if error < 1 else f"{percent:.0f} ± {error:.0f}"


def _measured(line: "Line") -> str:
    return with_error(line.value, line.mc_error)


def cell_name(cell: "Cell") -> str:
    return f"n = {cell.n:,}, separation {cell.separation:g}, prior {cell.prior}"


def summary_sentence(study: "Study") -> str:
    design = study.design
    model = design.truth.model
    planned = len(design.cells) * design.replicates
    state = f"Only {len(study.outcomes):,} of {planned:,} have finished" if len(study.outcomes) < planned else "All ran"
    text = (
        f"{counted(design.replicates, 'replicate')} in {counted(len(design.cells), 'cell')} "
        f"({model.title}, K = {model.k}). {state}, and {sum(study.failures.values()):,} failed."
    )
    if not study.identifiable:
        text += " The data cannot determine the components' parameters: judge by the features of the whole mixture."
    return text


def rates_terms(study: "Study") -> str:
    """Only a stored study can have runs that were confined."""
    return f"{RATES} Confined: the draws are of the heaviest mode alone." if "confined" in study.events else RATES


def truth_sentence(study: "Study") -> str:
    return (
        some_of([f"{label} {number(value)}" for label, value in study.true_values().items()], _MOST_TRUE_VALUES) + "."
    )


def failures_sentence(study: "Study") -> str:
    return some_of([f"{count:,} × {text}" for text, count in study.failures.items()])


def overview(study: "Study") -> Grid:
    """Each cell's least coverage and largest gap, over the quantities that the data can determine."""
    quantities = list(study.true_values())
    if not study.identifiable:
        own = {quantity.label for quantity in study.design.truth.model.quantities}
        quantities = [label for label in quantities if label not in own]
    rows = []
    for cell in study.cells:
        least = [min((study.line(cell, "coverage", q, method) for q in quantities), key=_size) for method in Method]
        gap = max((study.line(cell, "gap", q) for q in quantities), key=_size)
        rows.append([*_place(cell), *map(_percent, least), _measured(gap)])
    return Grid(["n", "separation", "prior", *Method, "largest gap"], rows)


def _size(line: "Line") -> float:
    return line.value or 0.0


def _place(cell: "Cell") -> list[str]:
    return [f"{cell.n:,}", f"{cell.separation:g}", cell.prior]


def rates(study: "Study") -> Grid:
    rows = [[*_place(cell), *(_percent(study.line(cell, event)) for event in study.events)] for cell in study.cells]
    return Grid(["n", "separation", "prior", *study.events], rows)


def performance(study: "Study", cell: "Cell") -> Grid:
    forms = {"bias": _measured, "rmse": _measured, "coverage": _percent, "width": _measured, "no_interval": _percent}
    rows = []
    for quantity in study.true_values():
        for i, method in enumerate(Method):
            measures = [form(study.line(cell, measure, quantity, method)) for measure, form in forms.items()]
            rows.append([quantity if i == 0 else "", method, *measures])
    return Grid(["", "method", "bias", "RMSE", "coverage %", "width", "no interval %"], rows)


def study_text(study: "Study") -> str:
    sections = {
        "Truth": truth_sentence(study),
        "Failed": failures_sentence(study),
        "Terms": f"{INTERVALS} {rates_terms(study)}",
    }
    details = []
    if len(study.cells) * len(study.true_values()) * len(Method) <= _MOST_LINES:
        details = [f"{paragraph(cell_name(cell))}\n{table(*performance(study, cell))}" for cell in study.cells]
    else:
        files = f"{option('to_csv')}, {option('to_dict')} and {option('to_html')}"
        sections["More"] = f"Each quantity's bias, RMSE, coverage and width are in {files}."
    return blocks(
        paragraph(summary_sentence(study), "Study: "),
        "Least coverage of a 95% interval over the quantities, in %\n" + table(*overview(study)),
        "Share of replicates, in %\n" + table(*rates(study)),
        *details,
        labelled(sections),
    )


def shift_sentence(result: "Sensitivity") -> str:
    most = max(result.table, key=lambda line: abs(line.shift or 0))
    text = (
        f"Against the prior {result.table[0].prior!r}, the largest shift of a posterior mean is "
        f"{abs(most.shift or 0):.2f} sds: {most.quantity} under {most.prior!r}."
    )
    if doubtful := list(dict.fromkeys(line.prior for line in result.table if line.inconclusive)):
        text += f" The run is inconclusive under {some_of(doubtful)}."
    return text


def shifts(result: "Sensitivity") -> Grid:
    rows = [
        [
            line.quantity,
            line.prior,
            number(line.estimate, line.sd),
            number(line.map, line.sd),
            with_error(line.mean, line.sd),
            span(line.lower, line.upper, line.sd),
            number(line.gap, _SDS),
            number(line.shift, _SDS),
        ]
        for line in result.table
    ]
    return Grid(["", "prior", "EM", "MAP", "mean ± sd", "95% interval", "gap", "shift"], rows)


def sensitivity_text(result: "Sensitivity") -> str:
    return blocks(
        paragraph(shift_sentence(result)),
        table(*shifts(result)),
        "\n".join(paragraph(f"{name}: {stated}", "- ") for name, stated in result.priors.items()),
        labelled({"Model": model_sentence(result.fit), "Data": data_sentence(result.fit), "Terms": SHIFTS}),
    )
