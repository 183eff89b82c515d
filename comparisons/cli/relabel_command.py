"""`mixcheck relabel`: undo label switching in the trace of any mixture model."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comparisons.files.writing import check_outputs, whole
from comparisons.labels.account import METHOD_NAMES
from comparisons.terminal import printable
from em.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from em.model.family import Family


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
    add("--parameters", metavar="ROLE=NAME,...", help="such as weights=w,means=mu,sds=sigma; a number is a known value")
    add("--family", choices=("gaussian", "binomial", "poisson", "exponential"), help="default: gaussian")
    add("--observed", metavar="NAME", help="the observed variable, if the trace has several")
    add("--trials", metavar="N", help="binomial: a number, or a variable of the constant data (default 1)")


def run(args: argparse.Namespace) -> int:
    """Exit status 3 says that the file was written, but relabelling failed or not all of it can be summarised."""
    from comparisons.labels.candidates import candidates
    from comparisons.labels.loading import as_tree
    from comparisons.labels.rewriting import posterior_groups
    from comparisons.labels.traces import relabel

    report_path = Path(args.json) if args.json not in (None, "-") else None
    check_outputs(filter(None, [args.out, report_path]), [args.trace])
    tree = as_tree(args.trace)
    if not (args.vars or args.dim or args.group or args.parameters):
        print(candidates(posterior_groups(tree)["posterior"], args.trace, args.out), file=sys.stderr)
        return 2
    if args.out is None:
        raise InputError("say where to write the relabelled trace, with --out FILE")
    result = relabel(
        tree,
        args.vars,
        dim=args.dim,
        groups=args.group,
        allocations=args.allocations,
        first_label=args.first_label,
        method=args.method,
        order_by=args.order_by,
        **_model(args, tree),
    )
    with whole(args.out) as draft:
        result.trace.to_netcdf(draft, engine="h5netcdf")
    text = json.dumps(result.report.to_dict(), indent=2, allow_nan=False)
    if report_path:
        with whole(report_path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    print(text if args.json == "-" else result.report)
    print(f"Wrote {printable(args.out)}", file=sys.stderr)
    return 0 if result.report.ok else 3


def _model(args: argparse.Namespace, tree: "xr.DataTree") -> dict[str, Any]:
    """The arguments of `relabel` that enable Stephens' method."""
    if not args.parameters:
        if args.family or args.observed or args.trials:
            raise InputError("--family, --observed and --trials need --parameters, as in weights=w,means=mu,sds=sigma")
        return {}
    pairs = [[word.strip() for word in entry.split("=", 1)] for entry in args.parameters.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"write --parameters as ROLE=NAME, as in weights=w,means=mu,sds=sigma: {args.parameters!r}")
    parameters = {role: _number_or_name(source) for role, source in pairs}
    return {"family": _family(args, tree), "parameters": parameters, "observed": args.observed}


def _family(args: argparse.Namespace, tree: "xr.DataTree") -> "Family":
    import em
    from comparisons.labels.observed import stored

    if args.family == "binomial":
        trials = args.trials or "1"
        return em.Binomial(trials=int(trials) if trials.isdecimal() else stored(tree, trials))
    if args.trials:
        raise InputError("--trials belongs to --family binomial")
    return {"poisson": em.Poisson(), "exponential": em.Exponential()}.get(args.family, em.Gaussian("full"))


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
