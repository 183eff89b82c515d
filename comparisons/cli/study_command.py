"""`mixcheck study`: a simulation study from `--truth`, or a data file under several priors."""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from comparisons.cli import clock, options, outputs
from comparisons.progress import Progress
from em import InputError
from em.phrases import option

if TYPE_CHECKING:
    from comparisons.reports.results.sensitivity import Sensitivity
    from comparisons.reports.results.study import Study

_SIMULATION_ONLY = ("sizes", "separations", "replicates", "out")
_FITTING_ONLY = ("columns", "counts", "case_weights")
_FILE_ONLY = ("delimiter", "decimal", "encoding", "header", "sheet", "quotes", "skip", "keep")


class _Prior(NamedTuple):
    name: str | None
    source: str
    """JSON text, a file or `default`."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("simulation (FILE is needed only for the truth's predictors)").add_argument
    add("--truth", metavar="NAME|JSON", help="a scenario, or parameters or a saved fit as JSON text or a file")
    add("--sizes", type=_list_of(int), metavar="N,N", help="rows a data set (default 50,200)")
    add("--separations", type=_list_of(float), metavar="S,S", help="1 is the truth (default), 0.5 half as far apart")
    add("--replicates", type=int, metavar="N", help="data sets a cell (default 100)")
    add("--out", type=Path, metavar="FOLDER", help="keep each replicate here; the same command resumes")
    options.add_file(parser, optional=True)
    add = options.add_family(parser).add_argument
    add("-k", type=int, help="with FILE, the number of components (default 2)")
    add("--fix", metavar="JSON", help="parameters held fixed, as JSON text or a file")
    add = parser.add_argument_group("posterior").add_argument
    add(
        "--prior",
        action="append",
        dest="priors",
        metavar="[NAME=]JSON",
        help="JSON text, a file or `default`; repeat it",
    )
    add("--draws", type=int, metavar="N", help="draws a chain in the first round (default 1000)")
    add("--rounds", type=int, metavar="N", help="the most rounds of sampling (default 1; with FILE, 4)")
    options.add_scheduler(parser)
    options.add_reports(parser)
    parser.add_argument("--csv", type=Path, metavar="PATH", help="write the tidy table")


def _list_of(kind: type) -> Callable[[str], list]:
    def numbers(text: str) -> list:
        return [kind(part) for part in text.split(",")]

    return numbers


def run(args: argparse.Namespace) -> int:
    if args.file is None and args.truth is None:
        raise InputError("give either --truth, to simulate, or a data FILE with --prior, to compare priors on it")
    for name in (*_FITTING_ONLY, *(() if args.file else _FILE_ONLY)) if args.truth else _SIMULATION_ONLY:
        if vars(args)[name] is not None:
            raise InputError(f"{option(name)} does not go with {'--truth' if args.truth else 'a data FILE'}")
    priors = [_split(argument) for argument in args.priors or ()]
    _check_paths(args, [prior.source for prior in priors])
    with clock.shown() as progress:
        named = _read(priors)
        result = _simulate(args, named, progress) if args.truth else _on_file(args, named, progress)
    if args.csv:
        result.to_csv(args.csv)
    return outputs.deliver(args, result)


def _check_paths(args: argparse.Namespace, priors: list[str]) -> None:
    from comparisons.studies import folder

    own = []
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
        own = [args.out / name for name in (folder.SETTINGS, folder.REPLICATES, folder.SUMMARY)]
    outputs.check_paths(args, own, priors)


def _split(argument: str) -> _Prior:
    if options.is_json_text(argument):
        return _Prior(None, argument)
    name, equals, source = argument.partition("=")
    return _Prior(name, source) if equals else _Prior(Path(argument).stem, argument)


def _read(priors: list[_Prior]) -> dict[str, Any]:
    from comparisons.cli.inputs import json_argument

    named = {
        name or f"prior {i}": None if source == "default" else json_argument(source)
        for i, (name, source) in enumerate(priors, 1)
    }
    if len(named) < len(priors):
        raise InputError("two priors have the same name; write each as --prior NAME=JSON")
    return named


def _simulate(args: argparse.Namespace, priors: dict[str, Any], progress: Progress) -> "Study":
    from comparisons.cli import inputs
    from comparisons.reports.results.study import Study
    from comparisons.studies.design import DRAWS, REPLICATES, ROUNDS, SIZES, Sampling, plan
    from comparisons.studies.running import carry_out
    from comparisons.studies.truth import read_truth

    stated = inputs.json_argument(args.truth) if options.is_json_text(args.truth) else args.truth
    with inputs.opened(args) if args.file else nullcontext() as source:
        table = source.table if source else None
        family = inputs.family(args, table) if args.family or inputs.has_family_options(args) else None
        fixed, covariates = inputs.parameters_argument(args.fix), inputs.covariates(args, table)
        truth = read_truth(stated, family, fixed, table.columns if table else None, covariates)
    if args.k not in (None, truth.model.k):
        raise InputError(f"the truth has {truth.model.k} components, not {args.k}")
    design = plan(
        truth,
        sizes=args.sizes or SIZES,
        separations=args.separations or [1],
        priors=priors or None,
        replicates=inputs.given_or(args.replicates, REPLICATES),
        sampling=Sampling(inputs.given_or(args.draws, DRAWS), inputs.given_or(args.rounds, ROUNDS), args.seed),
    )
    return Study.of(carry_out(design, args.out, args.scheduler, progress))


def _on_file(args: argparse.Namespace, priors: dict[str, Any], progress: Progress) -> "Sensitivity":
    from comparisons.cli import inputs

    if not any(priors.values()):
        raise InputError("give at least one --prior to set beside the default")
    if len(priors) == 1:
        priors = {"default": None} | priors
    with inputs.opened(args) as source:
        problem = source.problem(args, inputs.given_or(args.k, options.DEFAULT_K))
        progress("Loading PyMC", None)
        from comparisons.reports.results.sensitivity import Sensitivity
        from comparisons.studies.design import DRAWS, Sampling
        from comparisons.studies.sensitivity import under_each
        from comparisons.verdict.posterior.sampling import MOST_ROUNDS

        sampling = Sampling(inputs.given_or(args.draws, DRAWS), inputs.given_or(args.rounds, MOST_ROUNDS), args.seed)
        return Sensitivity.of(under_each(problem, priors, sampling, args.scheduler, progress))
