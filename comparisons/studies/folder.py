"""A study on disk: its settings in one JSON file, and a line of JSON for each finished replicate."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from comparisons.files.writing import write_csv
from comparisons.studies.design import Cell, Design, Task
from comparisons.studies.outcome import Outcome
from comparisons.studies.result import Line, Study
from em import Family, InputError, write_whole
from em.storage import plain, read_json, to_json

FORMAT = 1
SETTINGS = "study.json"
REPLICATES = "replicates.jsonl"
SUMMARY = "summary.csv"


@dataclass(frozen=True)
class Journal:
    """The folder of a running study. `outcomes` holds its finished replicates, those of earlier runs too."""

    folder: Path
    outcomes: dict[Task, Outcome]
    _file: BinaryIO

    def add(self, task: Task, outcome: Outcome) -> None:
        record = task.cell._asdict() | {"index": task.replicate} | plain(outcome)
        self._file.write(f"{to_json(record)}\n".encode())
        self.outcomes[task] = outcome

    def summarise(self, study: Study) -> None:
        write_csv(self.folder / SUMMARY, Line._fields, study.table)


def load_study(folder: str | PathLike[str], family: Family | None = None) -> Study:
    """The study that was run with this `out` folder, finished or not. A family from outside must be given."""
    try:
        return Study(Design.from_dict(_settings(Path(folder)), family), _outcomes(Path(folder, REPLICATES)))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder} does not hold a mixcheck study ({error!r})") from None


@contextmanager
def journal(folder: Path, design: Design) -> Iterator[Journal]:
    """One run at a time may hold a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is using {folder}; wait for it, or choose another folder") from None
    with lock:
        finished = _outcomes(folder / REPLICATES)
        if finished:
            _refuse_other_settings(folder, design)
        else:
            _write_settings(folder, design)
        with (folder / REPLICATES).open("ab", buffering=0) as file:
            file.truncate(len(_whole_lines(folder / REPLICATES)))
            yield Journal(folder, finished, file)


def _write_settings(folder: Path, design: Design) -> None:
    if (folder / SETTINGS).exists():
        _settings(folder)  # refuses a file of that name which is not ours to overwrite
    with write_whole(folder / SETTINGS) as draft:
        draft.write_text(json.dumps({"mixcheck_study": FORMAT} | design.to_dict(), indent=1), encoding="utf-8")


def _refuse_other_settings(folder: Path, design: Design) -> None:
    stored = _settings(folder)
    changes = "; ".join(
        "the predictors' rows were others"
        if name == "known"
        else f"{name} was {to_json(stored.get(name))}, not {to_json(wanted)}"
        for name, wanted in design.to_dict().items()
        if stored.get(name) != wanted
    )
    if changes:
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
            cell = Cell(stored["n"], stored["separation"], stored["prior"])
            found[Task(cell, stored["index"])] = Outcome.from_dict(stored)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"line {number} of {path} is damaged; delete it to run that replicate again") from None
    return found
