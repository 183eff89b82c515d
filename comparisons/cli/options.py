"""Options that several commands share. Nothing here imports a numerical library."""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

from em import FamilyName, Structure

DEFAULT_FAMILY = FamilyName.GAUSSIAN
DEFAULT_K = 2
COVARIATES = ("predictors", "offset", "class_predictors", "case_weights")
PRIOR = 'changes to the priors, as JSON text or a file: {"weights": {"concentration": 4}}'
_STRUCTURES = f"gaussian, student: one of {', '.join(Structure)} (default: {Structure.FULL})"
_SPAN = re.compile(r" *(?P<first>[1-9]\d{0,8})(?:-(?P<last>\d{1,9}))? *")
_LONGEST_SPAN = 1_000_000  # lines; a slip of the finger must not fill the memory


def is_json_text(argument: str) -> bool:
    """Whether an option holds JSON itself, rather than a file's name."""
    return argument.lstrip().startswith(("{", "["))


def line_numbers(text: str) -> list[int]:
    """Those written as 3,7-9."""
    spans = [_span(part) for part in text.split(",")]
    if not all(0 < len(span) <= _LONGEST_SPAN for span in spans):
        raise argparse.ArgumentTypeError(f"write lines as 3,7-9, at most {_LONGEST_SPAN:,} in a range, not {text!r}")
    return [line for span in spans for line in span]


def _span(text: str) -> range:
    """Empty if the text is malformed."""
    found = _SPAN.fullmatch(text)
    return range(int(found["first"]), int(found["last"] or found["first"]) + 1) if found else range(0)


def add_file(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?" if optional else None,
        help="CSV, TSV, xlsx, Parquet or npy; - for standard input",
    )
    add = parser.add_argument_group("data").add_argument
    add("--columns", metavar="A,B", help="the columns to fit (default: all that are neither IDs nor text)")
    add("--counts", metavar="COLUMN", help="each row stands for this many observations")
    add("--case-weights", metavar="COLUMN", help="sampling weights, on any scale")
    add(
        "--delimiter",
        metavar="CHAR",
        help="one character, or tab, space or none (default: worked out, as the next four)",
    )
    add("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal mark, . or ,")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp932")
    add("--header", type=int, metavar="LINE", help="the line of the column names; 0 for none")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or number")
    add("--quotes", choices=("enclose", "text"), help="quotation marks enclose fields, or are plain text")
    add("--skip", type=line_numbers, action="extend", metavar="LINES", help="lines that are no data, such as 3,7-9")
    add("--keep", type=line_numbers, action="extend", metavar="LINES", help="lines that are data, whatever they seem")


def add_family(parser: argparse.ArgumentParser, *, several: bool = False) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("model")
    families = f"{', '.join(FamilyName)} (default: {DEFAULT_FAMILY})"
    mixed = "; for mixed columns, repeat it as NAME:A,B"
    group.add_argument(
        "--family",
        type=_families,
        action="extend",
        metavar="A,B" if several else "NAME",
        help=f"{'some' if several else 'one'} of {families}{mixed}",
    )
    if several:
        group.add_argument("--covariance", metavar="A,B", help="structures to try, such as full,VEV (default: all)")
    else:
        group.add_argument("--covariance", metavar="STRUCTURE", help=_STRUCTURES)
    group.add_argument("--trials", metavar="N|COLUMN", help="binomial: trials a row (default 1); multinomial: draws")
    group.add_argument("--success", metavar="WORD", help="binomial: the column holds words, and this one counts")
    group.add_argument("--spellings", choices=("merge", "distinct"), help="words such as Aa and AA are one, or two")
    add = group.add_argument
    add("--predictors", metavar="A,B", help="gaussian, poisson, binomial: a regression on these in each component")
    add("--offset", metavar="COLUMN", help="added to the regression's linear predictor, such as the log of an exposure")
    add("--class-predictors", metavar="A,B", help="the weights depend on these, by a multinomial logit")
    return group


class FamilyChoice(NamedTuple):
    name: str
    columns: str | None
    """As they were typed, after a colon."""


def _families(text: str) -> list[FamilyChoice]:
    names, colon, columns = text.partition(":")
    listed = [names.strip()] if colon else [name.strip() for name in names.split(",")]
    if foreign := [name for name in listed if name not in list(FamilyName)]:
        raise argparse.ArgumentTypeError(f"invalid choice: {foreign[0]!r} (choose from {', '.join(FamilyName)})")
    if colon and not columns.strip():
        raise argparse.ArgumentTypeError(f"name the columns after the colon, as in {listed[0]}:a,b")
    return [FamilyChoice(name, columns or None) for name in listed]


def add_model(parser: argparse.ArgumentParser, k: int | None = DEFAULT_K) -> None:
    add = add_family(parser).add_argument
    add("-k", type=int, default=k, help=f"the number of components (default: {k or 'that of the fit'})")
    add("--fix", metavar="JSON", help='parameters held fixed, as JSON text or a file: {"weights": [0.5, 0.5]}')
    add("--map", action="store_true", help="the posterior's mode under the priors, not the likelihood's maximum")
    add("--order-by", metavar="NAME", help="number the components by this parameter; --order-by=-NAME descends")


def add_em(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("EM").add_argument
    add("--start", metavar="JSON", help="starting parameters, as JSON text or a file; replaces the search")
    add("--plain", action="store_true", help="textbook EM, with no acceleration")
    add("--max-iter", type=int, metavar="N", help="default 10000")
    add(
        "--tol", type=float, help="bound on the estimated remaining gain; with --plain, on the last gain (default 1e-6)"
    )
    add_steps(parser)
    add("--assignments", type=Path, metavar="CSV", help="write each row's component and responsibilities")


def add_steps(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", action="store_true", help="print EM iteration by iteration")


def add_check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cross-check").add_argument
    add("--no-posterior", action="store_true", help="skip sampling")
    add("--prior", metavar="JSON", help=PRIOR)
    add("--draws", type=int, metavar="N", help="draws a chain in the first round (default: by their cost)")
    add("--within-mode", type=int, metavar="N", help="compare within one mode of the posterior; 1 is the heaviest")
    add("--truth", metavar="JSON", help="true parameters, to show beside the fits")
    add("--strict", action="store_true", help="refute a fit that is only close")
    add("--trace", type=Path, metavar="FILE", help="save the relabelled draws as netCDF, for ArviZ")


def add_reports(parser: argparse.ArgumentParser, *, html: bool = True) -> None:
    add = parser.add_argument_group("run and reports").add_argument
    add("--seed", type=int, default=0, help="default 0, so that a run repeats")
    add("--json", metavar="PATH", help="write the report as JSON; - for standard output")
    if html:
        add("--html", type=Path, metavar="PATH", help="write the report as one self-contained page")


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the replicates on this Dask cluster")
