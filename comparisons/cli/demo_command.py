"""`mixcheck demo`: the built-in examples."""

import argparse

from comparisons.cli import options, outputs
from comparisons.terminal import paragraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="without it, a bag and Old Faithful run, and the others are listed"
    )
    options.add_steps(parser)
    options.add_check(parser)
    options.add_reports(parser)


def run(args: argparse.Namespace) -> int:
    """Without a name, files and JSON hold the last report, Old Faithful's."""
    from comparisons.scenarios.catalogue import FIRST_LOOK, SCENARIOS

    outputs.check_paths(args)
    if args.name:
        return _show(args, args.name)
    terminal_only = argparse.Namespace(**vars(args) | {"json": None, "html": None, "trace": None})
    statuses = [_show(terminal_only, name) for name in FIRST_LOOK[:-1] if args.json != "-"]
    statuses.append(_show(args, FIRST_LOOK[-1]))
    if args.json != "-":
        print("\nMore examples, each run by `mixcheck demo NAME`:")
        print("\n".join(paragraph(s.story, f"  {name:13}") for name, s in SCENARIOS.items() if name not in FIRST_LOOK))
    return 1 if 1 in statuses else max(statuses)


def _show(args: argparse.Namespace, name: str) -> int:
    from comparisons.cli import inputs
    from comparisons.scenarios.catalogue import scenario

    example, chosen = scenario(name), inputs.check_options(args)
    with outputs.progress_bar() as progress:
        progress("Loading PyMC", None)
        from comparisons.api.crosscheck import compare

        report = compare(example.x, example.family, example.k, **example.options | chosen, progress=progress)
    title = "\n" * (not args.name) + paragraph(example.story, f"== {name}: ")
    return outputs.deliver(args, report, f"{title}\n\n{outputs.steps(args, report.fit)}")
