"""`mixcheck fit`: EM alone. It never imports PyMC."""

import argparse
from typing import TYPE_CHECKING

from comparisons.cli import options, outputs
from comparisons.progress import Progress

if TYPE_CHECKING:
    from comparisons.cli.inputs import Source
    from em.result import Fit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    options.add_model(parser)
    options.add_em(parser)
    parser.add_argument(
        "--bootstrap", type=int, nargs="?", const=200, metavar="N", help="resample N times (default 200)"
    )
    options.add_scheduler(parser)
    options.add_reports(parser, html=False)


def fitted(args: argparse.Namespace, source: "Source", progress: Progress, *, fits: int = 1, sampled: int = 0) -> "Fit":
    from comparisons.cli import duration, inputs
    from em.fitting import generator, solve

    problem, start = source.problem(args), inputs.parameters_argument(args.start)
    duration.announce(problem, fits=fits, sampled=sampled)
    progress("Running EM (its first run compiles it, for a quarter of a minute)", None)
    return solve(problem, start, inputs.settings(args), generator(args.seed), args.order_by)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import inputs
    from comparisons.reports.text import fit_text
    from em.storage import plain, to_dict

    outputs.check_paths(args)
    with inputs.opened(args) as source, outputs.progress_bar() as progress:
        fit, resampled = fitted(args, source, progress, fits=1 + (args.bootstrap or 0) // 10), None
        if args.bootstrap is not None:
            from comparisons.workers import replicate_mapper
            from em.resampling import bootstrap

            with replicate_mapper(args.scheduler, progress) as mapper:
                resampled = bootstrap(fit, args.bootstrap, seed=args.seed, mapper=mapper)
        progress("Computing standard errors", None)
        text = outputs.steps(args, fit) + fit_text(fit, resampled)
    if args.assignments:
        outputs.write_assignments(args.assignments, fit, source.table)
    outputs.emit(args, text, lambda: to_dict(fit) | ({"bootstrap": plain(resampled)} if resampled else {}))
    return 0 if fit.converged and not fit.degenerate else 3
