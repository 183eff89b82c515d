"""From what a user passes to a checked problem."""

from collections.abc import Sequence
from dataclasses import replace
from keyword import iskeyword
from typing import Any

from em.data.reading import bind, condensed, encode
from em.data.tables import as_table, dask_array
from em.errors import InputError
from em.families import is_built_in
from em.model.family import Family
from em.model.mixture import Model
from em.model.parameters import Parameter
from em.problem import Problem


def prepare(
    x: Any, family: Family, k: int, *, fixed: Any = None, counts: Any = None, columns: Sequence[str] | None = None
) -> Problem:
    """Check the input. `counts` is one number for each row, or the name of a column of them."""
    check_family(family)
    if (array := dask_array(x)) is not None:
        from em.data.chunks import read_chunks

        family, chunks, usage = read_chunks(array, family, counts, columns)
        return Problem(Model(family, 1), chunks, None, usage).with_model(family, k, fixed)
    table = as_table(x)
    family, left_out = bind(table, family, counts, columns)
    rows = encode(table, family, counts)
    data, usage = condensed(family, rows, left_out)
    usage = replace(usage, notes=family.notes(table))
    return Problem(Model(family, 1), data, rows, usage).with_model(family, k, fixed)


def check_family(family: object) -> None:
    """Refuse what is no family, and a family from outside whose parameters are not well declared."""
    if isinstance(family, type) and issubclass(family, Family):
        raise InputError(f"the family must be an object: write {family.__name__}(), with its brackets")
    if not isinstance(family, Family):
        raise InputError(f"the family must be one such as em.Gaussian() or em.Binomial(10), not {family!r}")
    if is_built_in(family):
        return
    declared = family.parameters
    if not (isinstance(declared, tuple | list) and declared and all(isinstance(p, Parameter) for p in declared)):
        raise InputError(f'the parameters of {family.name} must be a tuple such as (em.Positive("rate"),)')
    names = [parameter.name for parameter in declared]
    for name in names:
        if not str(name).isidentifier() or iskeyword(name) or name == "weights" or names.count(name) > 1:
            rule = "each needs a name of its own that Python takes for an argument, other than 'weights'"
            raise InputError(f"{family.name} cannot have the parameter {name!r}: {rule}")
