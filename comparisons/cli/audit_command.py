"""`mixcheck audit`: the cross-check of a fit made elsewhere, or of its iterations."""

import argparse
from decimal import Decimal

from comparisons.cli import options, outputs
from comparisons.reports.results.base import Result
from em.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--fit", metavar="JSON", help="the fitted parameters, and any log_likelihood, as JSON text or a file"
    )
    what.add_argument(
        "--history", metavar="FILE", help="a table of parameters by iteration; names the first wrong step"
    )
    parser.add_argument(
        "--digits", type=int, metavar="N", help="significant digits of the given values (default: as written)"
    )
    options.add_model(parser, k=None)
    options.add_check(parser)
    options.add_reports(parser)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import inputs

    outputs.check_paths(args)
    chosen = inputs.check_options(args)
    family = (
        inputs.family(args)
        if args.covariance or args.trials or args.success or args.family not in (None, "gaussian")
        else None
    )
    shared = {"k": args.k, "fixed": inputs.parameters_argument(args.fix), "digits": args.digits}
    if args.history is not None and args.trace:
        raise InputError("--trace goes with --fit, not --history")
    result: Result
    with inputs.opened(args) as source, outputs.progress_bar() as progress:
        if args.history is not None:
            from comparisons.api.history import check_history

            result = check_history(source.table.columns, args.history, family, **shared, **source.keywords)
        else:
            from comparisons.audits.given import read_given
            from comparisons.cli import duration

            fitted = inputs.json_argument(args.fit, Decimal)
            given = read_given(source.table.columns, fitted, family, **shared, **source.keywords)
            duration.announce(given.problem, fits=10, sampled=not args.no_posterior)
            progress("Loading PyMC", None)
            from comparisons.audits.auditing import examine
            from comparisons.reports.results.crosscheck import AuditReport
            from comparisons.verdict.crosscheck import Options

            given = given.on(source.noted(given.problem))
            result = AuditReport.of(examine(given, Options(**chosen, progress=progress)))
    return outputs.deliver(args, result)
