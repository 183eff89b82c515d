"""Where a command's results go: checked before the work, and written whole after it."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comparisons.cli.options import is_json_text
from comparisons.files.writing import check_outputs, write_csv
from comparisons.terminal import printable
from em import write_whole

if TYPE_CHECKING:
    from comparisons.files.table import Table
    from comparisons.reports.results.base import Result
    from comparisons.reports.results.crosscheck import ModelAuditReport, Report
    from em import Fit

_OUTPUTS = ("json", "html", "trace", "assignments", "csv")
_INPUTS = ("file", "start", "fix", "prior", "truth", "fit", "history")


def check_paths(args: argparse.Namespace, more_outputs: Sequence[Path] = (), more_inputs: Sequence[str] = ()) -> None:
    """Every output can be written, and none is an input. A dash and JSON text are no paths."""
    written = [*more_outputs, *_given(args, _OUTPUTS)]
    read = [*_given(args, _INPUTS), *more_inputs]
    check_outputs(
        [Path(path) for path in written if path != "-"],
        [Path(text) for text in read if text != "-" and not is_json_text(str(text))],
    )


def _given(args: argparse.Namespace, names: Sequence[str]) -> list[str | Path]:
    """The values of those options that this command has, and that were given."""
    return [value for name in names if (value := vars(args).get(name))]


def warn(message: str) -> None:
    print(f"mixcheck: {printable(message)}", file=sys.stderr)


def write_text(path: Path, text: str) -> None:
    with write_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def emit(args: argparse.Namespace, text: str, record: Callable[[], Any]) -> None:
    """With `--json -`, standard output holds the JSON alone."""
    if args.json:
        document = json.dumps(record(), allow_nan=False, indent=1)
        if args.json == "-":
            text = document
        else:
            write_text(Path(args.json), document + "\n")
    print(text)


def deliver(args: argparse.Namespace, result: "Result", preface: str = "", printed: str = "") -> int:
    """Write the reports that were asked for, less a start that is `printed` already; return the exit status."""
    if args.html:
        write_text(args.html, result.to_html(shlex.join(["mixcheck", *args.words])))
    emit(args, (preface + str(result)).removeprefix(printed), result.to_dict)
    return result.exit_status


@dataclass
class CheckOutput:
    """A cross-check's outputs. EM's verdict is printed as soon as it is known, and the rest after sampling."""

    args: argparse.Namespace
    preface: Callable[[Any], str] = lambda report: ""
    _printed: str = ""

    def before_sampling(self, report: "Report | ModelAuditReport") -> None:
        from comparisons.reports.text import em_verdict

        if self.args.json != "-":
            self._printed = self.preface(report) + em_verdict(report)
            print(self._printed, end="", flush=True)
        elif sys.stderr.isatty():
            print(em_verdict(report), end="", file=sys.stderr)

    def deliver(self, report: "Report | ModelAuditReport") -> int:
        from comparisons.verdict.posterior.pointwise import IN_A_FILE

        if self.args.trace:
            write_trace(self.args.trace, report.trace_within(IN_A_FILE))
        return deliver(self.args, report, self.preface(report), self._printed)


def steps(args: argparse.Namespace, fit: "Fit") -> str:
    from comparisons.reports.iterations import iterations_text

    return iterations_text(fit) + "\n\n" if args.steps else ""


def write_trace(path: Path, trace: Any) -> None:
    with write_whole(path) as draft:
        trace.to_netcdf(draft, engine="h5netcdf")


def write_assignments(path: Path, fit: "Fit", table: "Table") -> None:
    """For each row of the file: where it stood, its cells in the model, its component from 1 and its responsibilities.

    A blank row has neither of the last two.
    """
    names = (*fit.model.family.columns, *fit.model.predictor_columns)
    components = [component + 1 if component >= 0 else None for component in fit.assignments().tolist()]
    cells = [table.columns[name].tolist() for name in names]
    header = [table.unit, *names, "component", *(f"responsibility_{c + 1}" for c in range(fit.model.k))]
    columns = [table.positions.tolist(), *cells, components, *fit.responsibilities().T.tolist()]
    write_csv(path, header, (map(_blank_for_nan, row) for row in zip(*columns, strict=True)))


def _blank_for_nan(cell: object) -> object:
    return None if cell != cell else cell
