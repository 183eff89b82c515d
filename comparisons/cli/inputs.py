"""From parsed options to what the Python API takes."""

import argparse
import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from comparisons.cli.options import is_json_text
from comparisons.files.reading import ReadOptions, Table, read_table
from em.engine.loop import Settings
from em.errors import InputError
from em.families import FAMILIES, Family
from em.problem import Problem, prepare
from em.storage import parse_json, read_json


def json_argument(argument: str | None, parse_float: Callable[[str], Any] = float) -> Any:
    """JSON text, or the name of a JSON file."""
    if argument is None or not is_json_text(argument):
        return argument and read_json(argument, parse_float)
    return parse_json(argument, repr(argument[:60]), parse_float)


def parameters_argument(argument: str | None) -> Any:
    """Parameters as JSON, or those of a saved report."""
    given = json_argument(argument)
    saved = isinstance(given, dict) and isinstance(given.get("fit"), dict)
    return given["fit"].get("parameters") if saved else given


def family(args: argparse.Namespace, covariance: str | None = None) -> Family:
    """The family, refusing an option that belongs to another one."""
    name = args.family or "gaussian"
    trials = args.trials if args.trials is None or not args.trials.lstrip("-").isdecimal() else int(args.trials)
    given = {"covariance": covariance or args.covariance, "trials": trials, "success": args.success}
    given["spellings"] = args.spellings
    options = {option: value for option, value in given.items() if value is not None}
    for option in options.keys() - FAMILIES[name]().options.keys():
        owner = " or ".join(other for other, kind in FAMILIES.items() if option in kind().options)
        raise InputError(f"--{option} belongs to --family {owner}, not {name}")
    return FAMILIES[name](**options)


def settings(args: argparse.Namespace) -> Settings:
    given = {"tol": args.tol, "max_iter": args.max_iter}
    return Settings(accelerate=not args.plain, **{name: value for name, value in given.items() if value is not None})


def check_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of a cross-check that were given."""
    if args.no_posterior and args.trace:
        raise InputError("--trace needs the posterior; leave out --no-posterior")
    given = {"prior": json_argument(args.prior), "truth": parameters_argument(args.truth), "draws": args.draws}
    given |= {
        "order_by": getattr(args, "order_by", None),
        "posterior": not args.no_posterior,
        "strict": args.strict,
        "seed": args.seed,
    }
    return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Source:
    """A file's table, and the keywords that say which of its columns to use."""

    table: Table
    keywords: dict[str, Any]

    def noted(self, problem: Problem) -> Problem:
        """The problem, with what the reader skipped or assumed among its notes."""
        return replace(problem, usage=replace(problem.usage, notes=self.table.notes + problem.usage.notes))

    def problem(self, args: argparse.Namespace) -> Problem:
        fixed = parameters_argument(args.fix)
        return self.noted(prepare(self.table.columns, family(args), args.k, fixed=fixed, **self.keywords))


@contextmanager
def opened(args: argparse.Namespace) -> Iterator[Source]:
    """The data file. An error inside that names a row is given the file's own name for it."""
    options = ReadOptions(
        delimiter=args.delimiter,
        decimal=args.decimal,
        encoding=args.encoding,
        header=args.header,
        sheet=args.sheet,
        quotes=args.quotes,
        skip=frozenset(args.skip or ()),
        keep=frozenset(args.keep or ()),
    )
    table = read_table(args.file, options)
    columns = args.columns and (
        [args.columns] if args.columns in table.columns else next(csv.reader([args.columns], skipinitialspace=True))
    )
    try:
        yield Source(table, {"columns": columns, "counts": args.counts})
    except InputError as error:
        raise error if error.row is None else InputError(error.located(table.place(error.row))) from None
