"""From what a user passes to a checked problem."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from keyword import iskeyword
from typing import Any, TypedDict

from em.data.columns import find
from em.data.predictors import Predictors
from em.data.reading import (
    Usage,
    bind,
    condensed,
    encode,
    is_informative,
    with_all_predictors,
    with_blanks,
    without_a_predictor,
)
from em.data.rows import Data
from em.data.tables import Columns, as_table, dask_array
from em.errors import InputError
from em.families import is_built_in, regression_of
from em.model.family import Family
from em.model.logit import LogitMixing
from em.model.mixture import Model
from em.model.parameters import Parameter
from em.model.product import Product
from em.phrases import option
from em.problem import Problem

type Names = str | Sequence[str] | None
"""One column's name, or several."""


class Covariates(TypedDict, total=False):
    """The keywords that give columns other roles than to be fitted, as `em.fit` describes them."""

    predictors: Names
    offset: str | None
    class_predictors: Names
    case_weights: Any


def prepare(
    x: Any,
    family: Family,
    k: int,
    *,
    fixed: Any = None,
    counts: Any = None,
    columns: Sequence[str] | None = None,
    predictors: Names = None,
    offset: str | None = None,
    class_predictors: Names = None,
    case_weights: Any = None,
) -> Problem:
    """Check the input. `counts` and `case_weights` are one number for each row, or the name of a column of them."""
    family, of_classes = with_predictors(family, predictors, offset), names_of("class_predictors", class_predictors)
    if (array := dask_array(x)) is not None:
        from em.data.chunks import read_chunks

        if family.predictor_columns or of_classes or case_weights is not None:
            raise InputError("predictors and case weights need the rows in memory, not a Dask array")
        family, chunks, usage = read_chunks(array, family, counts, columns)
        return Problem(Model(family, 1), chunks, None, usage).with_model(family, k, fixed)
    table = as_table(x)

    def read(table: Columns, columns: Sequence[str] | None) -> tuple[Model, Data, Data, Usage]:
        model, left_out = bound_model(table, family, counts, columns, of_classes, case_weights)
        rows = encode(table, model.family, counts, model.mixing.predictors, case_weights)
        return model, rows, *condensed(model.family, rows, left_out)

    model, rows, data, usage = read(table, columns)
    fitted = model.family.columns
    if (model.predictor_columns or case_weights is not None) and not (used := is_informative(model.family, rows)).all():
        model, rows, data, _ = read(with_blanks(table, fitted, ~used), fitted)  # those rows must bring no level
    without = without_a_predictor(table, fitted, model.predictor_columns)
    usage = replace(
        usage,
        notes=model.family.notes(table),
        blank_rows=usage.blank_rows - without,
        blank_predictors=without,
        case_weights=find(table, case_weights) if isinstance(case_weights, str) else None,
    )
    return Problem(model, data, rows, usage).with_model(model.family, k, fixed)


def with_predictors(family: Family, predictors: Names, offset: str | None) -> Family:
    """The checked family, as a regression if it has predictors or an offset."""
    check_family(family)
    names = names_of("predictors", predictors)
    if offset is not None and not isinstance(offset, str):
        raise InputError(f"{option('offset')} takes the name of one column of the data")
    return regression_of(family, Predictors(names), offset) if names or offset is not None else family


def names_of(keyword: str, given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if given is None:
        return ()
    if hasattr(given, "iloc") or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option(keyword)} takes the names of columns of the data, not their values")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"this column is named twice in {option(keyword)}", column=repeated[0])
    return names


def bound_model(
    table: Columns,
    family: Family,
    counts: Any,
    columns: Sequence[str] | None,
    class_predictors: Sequence[str],
    case_weights: Any,
) -> tuple[Model, dict[str, str]]:
    """Of one component, on the table's columns; and why the others were left out."""
    family, left_out = bind(table, family, counts, columns, class_predictors, case_weights)
    return on_class_predictors(Model(family, 1), table, class_predictors), left_out


def on_class_predictors(model: Model, table: Columns, names: Sequence[str]) -> Model:
    if not names:
        return model
    family, names = model.family, tuple(find(table, name) for name in names)
    fitted = [find(table, name) for name in family.columns]
    complete = with_all_predictors(table, fitted, (*family.predictor_columns, *names))
    return replace(model, mixing=LogitMixing(Predictors(names).bind(complete, family.spellings_of_words)))


def check_family(family: object) -> None:
    """Refuse what is no family, and a family from outside whose parameters are not well declared."""
    if isinstance(family, type) and issubclass(family, Family):
        raise InputError(f"the family must be an object: write {family.__name__}(), with its brackets")
    if not isinstance(family, Family):
        raise InputError(f"the family must be one such as em.Gaussian() or em.Binomial(10), not {family!r}")
    if isinstance(family, Product):
        for own in family.families:
            check_family(own)
    if is_built_in(family) or isinstance(family, Product):
        return
    declared = family.parameters
    if not (isinstance(declared, tuple | list) and declared and all(isinstance(p, Parameter) for p in declared)):
        raise InputError(f'the parameters of {family.name} must be a tuple such as (em.Positive("rate"),)')
    names = [parameter.name for parameter in declared]
    for name in names:
        if not str(name).isidentifier() or iskeyword(name) or name == "weights" or names.count(name) > 1:
            rule = "each needs a name of its own that Python takes for an argument, other than 'weights'"
            raise InputError(f"{family.name} cannot have the parameter {name!r}: {rule}")
