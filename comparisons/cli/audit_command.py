"""`mixcheck audit`: the cross-check of a fit made elsewhere, or of its iterations."""

import argparse
from decimal import Decimal
from typing import TYPE_CHECKING

from comparisons.cli import options, outputs
from comparisons.progress import Progress
from em import InputError

if TYPE_CHECKING:
    from comparisons.cli.inputs import CheckOptions, Source
    from comparisons.reports.results.crosscheck import AuditReport
    from comparisons.reports.results.steps import StepReport
    from em import Family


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
    if args.history is not None and args.trace:
        raise InputError("--trace goes with --fit, not --history")
    family = _family(args)
    if args.history is not None:
        with inputs.opened(args) as source, outputs.progress_bar():
            steps = _check_history(args, source, family)
        return outputs.deliver(args, steps)
    with inputs.opened(args) as source, outputs.progress_bar() as progress:
        report = _audit(args, source, family, chosen, progress)
    outputs.write_trace(args.trace, report)
    return outputs.deliver(args, report)


def _family(args: argparse.Namespace) -> "Family | None":
    """None leaves it to the given values, which show a Gaussian's structure."""
    from comparisons.cli import inputs

    stated = args.family not in (None, options.DEFAULT_FAMILY) or inputs.has_family_options(args)
    return inputs.family(args) if stated else None


def _check_history(args: argparse.Namespace, source: "Source", family: "Family | None") -> "StepReport":
    from comparisons.api.history import check_history
    from comparisons.cli import inputs

    return check_history(
        source.table.columns,
        args.history,
        family,
        k=args.k,
        fixed=inputs.parameters_argument(args.fix),
        counts=source.counts,
        columns=source.columns,
        digits=args.digits,
    )


def _audit(
    args: argparse.Namespace, source: "Source", family: "Family | None", chosen: "CheckOptions", progress: Progress
) -> "AuditReport":
    from comparisons.audits.given import read_given
    from comparisons.cli import duration, inputs

    given = read_given(
        source.table.columns,
        inputs.json_argument(args.fit, Decimal),
        family,
        k=args.k,
        fixed=inputs.parameters_argument(args.fix),
        counts=source.counts,
        columns=source.columns,
        digits=args.digits,
    )
    given = given.on(source.noted(given.problem))
    duration.announce_check(given.problem, posterior=not args.no_posterior)
    progress("Loading PyMC", None)
    from comparisons.audits.auditing import examine
    from comparisons.reports.results.crosscheck import AuditReport
    from comparisons.verdict.crosscheck import Options

    return AuditReport.of(examine(given, Options(**chosen, progress=progress)))
