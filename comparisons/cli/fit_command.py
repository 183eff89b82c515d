"""`mixcheck fit`: EM alone. It never imports PyMC."""

import argparse
from typing import TYPE_CHECKING

from comparisons.cli import clock, options, outputs
from comparisons.exit_status import DONE, INCONCLUSIVE
from comparisons.progress import Progress
from em import InputError

if TYPE_CHECKING:
    from em import Bootstrap, Fit, Problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    options.add_model(parser)
    parser.add_argument("--prior", metavar="JSON", help=f"with --map: {options.PRIOR}")
    options.add_em(parser)
    parser.add_argument(
        "--bootstrap", type=int, nargs="?", const=200, metavar="N", help="resample N times (default 200)"
    )
    options.add_scheduler(parser)
    options.add_reports(parser, html=False)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import inputs
    from comparisons.reports.records import fit_record
    from comparisons.reports.text import fit_text

    outputs.check_paths(args)
    if args.prior is not None and not args.map:
        raise InputError("a maximum-likelihood fit has no prior; add --map, or leave out --prior")
    with inputs.opened(args) as source, clock.shown() as progress:
        problem = source.problem_to_fit(args)
        fit = fitted(args, problem, progress)
        resampled = None if args.bootstrap is None else _bootstrap(args, fit, progress)
        progress("Computing standard errors", None)
        text = outputs.steps(args, fit) + fit_text(fit, resampled)
    if args.assignments:
        outputs.write_assignments(args.assignments, fit, source.table)
    outputs.emit(args, text, lambda: fit_record(fit, resampled))
    return DONE if fit.converged and not fit.degenerate else INCONCLUSIVE


def fitted(args: argparse.Namespace, problem: "Problem", progress: Progress) -> "Fit":
    from comparisons.cli import inputs
    from em import generator, solve

    start = inputs.parameters_argument(args.start)
    progress("Running EM (its first run compiles it, for a quarter of a minute)", None)
    return solve(problem, start, inputs.settings(args), generator(args.seed), args.order_by)


def _bootstrap(args: argparse.Namespace, fit: "Fit", progress: Progress) -> "Bootstrap":
    from comparisons.workers import replicate_mapper
    from em import bootstrap

    with replicate_mapper(args.scheduler, progress) as mapper:
        return bootstrap(fit, args.bootstrap, seed=args.seed, mapper=mapper)
