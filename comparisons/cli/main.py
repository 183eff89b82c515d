"""The entry point: parse, run one command, and turn what happens into an exit status."""

import argparse
import gc
import io
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NamedTuple

from comparisons import exit_status
from comparisons.cli import (
    audit_command,
    compare_command,
    demo_command,
    fit_command,
    relabel_command,
    select_command,
    study_command,
)
from comparisons.cli.flags import as_flag
from comparisons.cli.outputs import warn
from em import InputError
from em.phrases import options_spelled


class _Command(NamedTuple):
    purpose: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int]


_COMMANDS = {
    "demo": _Command("run a built-in example", demo_command.add_arguments, demo_command.run),
    "fit": _Command("fit a mixture by EM alone", fit_command.add_arguments, fit_command.run),
    "compare": _Command(
        "fit by EM, fit again in PyMC, and say whether they agree", compare_command.add_arguments, compare_command.run
    ),
    "select": _Command(
        "compare numbers of components and covariance structures", select_command.add_arguments, select_command.run
    ),
    "audit": _Command("cross-check a fit that was made elsewhere", audit_command.add_arguments, audit_command.run),
    "relabel": _Command(
        "undo label switching in any mixture's posterior draws", relabel_command.add_arguments, relabel_command.run
    ),
    "study": _Command(
        "study EM against Bayes by simulation, or one data set under several priors",
        study_command.add_arguments,
        study_command.run,
    ),
}
_STATUSES = "exit status: 0 done, 1 refuted, 2 bad input or usage, 3 inconclusive, 4 internal error"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("mixcheck", description="Check a mixture model: EM against PyMC.", epilog=_STATUSES)
    top.add_argument("--version", action="version", version=f"mixcheck {version('mixcheck')}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (purpose, add_arguments, run) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, epilog=_STATUSES, allow_abbrev=False)
        add_arguments(command)
        command.set_defaults(run=run)
    return top


def console() -> int:
    """`main` as a process of its own, which need not search PyMC's and ArviZ's many objects for garbage."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = parser().parse_args(words, argparse.Namespace(words=words))
        with options_spelled(as_flag):
            status = args.run(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _fail(exit_status.BAD_INPUT, f"error: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_status.BROKEN_PIPE
    except OSError as error:
        return _fail(exit_status.BAD_INPUT, f"error: {error}")
    except MemoryError:
        return _fail(
            exit_status.BAD_INPUT, "error: this needs more memory than there is; use fewer columns, components or draws"
        )
    except KeyboardInterrupt:
        return _fail(exit_status.INTERRUPTED, "interrupted")
    except SystemExit:
        raise
    except (
        BaseException
    ):  # a panic in a Rust library is no Exception, and Python's own status for a crash would mean "refuted"
        traceback.print_exc()
        return _fail(exit_status.INTERNAL_ERROR, "internal error: this is a fault in mixcheck, not in your input")


def _fail(status: int, message: str) -> int:
    warn(message)
    return status
