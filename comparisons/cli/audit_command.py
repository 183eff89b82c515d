"""`mixcheck audit`: the cross-check of a fit made elsewhere, or of its iterations."""

import argparse
from decimal import Decimal
from typing import TYPE_CHECKING

from comparisons.cli import clock, options, outputs
from comparisons.cli.model_file import load_model, path_and_name
from em import InputError

if TYPE_CHECKING:
    from comparisons.cli.inputs import CheckOptions, Source
    from comparisons.reports.results.crosscheck import AuditReport
    from comparisons.reports.results.steps import StepReport
    from em import Family

_OF_DATA = ("columns", "counts", "delimiter", "decimal", "encoding", "header", "sheet", "quotes", "skip", "keep")
_OF_DATA_AND_FAMILY = (
    *_OF_DATA,
    "family",
    "covariance",
    "trials",
    "success",
    "spellings",
    "k",
    "fix",
    "map",
    *options.COVARIATES,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser, optional=True)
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
    own = parser.add_argument_group("your own PyMC model, in the place of FILE and a family").add_argument
    own("--model", metavar="FILE.py:NAME", help="runs the file; NAME is a pm.Model, or a function that returns one")
    own("--likelihood", metavar="A,B", help="the model's potentials that hold data; '' for none")
    options.add_model(parser, k=None)
    options.add_check(parser)
    options.add_reports(parser)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import inputs

    outputs.check_paths(args, more_inputs=[str(path_and_name(args.model)[0])] if args.model else [])
    chosen = inputs.check_options(args)
    if args.history is not None and args.trace:
        raise InputError("--trace goes with --fit, not --history")
    if args.history is not None and args.map:
        raise InputError("--map goes with --fit, not --history")
    if args.model is not None:
        return _against_model(args, chosen)
    if args.file is None or args.likelihood is not None:
        raise InputError("give either a FILE of data, or --model and any --likelihood")
    if args.history is not None:
        with inputs.opened(args) as source, clock.shown():
            steps = _check_history(args, source)
        return outputs.deliver(args, steps)
    output = outputs.CheckOutput(args)
    with inputs.opened(args) as source, clock.shown() as progress:
        report = _audit(args, source, chosen | {"progress": progress, "before_sampling": output.before_sampling})
    return output.deliver(report)


def _against_model(args: argparse.Namespace, chosen: "CheckOptions") -> int:
    from comparisons.api.crosscheck import audit
    from comparisons.api.history import check_history
    from comparisons.api.user_models import refuse_beside_a_model
    from comparisons.cli import inputs

    if args.file is not None:
        raise InputError("a PyMC model holds its own data; give either FILE or --model")
    refuse_beside_a_model({name: vars(args)[name] or None for name in _OF_DATA_AND_FAMILY})
    likelihood = None
    if args.likelihood is not None:
        likelihood = [name.strip() for name in args.likelihood.split(",") if name.strip()]
    estimates = inputs.json_argument(args.fit, Decimal)
    model = load_model(args.model)
    if args.history is not None:
        with clock.shown():
            steps = check_history(model, args.history, likelihood=likelihood, digits=args.digits)
        return outputs.deliver(args, steps)
    output = outputs.CheckOutput(args)
    with clock.shown() as progress:
        chosen |= {"progress": progress, "before_sampling": output.before_sampling}
        report = audit(model, estimates, likelihood=likelihood, digits=args.digits, **chosen)
    return output.deliver(report)


def _family(args: argparse.Namespace, source: "Source") -> "Family | None":
    """None leaves it to the given values, which show a Gaussian's structure."""
    from comparisons.cli import inputs

    names = [choice.name for choice in args.family or ()]
    stated = names not in ([], [options.DEFAULT_FAMILY]) or inputs.has_family_options(args)
    return inputs.family(args, source.table) if stated else None


def _check_history(args: argparse.Namespace, source: "Source") -> "StepReport":
    from comparisons.api.history import check_history
    from comparisons.cli import inputs

    return check_history(
        source.table.columns,
        args.history,
        _family(args, source),
        k=args.k,
        fixed=inputs.parameters_argument(args.fix),
        counts=source.counts,
        columns=source.columns,
        digits=args.digits,
        **source.covariates,
    )


def _audit(args: argparse.Namespace, source: "Source", chosen: "CheckOptions") -> "AuditReport":
    from comparisons.audits.given import read_given
    from comparisons.cli import first_run, inputs

    given = read_given(
        source.table.columns,
        inputs.json_argument(args.fit, Decimal),
        _family(args, source),
        k=args.k,
        fixed=inputs.parameters_argument(args.fix),
        counts=source.counts,
        columns=source.columns,
        digits=args.digits,
        **source.covariates,
    )
    given = given.on(source.noted(given.problem)).under(chosen.get("prior"), as_map=args.map)
    first_run.compile_side_by_side([given.problem], chosen["progress"])
    chosen["progress"]("Loading PyMC", None)
    from comparisons.audits.auditing import examine
    from comparisons.reports.results.crosscheck import AuditReport
    from comparisons.verdict.crosscheck import Options

    return AuditReport.by(examine, given, Options(**chosen))
