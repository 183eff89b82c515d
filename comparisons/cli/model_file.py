"""A user's PyMC model, from the Python file that builds it."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from em import InputError


def path_and_name(argument: str) -> tuple[Path, str]:
    path, _, name = argument.rpartition(":")
    if not path or not name.isidentifier():
        raise InputError(f"--model takes a Python file and the model's name in it, as FILE.py:NAME, not {argument!r}")
    return Path(path), name


def load_model(argument: str) -> Any:
    """The file runs as if it were imported from its own folder, and prints to standard error."""
    path, name = path_and_name(argument)
    if not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    import pymc as pm

    sys.path.insert(0, str(path.resolve().parent))
    words, sys.argv = sys.argv, [str(path)]
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path))
            found = names.get(name)
            model = found() if callable(found) and not isinstance(found, pm.Model) else found
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise InputError(f"{path}{f', line {lines[-1]},' if lines else ''} raised {error!r}") from None
    finally:
        sys.argv = words
    if not isinstance(model, pm.Model):
        models = ", ".join(own for own, value in names.items() if isinstance(value, pm.Model)) or "none"
        raise InputError(
            f"{name!r} in {path} must be a pm.Model, or a function without arguments that returns one, and must not "
            f"stand under `if __name__ == '__main__'`. The file's models: {models}"
        )
    return model
