"""Someone's estimates as values of their model's free variables."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from bayes.arrays import Array, Named
from bayes.errors import ModelError
from bayes.reading.model import UserModel
from bayes.reading.ranges import Ranges
from bayes.reading.solving import root

_UNIT_SUM = 1e-5  # as far as PyMC lets weights be from adding up to 1
_FLOOR = 1e-3  # of a deterministic's largest entry, under which a gap is not relative
_SOLVED = 1e-6  # relative; float32's rounding passes
_ROUNDING_SPREAD = 4  # half units; the nearest possible values share out the rounding of all the entries
_ASIDE = 0.3  # in coordinates, from one start to another
_SAME_LIKELIHOOD = 1e-5  # relative; two solutions that differ by more are different fits


class Estimated:
    """The variables by whose names estimates go. Called with the free variables' values, it gives theirs.

    They are the free variables that the likelihood depends on. Deterministics may stand for some of those.
    """

    def __init__(self, model: UserModel, given: Collection[str] | None = None) -> None:
        """`given` are the names that someone's estimates have; None for the free variables."""
        self.model = model
        graphs = model.graphs
        given = model.in_likelihood if given is None else given
        self._solved = [name for name in model.in_likelihood if name not in given]
        deterministics = {name: own for name, own in model.deterministics.items() if name in given}
        behind = {name: [n for n in graphs.behind(own) if n in self._solved] for name, own in deterministics.items()}
        self._stood_for = {name: own for name, own in behind.items() if own}
        self._stand_ins = list(self._stood_for)
        covered = {name for own in behind.values() for name in own}
        if lacking := [name for name in self._solved if name not in covered]:
            raise self._lacking(lacking[0], given)
        chosen = {*self._stand_ins, *model.in_likelihood} - set(self._solved)
        self.names = [name for name in model.pymc_model.named_vars if name in chosen]
        self._deterministics = model.evaluator({name: deterministics[name] for name in self._stand_ins})
        self.shapes = {name: value.shape for name, value in self(model.initial).items()}
        self.ranges = Ranges.of(model, model.initial)
        if self._solved and self._leaves_likelihood_open():
            raise ModelError(f"{_listed(self._stand_ins)} cannot stand for {_listed(self._solved)}; give those instead")

    def __call__(self, values: Named) -> Named:
        known = values | self._deterministics(values) if self._stand_ins else values
        return {name: known[name] for name in self.names}

    def behind(self, name: str) -> list[str]:
        """The free variables that one of the names stands for."""
        return self._stood_for.get(name, [name])

    def shaped(self, estimates: Mapping[str, Any]) -> Named:
        """As arrays, whatever their numbers. Other keys are passed over."""
        for name in self.names:
            if name not in estimates:
                raise self._lacking(name, estimates)
            _refuse_other_order(name, estimates[name], list(self.model.labels(name).values()))
        return {name: _array(name, estimates[name], shape) for name, shape in self.shapes.items()}

    def values(self, estimates: Named, half_units: Named | None = None) -> Named:
        """Of all free variables, if the model allows the estimates, which may be off by `half_units`."""
        model = self.model
        half_units = half_units or {name: np.zeros(shape) for name, shape in self.shapes.items()}
        values = model.initial | {name: own for name, own in estimates.items() if name in model.variables}
        for name in self.ranges.simplices:
            if name in estimates:
                values[name] = _adding_up(estimates[name], half_units[name])
        values = self.ranges.off_bounds(values, model.initial)
        refuse_out_of_range(model, values)
        return self._with_solved(values, estimates, half_units) if self._solved else values

    def _with_solved(self, values: Named, estimates: Named, half_units: Named) -> Named:
        """The free variables that give these deterministics."""
        for name in self._stand_ins:
            if not np.isfinite(estimates[name]).all():
                raise ModelError(f"{name!r} is {_shown(estimates[name])}, which is not finite")
        for shift in (0.0, _ASIDE):
            solution = self._solution(values, estimates, shift)
            if not (missed := self._missed(solution, estimates, half_units)):
                return solution
        raise ModelError(
            f"no values of {_listed(self._solved)} were found that make {missed!r} {_shown(estimates[str(missed)])}; "
            "check that it is in range, or give those variables themselves"
        )

    @np.errstate(all="ignore")
    def _leaves_likelihood_open(self) -> bool:
        """Whether two sets of values that have the same deterministics differ in their likelihood."""
        model = self.model
        first = model.initial | self._aside(model.initial, _ASIDE / 2)
        wanted = self._deterministics(first)
        second = self._solution(model.initial, wanted, -_ASIDE)
        if self._missed(second, wanted, {name: np.zeros(()) for name in wanted}):
            return False
        return not np.isclose(model.log_likelihood(first), model.log_likelihood(second), rtol=_SAME_LIKELIHOOD)

    def _aside(self, values: Named, shift: float) -> Named:
        """The variables that are solved for, moved at random."""
        vector = self.model.coordinates(values)
        moved = self.model.values(vector + shift * np.random.default_rng(0).standard_normal(len(vector)))
        return {name: moved[name] for name in self._solved}

    @np.errstate(all="ignore")
    def _solution(self, values: Named, estimates: Named, shift: float) -> Named:
        model = self.model
        vector = model.coordinates(values | self._aside(values, shift))
        unknown = np.isin(model.owners, self._solved)

        def at(own: Array) -> Named:
            vector[unknown] = own
            return values | {name: value for name, value in model.values(vector).items() if name in self._solved}

        def residuals(own: Array) -> Array:
            found = self._deterministics(at(own))
            return np.concatenate([(found[name] - estimates[name]).ravel() for name in self._stand_ins])

        return at(root(residuals, vector[unknown]))

    def _missed(self, values: Named, estimates: Named, half_units: Named) -> str | None:
        for name, found in self._deterministics(values).items():
            given = estimates[name]
            size = np.abs(given) + _FLOOR * (np.abs(given).max() or 1.0)
            allowed = _ROUNDING_SPREAD * half_units[name] + _SOLVED * size
            if not (np.abs(found - given) <= allowed).all():
                return name
        return None

    def _lacking(self, name: str, given: Collection[str]) -> ModelError:
        hint = f"The estimates go by the names {_listed(self.model.in_likelihood)}, on their natural scale."
        others = [str(key) for key in given if key not in self.model.variables]
        if nearest := get_close_matches(name, others, n=1):
            hint = f"Is {nearest[0]!r} meant for it? {hint}"
        return ModelError(f"there is no {name!r}. {hint}")


def refuse_out_of_range(model: UserModel, values: Named) -> None:
    if name := model.out_of_range(values):
        raise ModelError(
            f"{name!r} is {_shown(values[name])}, which is not inside the range that its distribution and transform "
            "allow"
        )


def _adding_up(proportions: Array, half_units: Array) -> Array:
    """Scaled to add up to 1, if rounding explains why they do not."""
    totals = proportions.sum(-1, keepdims=True)
    explained = np.abs(totals - 1) <= half_units.sum(-1, keepdims=True) + _UNIT_SUM
    return proportions / np.where(explained, totals, 1)


def _refuse_other_order(name: str, estimate: Any, labels: list[Sequence[object] | None]) -> None:
    """Entries are read by position, so an estimate from pandas or xarray must not have the model's labels elsewhere."""
    axes = list(getattr(estimate, "axes", None) or getattr(estimate, "indexes", {}).values())
    known = [list(own) for own in labels if own is not None]
    for index, own in zip(axes, labels, strict=False):
        is_a_mix_up = any(set(index) == set(other) for other in known) and list(index) != list(own or ())
        if is_a_mix_up and not isinstance(next(iter(index)), int):
            raise ModelError(f"{name!r} has the labels {list(index)} where the model has {own}; put it in that order")


def _array(name: str, estimate: Any, shape: tuple[int, ...]) -> Array:
    try:
        if np.iscomplexobj(estimate) or estimate is None:
            raise TypeError
        value = np.array(estimate, dtype=float)
    except (TypeError, ValueError):
        raise ModelError(f"{name!r} is not an array of real numbers") from None
    if [n for n in value.shape if n != 1] != [n for n in shape if n != 1]:
        raise ModelError(f"{name!r} has the shape {value.shape}, and in the model {shape}")
    return value.reshape(shape)


def _shown(value: Array) -> str:
    return np.array2string(value, threshold=12).replace("\n", "")


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
