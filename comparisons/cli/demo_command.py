"""`mixcheck demo`: the built-in examples."""

import argparse
from typing import Any

from comparisons.cli import clock, options, outputs
from comparisons.exit_status import REFUTED
from comparisons.terminal import paragraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="without it, a bag and Old Faithful run, and the others are listed"
    )
    options.add_steps(parser)
    options.add_check(parser)
    options.add_reports(parser)
    parser.set_defaults(order_by=None)


def run(args: argparse.Namespace) -> int:
    """Without a name, files and JSON hold the last report, Old Faithful's."""
    from comparisons.scenarios.catalogue import FIRST_LOOK, SCENARIOS

    outputs.check_paths(args)
    *earlier, last = [args.name] if args.name else FIRST_LOOK[-1:] if args.json == "-" else FIRST_LOOK
    _compile([*earlier, last])
    if not earlier:
        return _show(args, last)
    terminal_only = argparse.Namespace(**vars(args) | {"json": None, "html": None, "trace": None})
    statuses = [_show(terminal_only, name) for name in earlier]
    statuses.append(_show(args, last))
    print("\nMore examples, each run by `mixcheck demo NAME`:")
    for name, example in SCENARIOS.items():
        if name not in FIRST_LOOK:
            print(paragraph(example.story, f"  {name:13}"))
    return REFUTED if REFUTED in statuses else max(statuses)


def _compile(names: list[str]) -> None:
    from comparisons.cli import first_run
    from comparisons.scenarios.catalogue import scenario
    from em import prepare

    problems = [prepare(own.x, own.family, own.k) for own in map(scenario, names)]
    with clock.shown() as progress:
        first_run.compile_side_by_side(problems, progress)


def _show(args: argparse.Namespace, name: str) -> int:
    from comparisons.cli import inputs
    from comparisons.scenarios.catalogue import scenario

    example = scenario(name)
    keywords: dict[str, Any] = {**example.options, **inputs.check_options(args)}
    title = paragraph(example.story, f"== {name}: ")
    if not args.name:
        title = f"\n{title}"
    output = outputs.CheckOutput(args, lambda report: f"{title}\n\n{outputs.steps(args, report.fit)}")
    with clock.shown() as progress:
        progress("Loading PyMC", None)
        from comparisons.api.crosscheck import compare

        keywords |= {"progress": progress, "before_sampling": output.before_sampling}
        report = compare(example.x, example.family, example.k, **keywords)
    return output.deliver(report)
