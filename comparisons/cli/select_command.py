"""`mixcheck select`: which K, and which covariance structure."""

import argparse
import re

from comparisons.cli import options, outputs
from em import limits
from em.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    add = options.add_family(parser, "structures to try, such as full,tied (default: all four)").add_argument
    add("-k", default="1-6", metavar="RANGE", help="such as 1-6 (the default) or 2,3,5")
    add = parser.add_argument_group("further criteria").add_argument
    add(
        "--lrt",
        type=int,
        nargs="?",
        const=99,
        default=0,
        metavar="N",
        help="the bootstrap likelihood-ratio test, with N replicates (default 99)",
    )
    add("--loo", action="store_true", help="PSIS-LOO from PyMC")
    add("--prior", metavar="JSON", help="changes to the priors, for --loo")
    options.add_scheduler(parser)
    options.add_reports(parser)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import duration, inputs
    from comparisons.reports.results.selection import Selection
    from comparisons.selection.criteria import prepare_each, rank
    from comparisons.workers import replicate_mapper

    outputs.check_paths(args)
    sizes, prior = _sizes(args.k), inputs.json_argument(args.prior)
    every = options.STRUCTURES if args.family in (None, "gaussian") else [None]
    families = [
        inputs.family(args, s)
        for s in (every if args.covariance in (None, "all") else re.split(r",\s*", args.covariance))
    ]
    with inputs.opened(args) as source, outputs.progress_bar() as progress:
        problems = prepare_each(source.table.columns, families, **source.keywords)
        problems = {title: p if isinstance(p, str) else source.noted(p) for title, p in problems.items()}
        n_models, first = len(problems) * len(sizes), next(p for p in problems.values() if not isinstance(p, str))
        duration.announce(
            first, fits=(n_models + 4 * args.lrt) * max(sizes), sampled=args.loo * n_models * max(sizes) // 2
        )
        with replicate_mapper(args.scheduler) as mapper:
            selection = rank(
                problems,
                sizes,
                lrt=args.lrt,
                loo=args.loo,
                prior=prior,
                seed=args.seed,
                mapper=mapper,
                progress=progress,
            )
    return outputs.deliver(args, Selection.of(selection))


def _sizes(text: str) -> list[int]:
    sizes: list[int] = []
    for part in text.split(","):
        if not (found := re.fullmatch(r"\s*(\d{1,9})(?:\s*(?:-|:|\.\.)\s*(\d{1,9}))?\s*", part)) or int(
            found[2] or found[1]
        ) < int(found[1]):
            raise InputError(f"write -k as a range such as 1-6, or a list such as 2,3,5, not {text!r}")
        sizes += range(int(found[1]), limits.whole_number("K", int(found[2] or found[1]), 1, limits.COMPONENTS) + 1)
    return sizes
