"""The mixture that a study simulates from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from comparisons.scenarios.catalogue import scenario
from em import (
    Array,
    Columns,
    Covariance,
    Covariates,
    Data,
    Family,
    Fit,
    Gaussian,
    InputError,
    LogitMixing,
    Model,
    Parameter,
    Positive,
    Predictors,
    Problem,
    Product,
    Simplex,
    as_table,
    check_family,
    encode_predictors,
    find,
    fit,
    flattened,
    is_built_in,
    limits,
    names_of,
    numeric,
    read_parameters,
    regression_of,
    simulate_rows,
    template,
    with_mean_weights,
)
from em.phrases import option
from em.storage import family_from_dict, from_dict, model_to_dict, read_json

_DEFAULT_FAMILY = Gaussian()
_INSIDE = 1e-4  # a 0 or a 1 is infinitely far away in a parameter's coordinates, so it counts as this far inside


@dataclass(frozen=True)
class Known:
    """The rows' predictors and trials, which every replicate reuses; and how many observations each stands for."""

    columns: dict[str, Any]
    counts: Any = None


@dataclass(frozen=True)
class Truth:
    model: Model
    point: Array
    known: Known | None = None

    @cached_property
    def _like(self) -> Data | None:
        """Without the rows that lack a predictor."""
        if self.known is None:
            return None
        model, counts = self.model, self.known.counts
        rows = encode_predictors(self.known.columns, model.side_columns, model.family, model.mixing.predictors)
        rows = replace(rows, counts=None if counts is None else np.array(counts, float))
        if not len(complete := np.flatnonzero(np.isfinite(rows.all_fields).all(0))):
            raise InputError(f"no row has all of {', '.join(model.side_columns)}")
        return rows.take(complete)

    def on(self, known: Known) -> "Truth":
        truth = replace(self, known=known)
        return replace(truth, point=with_mean_weights(self.model, cast(Data, truth._like), self.point))

    def separated(self, factor: float) -> "Truth":
        """Each component `factor` times as far from their weighted centre, in each parameter's own coordinates.

        So rates move in logs, and probabilities in log-odds. Weights, spreads and fixed values stay.
        """
        if factor == 1:
            return self
        parameters = self.model.unpack(self.point)
        for parameter in self.model.family.parameters:
            if not _is_a_spread(self.model.family, parameter):
                places = parameter.to_coordinates(_off_the_boundary(parameter, parameters[parameter.name]))
                centre = parameters["weights"] @ places
                parameters[parameter.name] = parameter.from_coordinates(centre + factor * (places - centre))
        return replace(self, point=np.where(self.model.free, self.model.pack(parameters), self.point))

    def rows(self, n: int, rng: np.random.Generator) -> Data:
        rows, _ = simulate_rows(self.model, self.point, template(self.model, n, self._like, rng), rng)
        return rows

    def simulate(self, n: int, rng: np.random.Generator) -> Problem:
        """`n` rows under the model, checked as a user's would be."""
        return Problem.of_rows(self.model, self.rows(n, rng)).checked()


def _is_a_spread(family: Family, parameter: Parameter) -> bool:
    """Of a family from outside, only a covariance is known to be one."""
    if isinstance(family, Product):
        factor = next(own for own in family.factors if parameter in own.parameters)
        return _is_a_spread(factor.family, factor.family.parameters[factor.parameters.index(parameter)])
    follows_a_location = is_built_in(family) and isinstance(parameter, Positive) and parameter != family.parameters[0]
    return isinstance(parameter, Covariance) or follows_a_location


def _off_the_boundary(parameter: Parameter, values: Array) -> Array:
    if parameter.stops_at_one:
        return np.clip(values, _INSIDE, 1 - _INSIDE)
    if isinstance(parameter, Simplex):
        return np.maximum(values, _INSIDE)
    if parameter.stops_at_zero:  # its unit is the data's, so only 0 itself is known to be small
        return np.where(values > 0, values, _INSIDE)
    return values


def read_truth(
    given: Any, family: Family | None = None, fixed: Any = None, x: Any = None, covariates: Covariates | None = None
) -> Truth:
    """From a scenario's name, a fit, or parameters or a saved fit as a mapping or a JSON file.

    The table `x` has the predictors, if the truth has any and is not a fit with its rows.
    """
    if family is not None:
        check_family(family)
    table = None if x is None else as_table(x)
    truth = _stated(given, family, table, covariates or {})
    needed = truth.model.side_columns
    if table is not None:
        if not needed:
            raise InputError("this truth has no predictors, so a study of it takes no data; leave the data out")
        truth = truth.on(Known({name: table[find(table, name)] for name in needed}))
    elif needed and truth.known is None:
        raise InputError(_needs_rows(needed))
    return truth if fixed is None else replace(truth, model=truth.model.holding(fixed))


def _needs_rows(columns: Sequence[str]) -> str:
    return (
        f"a study reuses the truth's {', '.join(columns)}, and this truth holds no rows; give the data as {option('x')}"
    )


def _stated(given: Any, family: Family | None, table: Columns | None, covariates: Covariates) -> Truth:
    if isinstance(given, str) and not Path(given).suffix and not Path(given).is_file():
        return _with_own_family(_of_scenario(given), family, covariates)
    if isinstance(given, str | PathLike):
        given = read_json(given)
    if isinstance(given, dict) and isinstance(given.get("fit"), Mapping):
        given = from_dict(given, None if family is None or is_built_in(family) else family)
    if isinstance(given, Fit):
        return _with_own_family(_of_fit(given), family, covariates)
    return _of_parameters(flattened(given), family or _DEFAULT_FAMILY, table, covariates)


def _of_fit(fit: Fit) -> Truth:
    model, truth = fit.model, Truth(replace(fit.model, prior=None), fit.point)
    if not model.side_columns or fit.problem is None:
        return truth
    rows = fit.problem.sample
    columns = model.decode(rows)
    return truth.on(Known({name: columns[name] for name in model.side_columns}, rows.counts))


def _with_own_family(truth: Truth, family: Family | None, covariates: Covariates) -> Truth:
    """A family from outside may be given again, as it must be for a saved fit, but it has to be the same."""
    if named := [role for role, names in covariates.items() if names]:
        raise InputError(f"this truth brings its own model ({truth.model.title}); leave out {option(named[0])}")
    if family is None:
        return truth
    if is_built_in(family) or is_built_in(truth.model.family):
        raise InputError(f"this truth brings its own family ({truth.model.family.title}); leave the family out")
    return replace(truth, model=replace(truth.model, family=family_from_dict(model_to_dict(truth.model), family)))


def _of_scenario(name: str) -> Truth:
    """Its true parameters if they are known, or else its fit."""
    example = scenario(name)
    options = dict(example.options)
    known = options.pop("truth", None)
    fitted = fit(example.x, example.family, example.k, **options)
    return Truth(fitted.model, fitted.model.read(known or fitted.parameters))


def _of_parameters(parameters: dict[str, Any], family: Family, table: Columns | None, covariates: Covariates) -> Truth:
    predictors, of_classes = (names_of(role, covariates.get(role)) for role in ("predictors", "class_predictors"))
    offset = covariates.get("offset")
    if (needed := [*family.side_columns, *predictors, *of_classes, *filter(None, [offset])]) and table is None:
        raise InputError(_needs_rows(needed))
    known = {find(table, name): table[find(table, name)] for name in needed} if table else {}
    implied = _implied_table(parameters, family, "y" if "x" in known else "x")
    family = family.bind(known | implied, tuple(implied))
    if predictors or offset:
        family = regression_of(family, _bound(predictors, known), offset and find(known, offset))
    model = Model(family, 1, mixing=LogitMixing(_bound(of_classes, known))) if of_classes else Model(family, 1)
    weights = read_parameters(family, parameters, mixing=model.mixing)["weights"]
    model = replace(model, k=limits.whole_number("K", weights.size, 1, limits.COMPONENTS))
    return Truth(model, model.read(parameters))


def _bound(names: Sequence[str], table: Mapping[str, Array]) -> Predictors:
    return Predictors(tuple(find(table, name) for name in names)).bind(table)


def _implied_table(parameters: dict[str, Any], family: Family, lone: str) -> dict[str, Array]:
    """A table with the columns and levels that the parameters' names and shapes imply. `lone` names a single column."""
    shapes = {name: numeric(name, value).shape for name, value in parameters.items()}
    levels = {}
    for name, shape in shapes.items():
        _, colon, column = name.partition(":")
        if colon:
            levels[column] = np.arange(1.0, shape[-1] + 1) if shape else np.empty(0)
    if isinstance(family, Product):
        return {name: levels.get(name, np.zeros(1)) for name in family.columns}
    if levels:
        return levels
    single = {lone: np.zeros(1)}
    if family.one_column:
        return single
    shape = shapes.get(family.bind(single, (lone,)).parameters[0].name, ())
    if len(shape) < 2 or shape[1] < 2:
        return single
    n_columns = limits.whole_number("the number of columns", shape[1], 1, limits.COLUMNS)
    return {f"x{j}": np.zeros(1) for j in range(1, n_columns + 1)}
