"""`mixcheck audit`: the cross-check of a fit made elsewhere, or of its iterations."""

import argparse
from decimal import Decimal
from typing import Any

from comparisons.cli import options, outputs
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
    with inputs.opened(args) as source, outputs.progress_bar() as progress:
        if args.history is not None:
            from comparisons.audits.history import check_history

            result = check_history(source.table.columns, args.history, family, **shared, **source.keywords)
        else:
            from comparisons.audits.given import read_given
            from comparisons.cli import duration

            given = read_given(source.table.columns, _as_written(args.fit), family, **shared, **source.keywords)
            duration.announce(given.problem, fits=10, sampled=not args.no_posterior)
            progress("Loading PyMC", None)
            from comparisons.audits.auditing import examine
            from comparisons.verdict.crosscheck import Options

            result = examine(given.on(source.noted(given.problem)), Options(**chosen, progress=progress))
    return outputs.deliver(args, result)


def _as_written(argument: str) -> Any:
    """JSON text or a JSON file, with every number's digits kept."""
    from em.storage import parse_json, read_json

    if options.is_json_text(argument):
        return parse_json(argument, repr(argument[:60]), Decimal)
    return read_json(argument, Decimal)
