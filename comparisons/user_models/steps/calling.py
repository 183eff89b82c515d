"""Calling the user's own step. A call that fails, or a result that cannot be read, is a mistake of usage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import bayes
from comparisons.audits.calling import parameters_in, refuse_misspelling
from comparisons.user_models.given import handed_over
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.steps.trials import Trial
from em import InputError, Parameters


@dataclass(frozen=True)
class UserStep:
    function: Callable[[dict[str, Any]], Any]
    problem: ModelProblem
    estimated: bayes.Estimated

    def __call__(self, values: Parameters) -> Parameters:
        try:
            return values | self.estimated.shaped(self._result(values))
        except bayes.ModelError as error:
            raise InputError(f"in the step's result, {error}") from None

    def trial(self, values: Parameters) -> Trial:
        return Trial(self.problem, values, self(values))

    def refuse_misspelling(self, trial: Trial) -> None:
        """A step that copies its argument returns the old value of whatever it sets under another name."""
        names = self.estimated.names
        stale = [name for name in names if np.array_equal(trial.returned[name], trial.before[name])]
        refuse_misspelling(names, stale, list(map(str, self._result(trial.before))))

    def _result(self, values: Parameters) -> Mapping[str, Any]:
        try:
            result = self.function(handed_over(self.estimated(values)))
        except Exception as error:
            shown = ", ".join(f"{name!r}: {_briefly(value)}" for name, value in self.estimated(values).items())
            text = f"the step raised {error!r}. It is called as step(estimates), here with {{{shown}}}"
            raise InputError(text) from error
        return parameters_in(result, self.estimated.names)


def _briefly(value: np.ndarray) -> str:
    return " ".join(np.array2string(value, precision=4, separator=", ", threshold=12).split())
