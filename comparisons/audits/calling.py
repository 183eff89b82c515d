"""Calling the user's own step. A call that fails, or a result that cannot be read, is a mistake of usage."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from comparisons.audits import float32
from comparisons.audits.returned import as_points, misspelling, parameter_names
from comparisons.audits.spreads import Handover, Spread
from comparisons.audits.trials import Trial, carried_rounding
from em import Array, InputError, Problem, flattened, nested

type StepFunction = Callable[[dict[str, Any], Any], Any]
"""From the parameters and the data to the next parameters."""


@dataclass(frozen=True)
class UserStep:
    function: StepFunction
    x: Any
    """The data as the user gave it."""
    problem: Problem
    handover: Handover

    def trial(self, point: Array) -> Trial:
        model = self.problem.model
        values = self._values(point)
        try:
            returned = as_points(model, values, (model.k,))
        except InputError as error:
            raise InputError(f"in the step's result, {error}") from None
        types = [np.asarray(values[name]).dtype for name in parameter_names(model) if name in values]
        if np.float32 not in types:
            return Trial(self.problem, point, returned)
        return Trial(
            self.problem,
            point,
            returned,
            rounding=float32.step_errors(self.problem, returned, self.problem.scales(returned)),
            carried=carried_rounding(self.problem, point, float32.half_spacing(point)),
        )

    def returns_sds(self, point: Array) -> bool:
        """Whether the step gives the covariances in that form."""
        return Spread.SDS in self.handover.forms and Spread.SDS in self._values(point)

    def refuse_misuse(self, wrong: Trial) -> None:
        """Raise if a wrong result comes from a misspelt name, or from a `spread` that the step does not take."""
        model, given = self.problem.model, self.handover.spread
        values = self._values(wrong.before)
        stale = [name for name in self._unchanged(values, wrong.before) if name not in model.fixed]
        refuse_misspelling(parameter_names(model), stale, values)
        for spread in self.handover.choices:
            if spread in values and spread != given and self._is_right_under(spread, wrong.before):
                raise InputError(f"the step takes {spread!r}, but was given {given!r}; pass spread={spread!r}")

    def _values(self, point: Array) -> dict[str, Any]:
        """What the step returns from a point, by name, with at most one form of the covariances."""
        try:
            result = self.function(nested(self.handover.parameters(point)), self.x)
        except Exception as error:
            raise InputError(self._explanation(error, point)) from error
        values = flattened(parameters_in(result, parameter_names(self.problem.model)))
        forms = [name for name in self.handover.forms if name in values]
        if len(forms) < 2:
            return values
        first, second, *_ = forms
        meant = second if first in self._unchanged(values, point) else first
        return {name: value for name, value in values.items() if name == meant or name not in forms}

    def _unchanged(self, values: dict[str, Any], point: Array) -> list[str]:
        """A step that copies its argument returns the old value of whatever it sets under another name."""
        handed = self.handover.parameters(point)
        return [name for name, old in handed.items() if np.array_equal(values.get(name, ()), old)]

    def _is_right_under(self, spread: Spread, point: Array) -> bool:
        """A step that reads its parameters by position runs under any `spread`, but is right only under its own."""
        try:
            return replace(self, handover=Handover(self.problem.model, spread)).trial(point).is_right
        except InputError:
            return False

    def _explanation(self, error: Exception, point: Array) -> str:
        shapes = ", ".join(f"{name!r} {value.shape}" for name, value in self.handover.parameters(point).items())
        text = f"the step raised {error!r}. It is called as step(parameters, x), and the parameters are {shapes}"
        choices = self.handover.choices
        if not choices:
            return text
        if isinstance(error, KeyError) and error.args and error.args[0] in choices:
            return f"{text}; pass spread={error.args[0]!r}"
        return f"{text}; `spread` chooses among {', '.join(map(repr, choices))}"


def refuse_misspelling(known: Collection[str], stale: Collection[str], returned: Collection[str]) -> None:
    if question := misspelling(known, stale, returned):
        raise InputError(f"the step returned a parameter unchanged, beside a name that is not known. {question}")


def parameters_in(result: Any, names: list[str]) -> Mapping[str, Any]:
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
