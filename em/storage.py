"""A fit as strict JSON, and back."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from em.atomic import whole
from em.errors import InputError
from em.families import FAMILIES
from em.inference.uncertainty import Uncertainty
from em.model.family import Family
from em.model.mixture import Model
from em.model.written import flattened, nested, read_parameters
from em.problem import Usage
from em.result import Finding, Fit, Optimum

SCHEMA = 1


def plain(value: Any) -> Any:
    """Lists, dicts and finite numbers, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)


def model_to_dict(model: Model) -> dict[str, Any]:
    return plain({"family": model.family.name, "k": model.k, **model.family.options, "fixed": nested(model.fixed)})


def family_from_dict(stored: dict[str, Any]) -> Family:
    kind = FAMILIES[stored["family"]]
    return kind(**{name: _tuples(stored[name]) for name in kind().options if name in stored})


def model_from_dict(stored: dict[str, Any]) -> Model:
    family = family_from_dict(stored)
    return Model(family, stored["k"], read_parameters(family, stored["fixed"], stored["k"], partial=True))


def to_dict(fit: Fit) -> dict[str, Any]:
    """What `mixcheck fit --json` writes; every other report adds to it."""
    errors = fit.uncertainty
    own = "log_likelihood parameters n_parameters n_iterations n_passes converged identifiable degenerate bic aic"
    record = {name: getattr(fit, name) for name in (*own.split(), "findings", "history", "n_starts", "optima")} | {
        "standard_errors": errors.observed,
        "sandwich_errors": errors.sandwich,
        "errors_disagree": errors.disagreeing,
        "errors_note": errors.note,
        "boundary": nested(fit.model.unpack(fit.boundary)),
        "model": model_to_dict(fit.model),
        "data": asdict(fit.usage),
    }
    return plain({"schema": SCHEMA, "fit": record})


def from_dict(report: dict[str, Any]) -> Fit:
    """The fit in a report of `fit`, `compare` or `audit`."""
    try:
        if report["schema"] > SCHEMA:
            raise InputError(f"this report has schema {report['schema']}; a newer mixcheck is needed to read it")
        return _fit(report["fit"])
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"this is not a saved mixcheck fit ({error!r})") from None


def _fit(stored: dict[str, Any]) -> Fit:
    model = model_from_dict(stored["model"])
    observed, sandwich = _arrays(stored["standard_errors"]), _arrays(stored["sandwich_errors"])
    return Fit(
        model=model,
        point=model.pack(flattened(_arrays(stored["parameters"]))),
        boundary=model.pack(flattened(_arrays(stored["boundary"]))).astype(bool),
        findings=tuple(Finding(**finding) for finding in stored["findings"]),
        usage=Usage(**stored["data"] | {"notes": tuple(stored["data"]["notes"])}),
        estimate_errors=partial(
            Uncertainty, observed, sandwich, tuple(stored["errors_disagree"]), stored["errors_note"]
        ),
        optima=tuple(Optimum(**o | {"parameters": _arrays(o["parameters"])}) for o in stored["optima"]),
        **{
            name: stored[name]
            for name in ("log_likelihood", "history", "converged", "identifiable", "n_passes", "n_starts")
        },
    )


def _arrays(parameters: dict[str, Any]) -> dict[str, Any]:
    return nested({name: np.array(value, float) for name, value in flattened(parameters).items()})


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def save(fit: Fit, path: str | PathLike[str]) -> None:
    """Write the fit as JSON, whole or not at all."""
    with whole(Path(path)) as temporary:
        temporary.write_text(to_json(to_dict(fit)), encoding="utf-8")


def parse_json(text: str | bytes, name: str, parse_float: Callable[[str], Any] = float) -> Any:
    """`name` is what an error calls the text. With `decimal.Decimal`, numbers keep their written digits."""
    try:
        return json.loads(text, parse_float=parse_float)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"cannot read {name} as JSON: {error}") from None


def read_json(path: str | PathLike[str], parse_float: Callable[[str], Any] = float) -> Any:
    try:
        text = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as JSON: {getattr(error, 'strerror', error)}") from None
    return parse_json(text, str(path), parse_float)


def load(path: str | PathLike[str]) -> Fit:
    """A fit that `save` or the command's `--json` wrote."""
    return from_dict(read_json(path))
