"""Outputs: checked before the long work, then written whole or not at all."""

import csv
import os
import re
from collections.abc import Iterable
from pathlib import Path

from em import InputError, is_stream, write_whole

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise InputError unless every output can be written without harming an input or another output."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        problem = _obstacle(path)
        if problem:
            raise InputError(f"cannot write {path}: {problem}")
        if is_stream(path):
            continue
        if _identity(path) in taken:
            raise InputError(f"cannot write {path}: it would overwrite {taken[_identity(path)]}")
        taken[_identity(path)] = f"another output, {path}"


def write_csv(path: Path, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV, whole, in which no text can become a spreadsheet formula."""
    with write_whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _identity(path: Path) -> object:
    """Equal for two names of one file, through symbolic and hard links."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _obstacle(path: Path) -> str | None:
    try:
        folder = path.resolve().parent
        if path.is_dir():
            return "it is a folder"
        if path.exists() and not os.access(path, os.W_OK):
            return "it is read-only"
        if is_stream(path):
            return None
        if not folder.is_dir():
            return f"there is no folder {folder}"
        return None if os.access(folder, os.W_OK | os.X_OK) else f"the folder {folder} is read-only"
    except OSError as error:
        return error.strerror
