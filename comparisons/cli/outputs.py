"""Where a command's results go: checked before the work, and written whole after it."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comparisons.cli.options import is_json_text
from comparisons.files.writing import check_outputs, write_csv
from comparisons.progress import Progress, silent
from comparisons.terminal import printable
from em.atomic import whole

if TYPE_CHECKING:
    from comparisons.files.reading import Table
    from em.result import Fit

_OUTPUTS = ("json", "html", "trace", "assignments", "csv")
_INPUTS = ("file", "start", "fix", "prior", "truth", "fit", "history")


def check_paths(args: argparse.Namespace, more_outputs: Sequence[Path] = (), more_inputs: Sequence[str] = ()) -> None:
    """Every output can be written, and none is an input. A dash and JSON text are no paths."""
    written, read = ([value for name in names if (value := getattr(args, name, None))] for names in (_OUTPUTS, _INPUTS))
    check_outputs(
        [Path(path) for path in (*more_outputs, *written) if path != "-"],
        [Path(text) for text in (*read, *more_inputs) if text != "-" and not is_json_text(text)],
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error that vanishes at the end. A pipe gets none."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False), progress.BarColumn(20)
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=console.Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, share: bar.update(task, description=printable(stage), completed=min(share or 0, 0.999))


def warn(message: str) -> None:
    print(f"mixcheck: {printable(message)}", file=sys.stderr)


def write_text(path: Path, text: str) -> None:
    with whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def emit(args: argparse.Namespace, text: str, record: Callable[[], Any]) -> None:
    """With `--json -`, standard output holds the JSON alone."""
    document = json.dumps(record(), allow_nan=False, indent=1) + "\n" if args.json else ""
    if args.json not in (None, "-"):
        write_text(Path(args.json), document)
    sys.stdout.write(document if args.json == "-" else text + "\n")


def command(args: argparse.Namespace) -> str:
    return shlex.join(["mixcheck", *args.words])


def deliver(args: argparse.Namespace, result: Any, preface: str = "") -> int:
    """Write everything that was asked for of a result, and return its exit status."""
    if getattr(args, "trace", None):
        with whole(args.trace) as draft:
            result.trace.to_netcdf(draft, engine="h5netcdf")
    if args.html:
        write_text(args.html, result.to_html(command(args)))
    emit(args, preface + str(result), result.to_dict)
    return result.exit_status


def steps(args: argparse.Namespace, fit: "Fit") -> str:
    from comparisons.reports.text import steps_text

    return steps_text(fit) + "\n\n" if args.steps else ""


def write_assignments(path: Path, fit: "Fit", table: "Table") -> None:
    """For each row of the file: where it stood, its fitted cells, its component from 1 and its responsibilities.

    A blank row has neither of the last two.
    """
    names = fit.model.family.columns
    components = [component + 1 if component >= 0 else None for component in fit.assignments().tolist()]
    cells = [table.columns[name].tolist() for name in names]
    header = [table.unit, *names, "component", *(f"responsibility_{c + 1}" for c in range(fit.model.k))]
    columns = [table.positions.tolist(), *cells, components, *fit.responsibilities().T.tolist()]
    write_csv(path, header, ([None if cell != cell else cell for cell in row] for row in zip(*columns, strict=True)))
