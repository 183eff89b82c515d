"""`mixcheck relabel`: undo label switching in the trace of any mixture model."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from comparisons.cli import options, outputs
from comparisons.cli.flags import as_flag
from comparisons.exit_status import BAD_INPUT, DONE, INCONCLUSIVE
from comparisons.files.writing import check_outputs
from comparisons.labels.account import METHOD_NAMES
from comparisons.terminal import printable
from em import FamilyName, InputError

if TYPE_CHECKING:
    import xarray as xr

    from comparisons.labels.readings import Reading
    from em import Family

_FAMILIES = [name for name in FamilyName if name != FamilyName.CATEGORICAL]  # a trace does not hold its levels
_EXAMPLE = "weights=w,means=mu,sds=sigma"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trace", type=Path, metavar="TRACE", help="an ArviZ netCDF file; it is never changed")
    parser.add_argument("--out", type=Path, metavar="FILE", help="where to write the relabelled trace")
    parser.add_argument("--json", metavar="PATH", help="write the report as JSON; - for standard output")
    parser.add_argument("--method", choices=METHOD_NAMES, help="default: stephens with --parameters, else pivot")
    parser.add_argument("--order-by", metavar="NAME", help="number the components by this variable's order")
    add = parser.add_argument_group("where the components are (with none of these, candidates are listed)").add_argument
    add("--vars", default="", metavar="A,B", help="variables with one entry per component, each NAME or NAME:DIM")
    add("--dim", default="", metavar="DIM", help="a component dimension; all variables that have it are permuted")
    add("--group", action="append", default=[], metavar="A0,A1", help="one variable for each component; repeatable")
    add("--allocations", default="", metavar="Z", help="variables that hold component labels")
    add("--first-label", type=int, default=0, metavar="N", help="the allocations' first label (default 0)")
    add = parser.add_argument_group("the model, for Stephens' method").add_argument
    add("--parameters", metavar="ROLE=NAME,...", help=f"such as {_EXAMPLE}; a number is a known value")
    add("--family", choices=_FAMILIES, help=f"default: {options.DEFAULT_FAMILY}")
    add("--observed", metavar="NAME", help="the observed variable, if the trace has several")
    add("--trials", metavar="N", help="binomial: a number, or a variable of the constant data (default 1)")


def run(args: argparse.Namespace) -> int:
    """Exit status 3 says that the file was written, but relabelling failed or not all of it can be summarised."""
    from comparisons.labels.loading import as_tree
    from comparisons.labels.readings import listing
    from comparisons.labels.rewriting import posterior_groups
    from comparisons.labels.traces import relabel

    report_path = Path(args.json) if args.json not in (None, "-") else None
    check_outputs(filter(None, [args.out, report_path]), [args.trace])
    tree = as_tree(args.trace)
    if not (args.vars or args.dim or args.group or args.parameters):
        print(listing(posterior_groups(tree)["posterior"], lambda reading: _command(args, reading)), file=sys.stderr)
        return BAD_INPUT
    if args.out is None:
        raise InputError("say where to write the relabelled trace, with --out FILE")
    if not args.parameters and (args.family or args.observed or args.trials):
        raise InputError(f"--family, --observed and --trials need --parameters, as in {_EXAMPLE}")
    result = relabel(
        tree,
        args.vars,
        dim=args.dim,
        groups=args.group,
        allocations=args.allocations,
        first_label=args.first_label,
        parameters=_parameters(args.parameters) if args.parameters else None,
        family=_family(args, tree) if args.parameters else None,
        observed=args.observed,
        method=args.method,
        order_by=args.order_by,
    )
    if args.out:
        outputs.write_trace(args.out, result.trace)
    outputs.emit(args, str(result.report), result.report.to_dict)
    print(f"Wrote {printable(args.out)}", file=sys.stderr)
    return DONE if result.report.ok else INCONCLUSIVE


def _command(args: argparse.Namespace, reading: "Reading") -> str:
    """This command again, with the options that say where the components are."""
    words = [shlex.join(["mixcheck", "relabel", str(args.trace)])]
    for keyword, value in reading.keywords.items():
        if keyword == "groups":
            words += [as_flag(keyword, group) for group in reading.groups]
        else:
            words.append(as_flag(keyword, value))
    return " ".join([*words, as_flag("out", args.out or "relabelled.nc")])


def _parameters(text: str) -> dict[str, float | str]:
    parameters = {}
    for entry in text.split(","):
        role, equals, source = entry.partition("=")
        if not equals:
            raise InputError(f"write --parameters as ROLE=NAME, as in {_EXAMPLE}: {text!r}")
        parameters[role.strip()] = _number_or_name(source.strip())
    return parameters


def _family(args: argparse.Namespace, tree: "xr.DataTree") -> "Family":
    from comparisons.labels.observed import stored
    from em import FAMILIES, Binomial

    if args.family == FamilyName.BINOMIAL:
        trials = args.trials or "1"
        return Binomial(trials=int(trials) if trials.isdecimal() else stored(tree, trials))
    if args.trials:
        raise InputError("--trials belongs to --family binomial")
    return FAMILIES[args.family or options.DEFAULT_FAMILY]()


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
