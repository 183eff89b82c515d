"""A study on disk: its settings in one JSON file, and a line of JSON for each finished replicate."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from comparisons.studies.design import Cell, Design, Task
from comparisons.studies.outcome import Outcome
from comparisons.studies.result import Study
from em import Family, InputError, write_whole
from em.storage import read_json, to_json

FORMAT = 1
SETTINGS, REPLICATES, SUMMARY = "study.json", "replicates.jsonl", "summary.csv"

type Keep = Callable[[Task, Outcome], None]


def load_study(folder: str | PathLike[str], family: Family | None = None) -> Study:
    """The study that was run with this `out` folder, finished or not."""
    try:
        return Study(Design.from_dict(_settings(Path(folder)), family), _outcomes(Path(folder, REPLICATES)))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder} does not hold a mixcheck study ({error!r})") from None


@contextmanager
def journal(folder: Path, design: Design) -> Iterator[tuple[dict[Task, Outcome], Keep]]:
    """The replicates that are finished already, and a function that keeps another. One run at a time may hold it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is using {folder}; wait for it, or choose another folder") from None
    with lock:
        finished = _outcomes(folder / REPLICATES)
        _settle(folder, design.to_dict(), bool(finished))
        with (folder / REPLICATES).open("ab", buffering=0) as file:
            file.truncate(len(_whole_lines(folder / REPLICATES)))

            def keep(task: Task, outcome: Outcome) -> None:
                file.write(f"{to_json(task[0]._asdict() | {'index': task[1]} | vars(outcome))}\n".encode())

            yield finished, keep


def _settle(folder: Path, wanted: dict[str, Any], begun: bool) -> None:
    """Record the settings, or refuse if replicates were run under others."""
    stored = _settings(folder) if begun or (folder / SETTINGS).exists() else {}
    if not begun:
        with write_whole(folder / SETTINGS) as draft:
            draft.write_text(json.dumps({"mixcheck_study": FORMAT} | wanted, indent=1), encoding="utf-8")
    elif differing := [name for name in wanted if stored.get(name) != wanted[name]]:
        changes = "; ".join(
            f"{name} was {to_json(stored.get(name))}, not {to_json(wanted[name])}" for name in differing
        )
        raise InputError(f"{folder} holds a study with other settings: {changes}. Repeat those, or use another folder")


def _settings(folder: Path) -> dict[str, Any]:
    stored = read_json(folder / SETTINGS)
    if not isinstance(stored, dict) or not isinstance(stored.get("mixcheck_study"), int):
        raise InputError(f"{folder / SETTINGS} is not a mixcheck study")
    if stored["mixcheck_study"] > FORMAT:
        raise InputError(f"{folder} has format {stored['mixcheck_study']}; a newer mixcheck is needed to read it")
    return stored


def _whole_lines(path: Path) -> bytes:
    """A kill can tear the last line, which then lacks its newline."""
    content = path.read_bytes() if path.exists() else b""
    return content[: content.rfind(b"\n") + 1]


def _outcomes(path: Path) -> dict[Task, Outcome]:
    found = {}
    for number, line in enumerate(_whole_lines(path).splitlines(), 1):
        try:
            stored = json.loads(line)
            found[Cell(*(stored[name] for name in Cell._fields)), stored["index"]] = Outcome.from_dict(stored)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"line {number} of {path} is damaged; delete it to run that replicate again") from None
    return found
