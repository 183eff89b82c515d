"""Coefficients from elsewhere, whose terms may stand in another order or have another baseline."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from comparisons.audits.precision import Written
from em import InputError, Model
from em.phrases import some_of


def in_order(model: Model, written: Mapping[str, Written], terms: Mapping[str, Sequence[str]]) -> dict[str, Written]:
    """The parameters, with each one's `terms` as the model has them. R's `(Intercept)` and `armTreated` are known."""
    found = dict(written)
    for parameter in model.coefficients:
        name, own = parameter.name, parameter.predictors.terms
        if name not in terms or name not in written or tuple(terms[name]) == own:
            continue
        given, wanted = list(map(_letters, terms[name])), list(map(_letters, own))
        values = written[name].values
        if sorted(given) != sorted(wanted) or len(set(wanted)) < len(wanted) or values.shape[-1:] != (len(own),):
            raise InputError(
                f"the fit's {name!r} are of {_listed(terms[name])}, but the data gives {_listed(own)}; a column of "
                "words has the first in alphabetical order for its baseline"
            )
        found[name] = replace(written[name], values=values[..., [given.index(term) for term in wanted]])
    return found


def _letters(term: str) -> str:
    return re.sub(r"[\W_]", "", term).casefold()


def _listed(terms: Sequence[str]) -> str:
    return some_of(list(map(repr, terms)), most=12)
