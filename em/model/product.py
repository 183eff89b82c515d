"""Mixed columns: several families side by side, each on its own columns, and independent within a component.

A row's fields are the fitted columns of all the factors, and then their further fields. A factor sees only the rows
in which it has a value.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from em.arrays import Array, Parameters
from em.data.cells import Spellings
from em.data.columns import find
from em.data.rows import Block, Data
from em.errors import InputError
from em.model.covariance import Covariance
from em.model.factor import Factor
from em.model.family import Family
from em.model.parameters import Parameter
from em.model.priors import Distribution, Prior
from em.phrases import some_of

_EXAMPLE = 'em.Product(em.Gaussian(columns=["a", "b"]), em.Categorical(columns=["c"]))'


@dataclass(frozen=True, init=False)
class Product(Family):
    """`em.Product(em.Gaussian(columns=["a", "b"]), em.Categorical(columns=["c"]))`.

    A family of one column is repeated for each that it is given. Parameters keep their names, unless two families
    have the same: `rate` is then `rate_a` for the column `a`.
    """

    families: tuple[Family, ...] = ()

    one_column = False

    def __init__(self, *families: Family) -> None:
        each = tuple(own for family in families for own in _by_column(family))
        if not each:
            raise InputError(f"a product needs families, as in {_EXAMPLE}")
        object.__setattr__(self, "families", each)
        object.__setattr__(self, "columns", tuple(name for family in each for name in family.columns))

    # What it is

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """The first that has a covariance always keeps its names."""
        groups = Counter(group for family in self.families for group in _groups(family))
        factors, first, further = [], 0, len(self.columns)
        for place, family in enumerate(self.families):
            keeps_names = (place == 0 and _has_covariance(family)) or ":" in family.parameters[0].name
            clashes = not keeps_names and any(groups[group] > 1 for group in _groups(family))
            n_columns = len(family.columns)
            n_further = _n_fields(family) - n_columns
            fields = (*range(first, first + n_columns), *range(further, further + n_further))
            factors.append(Factor(family, place, fields, "_" + family.columns[0].replace(":", "_") if clashes else ""))
            first, further = first + n_columns, further + n_further
        return tuple(factors)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(parameter for factor in self.factors for parameter in factor.parameters)

    @property
    def title(self) -> str:
        return " × ".join(f"{family.title} ({some_of(family.columns)})" for family in self.families)

    @property
    def options(self) -> dict[str, Any]:
        return {"columns": self.columns}

    @cached_property
    def discrete(self) -> bool:
        return not self.n_measured

    @property
    def n_measured(self) -> int:
        return sum(family.n_measured for family in self.families)

    @property
    def has_heavy_tails(self) -> bool:  # type: ignore[override]
        return self.families[0].has_heavy_tails

    @property
    def can_be_narrow_anywhere(self) -> bool:
        return any(family.can_be_narrow_anywhere for family in self.families)

    @property
    def tighter(self) -> tuple[Self, ...]:
        families = self.families
        return tuple(
            type(self)(*families[:place], own, *families[place + 1 :])
            for place, family in enumerate(families)
            for own in family.tighter
        )

    def is_special_case_of(self, other: Family) -> bool:
        if not isinstance(other, Product) or self.columns != other.columns or self == other:
            return False
        pairs = zip(self.families, other.families, strict=False)
        return all(own == theirs or own.is_special_case_of(theirs) for own, theirs in pairs)

    # Rows

    @property
    def takes_words(self) -> bool:
        return any(family.takes_words for family in self.families)

    @property
    def spellings_of_words(self) -> Spellings:
        return next(filter(None, (family.spellings_of_words for family in self.families)), None)

    @property
    def side_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for family in self.families for name in family.side_columns))

    @property
    def stated_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def is_bound(self) -> bool:
        return all(family.is_bound for family in self.families) and list(self.families) == _in_order(self.families)

    def bind(self, table: Mapping[str, Array], columns: tuple[str, ...]) -> Self:
        bound = [own.bind(table, tuple(find(table, name) for name in own.columns)) for own in self.families]
        return type(self)(*_in_order(bound))

    def _joined(self, by_factor: Callable[[Factor], Array]) -> Array:
        parts = [by_factor(factor) for factor in self.factors]
        values = np.zeros((sum(len(factor.fields) for factor in self.factors), parts[0].shape[1]))
        for factor, part in zip(self.factors, parts, strict=True):
            values[list(factor.fields[: len(part)])] = part
        return values

    def encode(self, table: Mapping[str, Array]) -> Array:
        return self._joined(lambda factor: factor.family.encode(table))

    def like(self, table: Mapping[str, Array], n_rows: int) -> Array:
        if absent := [name for name in self.side_columns if name not in table]:
            raise InputError(f"the trials vary by row, so simulating needs the rows to take {absent[0]!r} from")
        return self._joined(lambda factor: factor.family.like(table, n_rows))

    def simulate_like(self, component: Parameters, like: Array, rng: np.random.Generator) -> Array:
        known = np.nan_to_num(like)
        return self._joined(lambda own: own.family.simulate_like(own.inner(component), own.values(known), rng))

    def decode(self, values: Array) -> dict[str, Array]:
        return {name: cells for own in self.factors for name, cells in own.family.decode(own.values(values)).items()}

    def observations(self, values: Array) -> Array:
        return np.hstack([own.family.observations(own.values(values)) for own in self.factors])

    def shown(self, values: Array) -> Array:
        return np.vstack([own.family.shown(own.values(values)) for own in self.factors])

    def cancelled(self, values: Array) -> Array:
        return np.nansum([own.family.cancelled(own.values(values)) for own in self.factors], axis=0)

    def notes(self, table: Mapping[str, Array]) -> tuple[str, ...]:
        return tuple(note for family in self.families for note in family.notes(table))

    def check(self, data: Data) -> None:
        for factor in self.factors:
            if not (rows := factor.rows(data)).size:
                raise InputError("every cell is blank; leave this column out", column=factor.family.columns[0])
            factor.family.check(rows)

    # Densities

    def _total(self, parameters: Parameters, block: Block, term: Callable[[Factor, Block, Any], Array]) -> Array:
        """The sum of the factors' terms, each of which is given its own block and the places of those rows."""
        total = np.zeros((*parameters["weights"].shape, block.size))
        for factor, own, seen in self._blocks(block):
            part = term(factor, own, seen)
            if part.ndim > total.ndim:
                total = np.broadcast_to(total, (*part.shape[:-1], block.size)).copy()
            total[..., seen] += part
        return total

    def _blocks(self, block: Block) -> Iterator[tuple[Factor, Block, Any]]:
        for factor in self.factors:
            own, seen = factor.block(block)
            if own.size:
                yield factor, own, seen

    def block_log_density(self, parameters: Parameters, block: Block) -> Array:
        return self._total(parameters, block, lambda f, own, _: f.family.block_log_density(f.inner(parameters), own))

    def left_out_log_density(self, parameters: Parameters, block: Block, part: Array) -> Array:
        def term(factor: Factor, own: Block, seen: Any) -> Array:
            return factor.family.left_out_log_density(factor.inner(parameters), own, part[..., seen])

        return self._total(parameters, block, term)

    def resolved_log_density(self, parameters: Parameters, block: Block, least_sds: Array) -> Array:
        def term(factor: Factor, own: Block, _: Any) -> Array:
            if factor.family.discrete:
                return factor.family.block_log_density(factor.inner(parameters), own)
            return factor.family.resolved_log_density(factor.inner(parameters), own, least_sds[factor.places])

        return self._total(parameters, block, term)

    # The M-step and the gradient. A factor's statistics are its own family's, with its own `size`.

    def has_formula(self, formula: str, *, with_prior: bool) -> bool:
        return any(factor.has_formulas(with_prior=with_prior) for factor in self.factors)

    def left_to_the_engine(self, *, with_prior: bool) -> tuple[str, ...]:
        return tuple(name for factor in self.factors for name in factor.left_to_the_engine(with_prior=with_prior))

    def statistics(self, parameters: Parameters, block: Block, responsibilities: Array) -> Parameters:
        found: Parameters = {}
        for factor in self.factors:
            if factor.has_formulas(with_prior=False):
                found |= factor.statistics(parameters, block, responsibilities)
        return found

    def with_prior(self, statistics: Parameters, prior: Prior) -> Parameters:
        found: Parameters = {}
        for factor, own in self._by_factor(statistics):
            if factor.has_formulas(with_prior=True):
                found |= factor.tagged(own | factor.family.with_prior(own, factor.prior(prior)))
        return found

    def maximise(self, parameters: Parameters, statistics: Parameters, fixed: Parameters) -> Parameters:
        found: Parameters = {}
        for factor, own in self._by_factor(statistics):
            found |= factor.outer(factor.family.maximise(factor.inner(parameters), own, factor.inner(fixed)))
        return found

    def score(self, parameters: Parameters, statistics: Parameters) -> Parameters:
        found: Parameters = {}
        for factor, own in self._by_factor(statistics):
            found |= factor.outer(factor.family.score(factor.inner(parameters), own))
        return found

    def _by_factor(self, statistics: Parameters) -> list[tuple[Factor, Parameters]]:
        return [(factor, own) for factor in self.factors if (own := factor.untagged(statistics))]

    def priors(self, data: Data, k: int) -> dict[str, Distribution]:
        found: dict[str, Distribution] = {}
        for factor in self.factors:
            found |= factor.outer(factor.family.priors(factor.rows(data), k))
        return found

    # Starts

    def features(self, values: Array) -> Array:
        found = []
        for factor in self.factors:
            own, seen = factor.block(Data(values).block())
            if own.size:
                features = factor.family.features(own.values)
                found.append(np.full((len(features), values.shape[1]), np.nan))
                found[-1][:, seen] = features
        return np.vstack(found)

    def overlooked(self, parameters: Parameters, data: Data, most: int, rng: np.random.Generator) -> list[Parameters]:
        """Those of the first factor. In the others they are like the heaviest component."""
        first, heaviest = self.factors[0], parameters["weights"].argmax()
        others = {own.name: parameters[own.name][heaviest] for own in self.parameters}
        found = first.family.overlooked(first.inner(parameters), first.rows(data), most, rng)
        return [others | first.outer(own) for own in found or ()]

    # Judging and describing a fit

    def spread(self, parameters: Parameters) -> Array:
        found = np.zeros((*parameters["weights"].shape, self.n_measured, self.n_measured))
        for factor in self.factors:
            if not factor.family.discrete:
                found[..., factor.places, factor.places] = factor.family.spread(factor.inner(parameters))
        return found

    def why_too_few_rows(self, k: int, data: Data) -> str | None:
        return next(filter(None, (own.family.why_too_few_rows(k, own.rows(data)) for own in self.factors)), None)

    def why_unsuited(self, data: Data) -> str | None:
        return next(filter(None, (own.family.why_unsuited(own.rows(data)) for own in self.factors)), None)

    def why_unidentified(self, k: int, n_free: int, fixed: Parameters, data: Data) -> str | None:
        """A doubt, if some factor could not stand alone. The others may well make up for it."""
        for factor in self.factors:
            own = k - 1 + sum(parameter.count(np.ones(k, bool)) for parameter in factor.parameters)
            if why := factor.family.why_unidentified(k, own, {}, factor.rows(data)):
                return why
        return None

    def overall(self, parameters: Parameters) -> dict[str, Array]:
        by_factor = ((own, own.family.overall(own.inner(parameters))) for own in self.factors)
        return {factor.labelled(label): value for factor, own in by_factor for label, value in own.items()}

    def constant(self, data: Data) -> float:
        return sum(factor.family.constant(factor.rows(data)) for factor in self.factors)

    def summaries(self, values: Array) -> dict[str, float]:
        by_factor = ((own, own.family.summaries(own.rows(Data(values)).values)) for own in self.factors)
        return {factor.labelled(label): value for factor, own in by_factor for label, value in own.items()}

    # Parameters as users write them

    @property
    def other_names(self) -> Mapping[str, tuple[str, ...]]:
        by_factor = ((own, own.family.other_names) for own in self.factors)
        return {f.named(name): tuple(map(f.named, others)) for f, own in by_factor for name, others in own.items()}

    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        found = {name: value for name, value in given.items() if not self._owner(name)}
        for factor in self.factors:
            found |= factor.outer(factor.family.translate(factor.inner(given), lead))
        return found

    def held(self, fixed: Parameters, given: Mapping[str, Any]) -> Parameters:
        found = dict(fixed)
        for factor in self.factors:
            found |= factor.outer(factor.family.held(factor.inner(fixed), factor.inner(given)))
        return found

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        if not (factor := self._owner(name)):
            return super().unchecked(name, given, lead)
        own, values = factor.family.unchecked(factor.own_names[name], given, lead)
        return factor.named(own), values

    def carried_errors(self, name: str, given: Array, errors: Array, lead: tuple[int, ...]) -> tuple[str, Array]:
        if not (factor := self._owner(name)):
            return super().carried_errors(name, given, errors, lead)
        own, values = factor.family.carried_errors(factor.own_names[name], given, errors, lead)
        return factor.named(own), values

    def _owner(self, name: str) -> Factor | None:
        return next((factor for factor in self.factors if name in factor.own_names), None)


def _by_column(family: Family) -> list[Family]:
    if isinstance(family, Product):
        return list(family.families)
    if not isinstance(family, Family) or not family.columns:
        raise InputError(f"each family of a product must name its columns, as in {_EXAMPLE}")
    if family.predictor_columns:
        raise InputError("a regression cannot be part of a product")
    if np.ndim(family.options.get("trials", 1)):
        raise InputError("in a product, trials by row are given as a column's name")
    columns = (family.columns,) if isinstance(family.columns, str) else tuple(map(str, family.columns))
    return [family.on_columns(own) for own in ([(name,) for name in columns] if family.one_column else [columns])]


def _in_order(families: Sequence[Family]) -> list[Family]:
    """Measurements come first, and among them those with a covariance."""
    return sorted(families, key=lambda family: (family.discrete, not _has_covariance(family)))


def _has_covariance(family: Family) -> bool:
    return any(isinstance(parameter, Covariance) for parameter in family.parameters)


def _groups(family: Family) -> set[str]:
    """The names under which users write its parameters."""
    return {parameter.name.partition(":")[0] for parameter in family.parameters}


def _n_fields(family: Family) -> int:
    return len(family.encode(dict.fromkeys((*family.columns, *family.side_columns), np.full(1, np.nan))))
