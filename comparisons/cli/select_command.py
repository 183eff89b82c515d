"""`mixcheck select`: which K, which covariance structure, and which of several families."""

import argparse
import re
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from comparisons.cli import clock, options, outputs
from em import InputError, Structure, limits

if TYPE_CHECKING:
    from comparisons.files.table import Table
    from em import Family, Mapper

_SIZES = re.compile(r"\s*(?P<first>\d{1,9})(?:\s*(?:-|:|\.\.)\s*(?P<last>\d{1,9}))?\s*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    add = options.add_family(parser, several=True).add_argument
    add("-k", default="1-6", metavar="RANGE", help="such as 1-6 (the default) or 2,3,5")
    add("--search-all", action="store_true", help="search every model in full, even one that cannot win")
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
    from comparisons.cli import inputs
    from comparisons.reports.results.selection import Selection
    from comparisons.selection.criteria import prepare_each, rank
    from em import Problem

    outputs.check_paths(args)
    sizes = _sizes(args.k)
    prior = inputs.json_argument(args.prior)
    with inputs.opened(args) as source, clock.shown() as progress:
        problems = prepare_each(
            source.table.columns, _families(args, source.table), source.counts, source.columns, source.covariates
        )
        allowed = {title: source.noted(problem) for title, problem in problems.items() if isinstance(problem, Problem)}
        with _mapper(args) as mapper:
            selection = rank(
                problems | allowed,
                sizes,
                search_all=args.search_all,
                lrt=args.lrt,
                loo=args.loo,
                prior=prior,
                seed=args.seed,
                mapper=mapper,
                progress=progress,
            )
    return outputs.deliver(args, Selection.of(selection))


def _mapper(args: argparse.Namespace) -> AbstractContextManager["Mapper"]:
    """Joblib is imported only where there is something for it to do."""
    if not (args.lrt or args.scheduler):
        return nullcontext(map)
    from comparisons.workers import replicate_mapper

    return replicate_mapper(args.scheduler)


def _families(args: argparse.Namespace, table: "Table") -> list["Family"]:
    from comparisons.cli import inputs
    from em import FAMILIES, Gaussian

    structures: list[str] = list(Structure.distinct())
    if args.covariance not in (None, "all"):
        structures = re.split(r",\s*", args.covariance)
    choices = args.family or [options.FamilyChoice(options.DEFAULT_FAMILY, None)]
    if any(choice.columns for choice in choices) and not all(choice.columns for choice in choices):
        raise InputError("either every --family names its columns, for one model of them all, or none does")
    families = []
    for together in [choices] if choices[0].columns else [[choice] for choice in choices]:
        if any(issubclass(FAMILIES[choice.name], Gaussian) for choice in together):
            families += [inputs.family_of(args, together, table, structure) for structure in structures]
        else:
            families.append(inputs.family_of(args, together, table, None))
    return families


def _sizes(text: str) -> list[int]:
    malformed = InputError(f"write -k as a range such as 1-6, or a list such as 2,3,5, not {text!r}")
    sizes: list[int] = []
    for part in text.split(","):
        if not (found := _SIZES.fullmatch(part)):
            raise malformed
        first = int(found["first"])
        last = int(found["last"] or first)
        if last < first:
            raise malformed
        sizes += range(first, limits.whole_number("K", last, 1, limits.COMPONENTS) + 1)
    return sizes
