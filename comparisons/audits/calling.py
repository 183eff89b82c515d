"""Calling the user's own step. A call that fails, or a result that cannot be read, is a mistake of usage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from comparisons.audits import float32
from comparisons.audits.returned import as_points, misspelling, parameter_names
from comparisons.audits.trials import Trial, carried_rounding
from em import (
    Array,
    InputError,
    Problem,
    flattened,
    nested,
    unknown,
)

_HANDED_SPREADS = ("covariances", "variances", "sds")


@dataclass(frozen=True)
class UserStep:
    """`function(parameters, x)`, where `spread` is the name and form under which it gets a Gaussian's covariances."""

    function: Callable[[dict[str, Any], Any], Any]
    x: Any
    problem: Problem
    spread: str

    def __post_init__(self) -> None:
        if self.spread not in _HANDED_SPREADS:
            raise unknown("spread", self.spread, _HANDED_SPREADS)
        covariance = self.problem.model.covariance
        if covariance and covariance.correlated and self.spread != "covariances":
            raise InputError(f"{self.spread!r} cannot hold correlations; leave `spread` as it is")

    def trial(self, point: Array) -> Trial:
        model, values = self.problem.model, self.values(point)
        try:
            returned = as_points(model, values, (model.k,))
        except InputError as error:
            raise InputError(f"in the step's result, {error}") from None
        own = [np.asarray(values[name]) for name in parameter_names(model.family) if name in values]
        if not any(value.dtype == np.float32 for value in own):
            return Trial(self.problem, point, returned)
        carried = carried_rounding(self.problem, point, float32.half_spacing(point))
        return Trial(self.problem, point, returned, float32.step_errors(self.problem, returned), carried)

    def values(self, point: Array) -> dict[str, Any]:
        """What the step returns from a point, by name, with at most one form of the spread."""
        try:
            result = self.function(nested(self._handed(point)), self.x)
        except Exception as error:
            raise InputError(self._explain(error, point)) from error
        values = flattened(_parameters_in(result, parameter_names(self.problem.model.family)))
        forms = self.problem.model.family.other_names.get("covariances", ())
        spreads = [name for name in dict.fromkeys((self.spread, "covariances", *forms)) if name in values]
        if len(spreads) > 1 and spreads[0] in self._unchanged(values, point):
            del values[spreads.pop(0)]
        return {name: value for name, value in values.items() if name not in spreads[1:]}

    def refuse_misuse(self, wrong: Trial) -> None:
        """Raise if a wrong result comes from a misspelt name, or from a `spread` that the step does not take."""
        model, values = self.problem.model, self.values(wrong.before)
        stale = [name for name in self._unchanged(values, wrong.before) if name not in model.fixed]
        if question := misspelling(model.family, stale, values):
            raise InputError(f"the step returned a parameter unchanged, beside a name that is not known. {question}")
        for spread in _HANDED_SPREADS:
            if spread in values and spread != self.spread and self._is_right_under(spread, wrong.before):
                raise InputError(f"the step takes {spread!r}, but was given {self.spread!r}; pass spread={spread!r}")

    def _is_right_under(self, spread: str, point: Array) -> bool:
        """A step that reads its parameters by position runs under any `spread`, but is right only under its own."""
        try:
            return replace(self, spread=spread).trial(point).is_right
        except InputError:
            return False

    def _unchanged(self, values: dict[str, Any], point: Array) -> list[str]:
        """A step that copies its argument returns the old value of whatever it sets under another name."""
        return [name for name, old in self._handed(point).items() if np.array_equal(values.get(name, ()), old)]

    def _handed(self, point: Array) -> dict[str, Array]:
        model = self.problem.model
        parameters = model.unpack(point.copy())
        if self.spread == "covariances" or "covariances" not in parameters:
            return parameters
        variances = np.diagonal(parameters.pop("covariances"), axis1=1, axis2=2).copy()
        parameters[self.spread] = variances if self.spread == "variances" else np.sqrt(variances)
        if len(model.family.columns) == 1:
            return {name: value.reshape(model.k) for name, value in parameters.items()}
        return parameters

    def _explain(self, error: Exception, point: Array) -> str:
        handed = self._handed(point)
        shapes = ", ".join(f"{name!r} {value.shape}" for name, value in handed.items())
        text = f"the step raised {error!r}. It is called as step(parameters, x), and the parameters are {shapes}"
        if self.spread not in handed:
            return text
        if isinstance(error, KeyError) and error.args and error.args[0] in _HANDED_SPREADS:
            return f"{text}; pass spread={error.args[0]!r}"
        return f"{text}; `spread` chooses among {', '.join(map(repr, _HANDED_SPREADS))}"


def _parameters_in(result: Any, names: list[str]) -> Mapping[str, Any]:
    """The mapping of parameters, which may stand among other values or under `parameters`."""
    items = result if isinstance(result, tuple | list) else [result]
    mappings = [item for item in items if isinstance(item, Mapping)]
    mappings += [item["parameters"] for item in mappings if isinstance(item.get("parameters"), Mapping)]
    if not mappings:
        found = "None" if result is None else f"a {type(result).__name__}"
        raise InputError(
            f"the step returned {found}; it must return the new parameters as a mapping, like those it gets"
        )
    return max(mappings, key=lambda mapping: len(flattened(mapping).keys() & names))
