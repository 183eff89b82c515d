"""Several families side by side, each on its own fields, and independent within a component."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named, Symbol, Tensor
from bayes.families.bound import BoundFamily, Components, Frame, Observed
from bayes.family import Family
from bayes.priors import Prior


@dataclass(frozen=True)
class Factor:
    """`suffix` follows the names of its parameters in the product."""

    family: Family
    kind: type[BoundFamily]
    fields: slice
    suffix: str

    def inner[T](self, values: Mapping[str, T], names: Any) -> dict[str, T]:
        return {own: values[own + self.suffix] for own in names if own + self.suffix in values}

    def outer[T](self, values: Mapping[str, T]) -> dict[str, T]:
        return {own + self.suffix: value for own, value in values.items()}


@dataclass(frozen=True)
class Product(Family):
    factors: Sequence[Factor]

    def priors(self, x: Array) -> dict[str, Prior]:
        raise NotImplementedError("each factor states its own, on the rows that it has")

    @property
    def component(self) -> Callable[..., Tensor]:
        raise NotImplementedError("no one distribution has a row of several kinds, so their log-densities are added")


@dataclass(frozen=True)
class Part:
    """A factor on the rows in which it has a value. In the compiled graph, its names start with `scope`."""

    factor: Factor
    bound: BoundFamily
    seen: Array
    scope: str

    def inner(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return self.factor.inner(parameters, self.bound.shapes)

    def scoped[T](self, values: Mapping[str, T]) -> dict[str, T]:
        return {f"{self.scope}::{name}": value for name, value in values.items()}

    def unscoped(self, values: Named) -> Named:
        start = f"{self.scope}::"
        return {name.removeprefix(start): value for name, value in values.items() if name.startswith(start)}


@dataclass(frozen=True)
class BoundProduct(BoundFamily[Product]):
    whole: "BoundProduct | None" = field(default=None, kw_only=True)
    """The same on all the rows, for a factor that has no value in these."""

    def on_rows(self, values: Array, counts: Array) -> Self:
        return replace(self, values=values, counts=counts, whole=self.whole or self)

    @cached_property
    def parts(self) -> list[Part]:
        parts = []
        for place, factor in enumerate(self.family.factors):
            values = self.values[:, factor.fields]
            seen = np.isfinite(values).any(1)
            if self.whole:
                bound = self.whole.parts[place].bound
                bound = bound.on_rows(values[seen], self.counts[seen]) if seen.any() else bound
            else:
                bound = self._bound(factor, values[seen], self.counts[seen])
            parts.append(Part(factor, bound, seen, f"factor{place}"))
        return parts

    def _bound(self, factor: Factor, values: Array, counts: Array) -> BoundFamily:
        bound = factor.kind(factor.family, values, counts, self.k, leans_on_prior=self.leans_on_prior)
        if not self.priors:
            return bound
        bound = replace(bound, priors=factor.inner(self.priors, bound.default_priors()))
        return replace(bound, fixed=factor.inner(self.fixed, bound.shapes))

    def _merged[T](self, of_part: Callable[[Part], Mapping[str, T]]) -> dict[str, T]:
        return {name: value for part in self.parts for name, value in of_part(part).items()}

    # The statement

    def default_priors(self) -> dict[str, Prior]:
        return self._merged(lambda part: part.factor.outer(part.bound.default_priors()))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self._merged(lambda part: part.factor.outer(part.bound.shapes))

    def observed(self, values: Array) -> list[Observed]:
        raise NotImplementedError("each part has its own")

    # The compiled graph

    @property
    def check_bounds(self) -> bool:  # type: ignore[override]
        return any(part.bound.check_bounds for part in self.parts)

    @property
    def key(self) -> Hashable:
        return tuple(part.bound.key for part in self.parts)

    @property
    def frames(self) -> dict[str, Frame]:
        return self._merged(lambda part: part.scoped(part.bound.frames))

    @cached_property
    def reliable(self) -> tuple[Named, Named] | None:
        known = [(part, reach) for part in self.parts if (reach := part.bound.reliable)]
        if not known:
            return None
        below = {name: np.full(value.shape, np.inf) for name, value in self.held_coordinates(self.held).items()}
        above = dict(below)
        for part, (own_below, own_above) in known:
            below |= part.scoped(own_below)
            above |= part.scoped(own_above)
        return below, above

    def build(self, symbol: Symbol) -> Components:
        built = [_built(part, symbol) for part in self.parts]
        return Components(
            log_density=sum(own.log_density for own in built),
            outputs={name: value for own in built for name, value in own.outputs.items()},
            to_reported=sum(own.to_reported for own in built),
            of_chart=sum(own.of_chart for own in built),
        )

    def rows(self, values: Array) -> Named:
        """A row without a value takes another's, whose log-density is then left out."""

        def of_part(part: Part) -> Named:
            own = values[:, part.factor.fields]
            seen = np.isfinite(own).any(1)
            return part.scoped(part.bound.rows(np.where(seen[:, None], own, part.bound.values[0])) | {"has": seen})

        return self._merged(of_part)

    def inputs(self, held: Named) -> Named:
        return self._merged(lambda part: part.scoped(part.bound.inputs(part.inner(held))))

    def coordinates(self, parameters: Named, margin: float) -> Named:
        return self._merged(lambda part: part.scoped(part.bound.coordinates(part.inner(parameters), margin)))

    def held_coordinates(self, held: Named) -> Named:
        return self._merged(lambda part: part.scoped(part.bound.held_coordinates(part.inner(held))))

    def parameters(self, outputs: Named) -> Named:
        def of_part(part: Part) -> Named:
            found = part.bound.parameters(part.unscoped(outputs) | {"weights": outputs["weights"]})
            return part.factor.outer({name: found[name] for name in part.bound.shapes})

        return self._merged(of_part)

    @property
    def charted(self) -> tuple[str, ...]:
        return tuple(self._merged(lambda part: part.scoped(dict.fromkeys(part.bound.charted))))

    def nearest_copy(self, variables: Named, reference: Named) -> Named:
        def of_part(part: Part) -> Named:
            if not part.bound.charted:
                return {}
            return part.scoped(part.bound.nearest_copy(part.unscoped(variables), part.unscoped(reference)))

        return self._merged(of_part)

    # The starts

    @property
    def has_covariances(self) -> bool:  # type: ignore[override]
        return any(part.bound.has_covariances for part in self.parts)

    @property
    def evaluations(self) -> int:  # type: ignore[override]
        return max(part.bound.evaluations for part in self.parts)

    def positions(self) -> Array:
        """A row without a value lies at the others' mean."""
        found = []
        for part in self.parts:
            if part.seen.any():
                own = part.bound.positions()
                found.append(np.tile(own.mean(0), (len(part.seen), 1)))
                found[-1][part.seen] = own
        return np.hstack(found)

    def rough(self, responsibilities: Array) -> Named:
        return self._summaries(responsibilities, lambda part, own: part.bound.rough(own))

    def sharp(self, responsibilities: Array, near: Named | None) -> Named:
        return self._summaries(responsibilities, lambda part, own: part.bound.sharp(own, near and part.inner(near)))

    def _summaries(self, responsibilities: Array, summary: Callable[[Part, Array], Named]) -> Named:
        """Each part leans on its prior as far as it needs to."""

        def of_part(part: Part) -> Named:
            own = responsibilities[:, part.seen] if part.seen.any() else np.zeros((self.k, len(part.bound.counts)))
            found = summary(part, own)
            return part.factor.outer({name: found[name] for name in part.bound.shapes})

        return self._merged(of_part) | super().sharp(responsibilities, None)

    def summarise(self, counts: Array, prior_rows: float, near: Named | None) -> Named:
        return {}

    @cached_property
    def tighter(self) -> list["BoundProduct"]:
        found = []
        for place, part in enumerate(self.parts):
            for own in part.bound.tighter:
                found.append(replace(self))
                vars(found[-1])["parts"] = [*self.parts[:place], replace(part, bound=own), *self.parts[place + 1 :]]
        return found

    def widened(self, parameters: Named) -> Named:
        return parameters | self._merged(lambda part: part.factor.outer(part.bound.widened(part.inner(parameters))))


def _built(part: Part, symbol: Symbol) -> Components:
    def scoped(name: str, ndim: int, dtype: str = "float64") -> Tensor:
        return symbol(f"{part.scope}::{name}", ndim, dtype)

    with pm.Model(part.scope):
        own = part.bound.build(scoped)
    return replace(
        own, log_density=pt.where(scoped("has", 1, "bool"), own.log_density, 0), outputs=part.scoped(own.outputs)
    )
