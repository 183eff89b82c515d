"""The entry point: parse, run one command, and turn what happens into an exit status."""

import argparse
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from comparisons.terminal import printable
from em.errors import InputError

COMMANDS = {
    "demo": "run a built-in example",
    "fit": "fit a mixture by EM alone",
    "compare": "fit by EM, fit again in PyMC, and say whether they agree",
    "select": "compare numbers of components and covariance structures",
    "audit": "cross-check a fit that was made elsewhere",
    "relabel": "undo label switching in any mixture's posterior draws",
    "study": "study EM against Bayes by simulation, or one data set under several priors",
}
_STATUSES = "exit status: 0 done, 1 refuted, 2 bad input or usage, 3 inconclusive, 4 internal error"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("mixcheck", description="Check a mixture model: EM against PyMC.", epilog=_STATUSES)
    top.add_argument("--version", action="version", version=f"mixcheck {version('mixcheck')}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        module = import_module(f"comparisons.cli.{name}_command")
        command = commands.add_parser(name, help=purpose, description=purpose, epilog=_STATUSES, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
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
        status = args.run(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _fail(2, f"error: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(2, f"error: {error}")
    except MemoryError:
        return _fail(2, "error: this needs more memory than there is; use fewer columns, components or draws")
    except KeyboardInterrupt:
        return _fail(130, "interrupted")
    except SystemExit:
        raise
    except BaseException:  # a panic in nutpie is no Exception, and Python's own status for a crash would mean "refuted"
        traceback.print_exc()
        return _fail(4, "internal error: this is a fault in mixcheck, not in your input")


def _fail(status: int, message: str) -> int:
    print(f"mixcheck: {printable(message)}", file=sys.stderr)
    return status
