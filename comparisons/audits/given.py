"""A fit from elsewhere, read together with its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

import numpy as np

from comparisons.audits import float32, precision, stepmix, terms
from comparisons.audits.bic import bic_note
from comparisons.audits.description import Description, describe
from comparisons.audits.families.gaussian import structure
from comparisons.audits.precision import Written
from em import (
    CLASS_COEFFICIENTS,
    Array,
    Columns,
    Covariates,
    Family,
    InputError,
    Problem,
    Shape,
    Simplex,
    Usage,
    as_table,
    flattened,
    limits,
    numeric,
    prepare,
)
from em.phrases import option

_SAME_SHARE = 0.01  # more than two decimals leave
_SAME_AS_FIXED = 5e-3  # a fixed value that is printed with three digits is off by at most this share


@dataclass(frozen=True, kw_only=True)
class Reported:
    """The log-likelihoods that come with a fit from elsewhere."""

    in_float32: bool
    """Whether the parameters were computed in float32, and so their log-likelihoods too."""
    claim: Written | None
    """The log-likelihood that it claims."""
    history: Written | None
    """Its log-likelihoods by iteration."""

    @property
    def log_likelihoods(self) -> list[float]:
        """The history without its blanks."""
        return [] if self.history is None else self.history.values[np.isfinite(self.history.values)].tolist()

    @property
    def claim_noise(self) -> float:
        """How far float32 can have moved the claim; 0 if nothing shows that it was used."""
        if self.claim and (self.in_float32 or self.claim.is_float32):
            return self._float32_noise(self.claim.values.item())
        return 0.0

    @property
    def history_noise(self) -> float:
        """The same for the history. Rounding alone cannot make it fall, so less evidence will do."""
        if self.history and self.log_likelihoods and (self.in_float32 or self.history.may_be_float32):
            return self._float32_noise(self.log_likelihoods[-1])
        return 0.0

    def _float32_noise(self, total: float) -> float:
        return float32.total_error(total)


@dataclass(frozen=True, kw_only=True)
class Given(Reported):
    """A fit as a point of a problem, with how exact it is and what it says of itself."""

    problem: Problem
    point: Array
    half_units: Array
    """How far each entry may be off because it was rounded."""
    notes: tuple[str, ...]
    """How it was read."""
    ridge: Array | None
    """What the program is known to add to each column's variances."""

    prior: Any
    """The settings of a saved MAP's prior."""

    def under(self, prior: Any, *, as_map: bool) -> "Given":
        """As a MAP, if it is said to be one or was saved as one. The caller's changes to the prior win over its own."""
        if not (as_map or self.prior):
            return self
        return self.on(self.problem.for_map(self.prior if prior is None else prior))

    def on(self, problem: Problem) -> "Given":
        return replace(self, problem=problem)

    def _float32_noise(self, total: float) -> float:
        cancelled = float32.cancellation(self.problem, self.point) if self.in_float32 else 0.0
        return max(super()._float32_noise(total), cancelled)


def read_given(
    x: Any,
    fitted: Any,
    family: Family | None = None,
    *,
    k: int | None = None,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
    **covariates: Unpack[Covariates],
) -> Given:
    """What the caller states wins over what the fit says of itself."""
    if stepmix.is_estimator(fitted):
        case_weights = covariates.get("case_weights")
        stepmix.refuse_another_model({"family": family, "fixed": fixed, **covariates, "case_weights": None})
        return _read_stepmix(as_table(x), fitted, columns, counts, case_weights, digits)
    said = describe(fitted, family)
    fixed = fixed or said.fixed
    k = _n_components(_values(said), fixed, k or said.k)
    covariates = cast(
        Covariates, {**said.covariates, **{role: own for role, own in covariates.items() if own is not None}}
    )
    table = _named_table(x, said)
    if table.named:
        columns = columns or said.columns
    if said.family is None:
        structure.check_is_gaussian(said.parameters)
    problem = prepare(table, said.family or structure.UNTIL_KNOWN, 1, counts=counts, columns=columns, **covariates)
    _refuse_forgotten_weights(said.usage, problem.usage, counts, covariates.get("case_weights"))
    said = replace(said, parameters=terms.in_order(problem.model, said.parameters, said.terms))
    bound, parameters = problem.model.family, _values(said)
    notes = []
    if said.family is None:
        bound = structure.tightest(parameters, bound, (k,))
        notes.append(f"The model was taken from the parameters: {bound.title}.")
    structure.check_by_column(bound, said.ridge)
    problem = problem.with_model(bound, k, fixed)
    point = _point(problem, _without_infinities(bound, parameters), fixed)
    if said.bic:
        notes.append(bic_note(said.bic, problem, point, said.claim))
    return Given(
        problem=problem,
        point=point,
        half_units=_half_units(problem, said, point, digits),
        prior=said.prior,
        in_float32=precision.in_float32(said.parameters),
        claim=said.claim,
        history=said.history,
        notes=(*notes, *_weights_note(problem, parameters, point), *precision.notes(said.parameters, digits)),
        ridge=said.ridge,
    )


def _refuse_forgotten_weights(then: Mapping[str, Any], now: Usage, counts: Any, case_weights: Any) -> None:
    """A saved fit holds neither its counts nor an array of case weights, and would be refuted without them."""
    if then.get("n_rows") != now.n_rows:
        return
    if then.get("design_effect") and case_weights is None:
        raise InputError(f"this fit was made with {option('case_weights')}; give them again")
    same_blanks = all(then.get(name, 0) == getattr(now, name) for name in ("blank_rows", "blank_predictors"))
    if counts is None and same_blanks and then.get("n_observations") != now.n_observations:
        raise InputError(f"this fit was made with {option('counts')} or {option('case_weights')}; give them again")


def _weights_note(problem: Problem, given: Mapping[str, Array], point: Array) -> list[str]:
    """Under class predictors, the weights follow from the coefficients."""
    implied, stated = problem.model.unpack(point)["weights"], given.get("weights")
    if not problem.model.mixing.predictors or stated is None or np.allclose(stated, implied, 0, _SAME_SHARE):
        return []
    shares = ", ".join(f"{share:.3g}" for share in implied)
    return [f"The given weights were not used, and are not those that the class coefficients imply: {shares}."]


def _read_stepmix(
    table: Columns, fitted: Any, columns: Sequence[str] | None, counts: Any, case_weights: Any, digits: int | None
) -> Given:
    estimator = stepmix.Estimator.on(fitted, table, columns, [own for own in (counts, case_weights) if own is not None])
    record, family = estimator.as_mapping(), estimator.family
    given = read_given(
        table, record, family, counts=counts, columns=family.columns, case_weights=case_weights, digits=digits
    )
    estimator.check_same_rows(given.problem, given.point)
    return given


def _values(said: Description) -> dict[str, Array]:
    return {name: numbers.values for name, numbers in said.parameters.items()}


def _named_table(x: Any, said: Description) -> Columns:
    """An array has no names of its own, and takes the fit's if they are as many."""
    table = as_table(x)
    if said.columns and not table.named and len(table) == len(said.columns):
        return as_table(x, said.columns)
    return table


def _n_components(parameters: Mapping[str, Array], fixed: Any, stated: int | None) -> int:
    given = parameters.get("weights", flattened(fixed or {}).get("weights"))
    if given is None and CLASS_COEFFICIENTS in parameters:
        given = np.ones(len(np.atleast_2d(parameters[CLASS_COEFFICIENTS])))
    weights = np.atleast_1d(numeric("weights", given))
    if given is None or weights.ndim != 1 or not len(weights):
        raise InputError("the fit needs 'weights', one for each of its components")
    if stated not in (None, len(weights)):
        raise InputError(f"the fit needs 'weights', one for each of its {stated} components")
    return len(weights)


def _without_infinities(family: Family, parameters: Mapping[str, Array]) -> dict[str, Array]:
    shapes = {parameter.name for parameter in family.parameters if isinstance(parameter, Shape)}
    return {name: Shape.finite(values) if name in shapes else values for name, values in parameters.items()}


def _point(problem: Problem, parameters: Mapping[str, Array], fixed: Any) -> Array:
    model = problem.model
    for name, values in parameters.items():
        if (np.abs(numeric(name, values)) > limits.MAGNITUDE**2).any():
            raise InputError(f"{name!r} is too large for any data that can be fitted")
    if model.mixing.predictors and model.k > 1 and CLASS_COEFFICIENTS not in parameters:
        raise InputError(f"the fit lacks {CLASS_COEFFICIENTS!r}")
    if not model.family.predictor_columns and "coefficients" in parameters.keys() - model.unpack(model.held).keys():
        raise InputError(f"'coefficients' need their columns; give {option('predictors')}")
    given = model.read(parameters, partial=True)
    fixed_and_given = ~np.isnan(model.read(fixed or {}, partial=True) + given)
    if not np.allclose(given[fixed_and_given], model.held[fixed_and_given], rtol=_SAME_AS_FIXED, atol=0):
        raise InputError("the fit's values differ from those that are said to be fixed")
    point = np.where(model.free, given, model.held)
    if absent := [name for name, value in model.unpack(point).items() if np.isnan(value).any()]:
        raise InputError(f"the fit lacks {' and '.join(map(repr, absent))}")
    return problem.with_mean_weights(model.normalise(point))


def _half_units(problem: Problem, said: Description, point: Array, digits: int | None) -> Array:
    """Rounded proportions, and covariances of a curved structure, were moved further to meet their constraint."""
    model = problem.model
    found = model.unpack(precision.half_units(model, said.parameters, (model.k,), digits))
    for parameter in model.layout:
        if isinstance(parameter, Simplex) and not parameter.derived and parameter.name in said.parameters:
            proportions = said.parameters[parameter.name].values.reshape(found[parameter.name].shape)
            moved = np.abs(proportions / proportions.sum(-1, keepdims=True) - proportions)
            found[parameter.name] = found[parameter.name] + np.nan_to_num(moved)
    if model.is_curved:
        found["covariances"] += structure.moved_onto_structure(
            model.family, _values(said), model.unpack(point), found["covariances"]
        )
    return np.where(model.free, model.pack(found), 0)
