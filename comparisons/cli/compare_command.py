"""`mixcheck compare`: the cross-check."""

import argparse

from comparisons.cli import clock, options, outputs
from comparisons.cli.fit_command import fitted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file(parser)
    options.add_model(parser)
    options.add_em(parser)
    options.add_check(parser)
    options.add_reports(parser)


def run(args: argparse.Namespace) -> int:
    from comparisons.cli import first_run, inputs

    outputs.check_paths(args)
    chosen = inputs.check_options(args)
    output = outputs.CheckOutput(args, lambda report: outputs.steps(args, report.fit))
    with inputs.opened(args) as source, clock.shown() as progress:
        problem = source.problem_to_fit(args)
        first_run.compile_side_by_side([problem], progress)
        fit = fitted(args, problem, progress)
        progress("Loading PyMC", None)
        from comparisons.reports.results.crosscheck import Report
        from comparisons.verdict.crosscheck import Options, check

        chosen |= {"progress": progress, "before_sampling": output.before_sampling}
        report = Report.by(check, fit, Options(**chosen))
    if args.assignments:
        outputs.write_assignments(args.assignments, report.fit, source.table)
    return output.deliver(report)
