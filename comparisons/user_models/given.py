"""Someone's estimates of their own model, with how exact they are and what they say of themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np

import bayes
from comparisons.audits import precision
from comparisons.audits.auditing import JUST_INSIDE
from comparisons.audits.description import read_claim, read_log_likelihoods
from comparisons.audits.given import Reported
from comparisons.audits.precision import Written
from em import InputError, Parameters
from em.phrases import some_of
from em.storage import read_json

_FIELDS = ("log_likelihood", "history")


@dataclass(frozen=True, kw_only=True)
class GivenEstimates(Reported):
    estimated: bayes.Estimated
    estimates: Parameters
    """As they were given."""
    half_units: Parameters
    """How far each of those may be off because it was rounded."""
    values: Parameters
    """Of all the free variables."""
    function: Callable[[dict[str, Any]], Any] | None
    """The user's own log-likelihood."""
    notes: tuple[str, ...]


def read_estimates(
    model: bayes.UserModel, given: Any, *, log_likelihood: Any = None, history: Any = None, digits: int | None = None
) -> GivenEstimates:
    """What the caller states wins over what stands among the estimates."""
    named, fields = _named_and_fields(model, given)
    estimated = bayes.Estimated(model, named)
    estimates = estimated.shaped(named)
    written = {name: Written.of(name, named[name]) for name in estimated.names}
    half_units = half_units_of(written, estimated.shapes, digits)
    values = _possible(estimated, estimates, half_units)
    claim = fields.get("log_likelihood") if log_likelihood is None else log_likelihood
    history = fields.get("history") if history is None else history
    return GivenEstimates(
        estimated=estimated,
        estimates=estimates,
        half_units=half_units,
        values=values,
        in_float32=precision.in_float32(written),
        function=claim if callable(claim) else None,
        claim=None if claim is None or callable(claim) else read_claim(claim),
        history=None if history is None else read_log_likelihoods(_log_likelihoods(history)),
        notes=(*precision.notes(written, digits), *_passed_over(model, named, estimated.names)),
    )


@np.errstate(invalid="ignore")
def _possible(estimated: bayes.Estimated, estimates: Parameters, half_units: Parameters) -> Parameters:
    """The free variables' values. A covariance that has collapsed until it is singular is opened by a hair."""
    model = estimated.model
    central = estimated(model.initial)
    opened = {name: value + JUST_INSIDE * (central[name] - value) for name, value in estimates.items()}
    for each in (estimates, opened):
        values = estimated.values(each, half_units)
        if np.isfinite(model.log_likelihood(values)):
            return values
    raise InputError("under these estimates the model finds some rows impossible; check that the data is the same")


def half_units_of(
    written: Mapping[str, Written], shapes: Mapping[str, tuple[int, ...]], digits: int | None
) -> Parameters:
    return {name: np.nan_to_num(written[name].half_units(digits)).reshape(shape) for name, shape in shapes.items()}


def handed_over(estimates: Parameters) -> dict[str, Any]:
    """Copies for a function of the user's, with a number for each scalar."""
    return {name: value.copy() if value.ndim else value[()] for name, value in estimates.items()}


def _named_and_fields(model: bayes.UserModel, given: Any) -> tuple[dict[str, Any], Mapping[str, Any]]:
    """The estimates may stand among the fields, or under `parameters` as in a report. A variable keeps its name."""
    if isinstance(given, str | PathLike):
        given = read_json(given, Decimal)
    if not isinstance(given, Mapping):
        names = ", ".join(map(repr, model.in_likelihood))
        raise InputError(f"the estimates must be a mapping with {names}, or a JSON file of one")
    if isinstance(given.get("fit"), Mapping):
        given = given["fit"]
    if isinstance(given.get("parameters"), Mapping):
        return dict(given["parameters"]), given
    fields = {name: given[name] for name in _FIELDS if name in given and name not in model.variables}
    return {name: value for name, value in given.items() if name not in fields}, fields


def _log_likelihoods(history: Any) -> Any:
    if isinstance(history, Sequence) and any(isinstance(row, Mapping) for row in history):
        raise InputError("'history' is a list of log-likelihoods; check_history takes the estimates by iteration")
    return history


def _passed_over(model: bayes.UserModel, named: Mapping[str, Any], used: Sequence[str]) -> list[str]:
    unused = [name for name in named if name not in used]
    notes = []
    if of_prior := [repr(name) for name in unused if name in model.variables]:
        notes.append(
            f"The likelihood does not depend on {some_of(of_prior)}, so that is not checked. If your EM estimates it "
            "by integrating other variables out, marginalise those in the model too."
        )
    if others := [repr(name) for name in unused if name not in model.variables]:
        notes.append(f"Passed over: {some_of(others)}.")
    return notes
