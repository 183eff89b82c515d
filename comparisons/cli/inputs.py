"""From parsed options to what the Python API takes."""

import argparse
import csv
import io
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from comparisons.cli.options import DEFAULT_FAMILY, FamilyChoice, is_json_text
from comparisons.files.reading import read_table
from comparisons.files.table import ReadOptions, Table
from comparisons.progress import Progress
from em import (
    FAMILIES,
    Covariates,
    Family,
    FamilyName,
    InputError,
    Problem,
    Product,
    Settings,
    as_table,
    of_levels,
    prepare,
)
from em.storage import parse_json, read_json

_QUOTED_CHARACTERS = 60  # of JSON text, to name it in a message


def json_argument(argument: str | None, parse_float: Callable[[str], Any] = float) -> Any:
    """JSON text, or the name of a JSON file."""
    if not argument:
        return argument
    if is_json_text(argument):
        return parse_json(argument, repr(argument[:_QUOTED_CHARACTERS]), parse_float)
    return read_json(argument, parse_float)


def parameters_argument(argument: str | None) -> Any:
    """Parameters as JSON, or those of a saved report."""
    given = json_argument(argument)
    saved = isinstance(given, dict) and isinstance(given.get("fit"), dict)
    return given["fit"].get("parameters") if saved else given


def family(args: argparse.Namespace, table: Table | None = None, covariance: str | None = None) -> Family:
    """The one family, or the product of those that name their columns. `covariance` picks one of several."""
    choices = args.family or [FamilyChoice(DEFAULT_FAMILY, None)]
    if len(choices) > 1 and not all(choice.columns for choice in choices):
        raise InputError("with several families, each names its columns: --family gaussian:a,b --family categorical:c")
    return family_of(args, choices, table, covariance)


def family_of(
    args: argparse.Namespace, choices: Sequence[FamilyChoice], table: Table | None, covariance: str | None
) -> Family:
    """An option that belongs to none of them is refused."""
    stated = {
        "covariance": covariance or args.covariance,
        "trials": _number_or_column(args.trials),
        "success": args.success,
        "spellings": args.spellings,
    }
    given = {option: value for option, value in stated.items() if value is not None}
    names = [choice.name for choice in choices]
    for option in given:
        owners = [other for other, kind in FAMILIES.items() if option in kind().options]
        if not set(names) & set(owners):
            raise InputError(f"--{option} belongs to --family {' or '.join(owners)}, not {' or '.join(names)}")
    families = []
    for name, columns in choices:
        own = {option: value for option, value in given.items() if option in FAMILIES[name]().options}
        families.append(FAMILIES[name](**own, columns=tuple(column_names(columns, table) or ())))
    if len(families) > 1 or (families[0].one_column and len(families[0].columns) > 1):
        return Product(*families)
    return families[0].on_columns(())


def covariates(args: argparse.Namespace, table: Table | None) -> Covariates:
    return Covariates(
        predictors=column_names(args.predictors, table),
        offset=args.offset,
        class_predictors=column_names(args.class_predictors, table),
        case_weights=args.case_weights,
    )


def has_family_options(args: argparse.Namespace) -> bool:
    return bool(args.covariance or args.trials or args.success)


def _number_or_column(text: str | None) -> int | str | None:
    return int(text) if text is not None and text.removeprefix("-").isdecimal() else text


def settings(args: argparse.Namespace) -> Settings:
    return Settings(
        tol=given_or(args.tol, Settings.tol),
        max_iter=given_or(args.max_iter, Settings.max_iter),
        accelerate=not args.plain,
    )


def given_or[T](value: T | None, default: T) -> T:
    """The parser cannot hold a default that only a numerical module knows."""
    return default if value is None else value


class CheckOptions(TypedDict, total=False):
    """The keywords of a cross-check that were given. The others keep their defaults, or a scenario's own values."""

    posterior: bool
    strict: bool
    seed: int
    prior: Any
    truth: Any
    draws: int
    within_mode: int
    order_by: str
    progress: Progress
    before_sampling: Callable[[Any], object]


def check_options(args: argparse.Namespace) -> CheckOptions:
    if args.no_posterior and args.trace:
        raise InputError("--trace needs the posterior; leave out --no-posterior")
    chosen = CheckOptions(posterior=not args.no_posterior, strict=args.strict, seed=args.seed)
    if args.prior is not None:
        chosen["prior"] = json_argument(args.prior)
    if args.truth is not None:
        chosen["truth"] = parameters_argument(args.truth)
    if args.draws is not None:
        chosen["draws"] = args.draws
    if args.within_mode is not None:
        chosen["within_mode"] = args.within_mode
    if args.order_by is not None:
        chosen["order_by"] = args.order_by
    return chosen


@dataclass(frozen=True)
class Source:
    """A file's table, and which of its columns to use."""

    table: Table
    columns: list[str] | None
    counts: str | None
    covariates: Covariates
    suggests_levels: bool
    """Whether neither a family nor columns were asked for, so that words were left out by default."""

    def noted(self, problem: Problem) -> Problem:
        """The problem, with what the reader skipped or assumed among its notes."""
        notes = self.table.notes + problem.usage.notes + self._mixed_columns(problem)
        return replace(problem, usage=replace(problem.usage, notes=notes))

    def _mixed_columns(self, problem: Problem) -> tuple[str, ...]:
        words = of_levels(as_table(self.table.columns), problem.usage.left_out) if self.suggests_levels else []
        if not words or problem.model.family.predictor_columns:
            return ()
        by_family = {FamilyName.GAUSSIAN: problem.model.family.columns, FamilyName.CATEGORICAL: words}
        flags = " ".join(f"--family {shlex.quote(f'{name}:{_listed(own)}')}" for name, own in by_family.items())
        return (f"To fit the words too, give {flags}",)

    def problem(self, args: argparse.Namespace, k: int) -> Problem:
        fixed = parameters_argument(args.fix)
        problem = prepare(
            self.table.columns,
            family(args, self.table),
            k,
            fixed=fixed,
            counts=self.counts,
            columns=self.columns,
            **self.covariates,
        )
        return self.noted(problem)

    def problem_to_fit(self, args: argparse.Namespace) -> Problem:
        """By maximum likelihood, or for the MAP."""
        problem = self.problem(args, args.k)
        return problem.for_map(json_argument(args.prior)) if args.map else problem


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
    try:
        yield Source(
            table, _fitted_columns(args, table), args.counts, covariates(args, table), not (args.family or args.columns)
        )
    except InputError as error:
        if error.row is None:
            raise
        raise InputError(error.located(table.place(error.row))) from None


def _fitted_columns(args: argparse.Namespace, table: Table) -> list[str] | None:
    of_families = [name for choice in args.family or () for name in column_names(choice.columns, table) or ()]
    if of_families and args.columns:
        raise InputError("each --family names its own columns; leave out --columns")
    return of_families or column_names(args.columns, table)


def _listed(names: Sequence[str]) -> str:
    """As `column_names` reads them."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def column_names(text: str | None, table: Table | None) -> list[str] | None:
    """One name may itself hold a comma."""
    if not text:
        return None
    return [text] if table and text in table.columns else next(csv.reader([text], skipinitialspace=True))
