"""A user's model as graphs of its free variables' values on their natural scale. The model itself is only read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors

from bayes.arrays import Array, Tensor
from bayes.errors import ModelError
from bayes.internals import (
    conditional_logp,
    mixture_parts,
    normal_covariance,
    replace_rvs_by_values,
    summands,
    support_axes,
    without_order,
)


@dataclass(frozen=True)
class MixtureGraphs:
    """The observed mixture. `log_weights` and `log_density` are (K, rows), and `by_row` is PyMC's own logp."""

    names: tuple[str, ...]
    """Of the observed variables, whose rows follow each other."""
    log_weights: Tensor
    log_density: Tensor
    by_row: Tensor
    covariances: Tensor | None
    """(..., K, D, D), if every component is normal."""


@dataclass(frozen=True)
class Graphs:
    model: pm.Model
    values: dict[str, Tensor]
    """The inputs: one for each free variable."""
    logps: dict[str, Tensor]
    """Of each free and observed variable and each potential, entry by entry and without a Jacobian."""
    transforms: dict[Tensor, Any]
    """Of each free variable; None for one that is its own coordinates."""
    data_potentials: tuple[str, ...]
    """Those that the user says are part of the likelihood."""
    counts: dict[str, Array]
    """For an observed variable of `bayes`' own models, how often each row was seen."""

    @classmethod
    def of(cls, model: pm.Model, data_potentials: Collection[str], *, ordered: bool) -> Self:
        """Unless `ordered`, the coordinates leave out any order that the model imposes on a variable's entries."""
        values = {rv.name: rv.type(name=rv.name) for rv in model.free_RVs}
        given = _given(model, values)
        logps = conditional_logp(given)
        by_name = {rv.name: logps[value] for rv, value in given.items()}
        transforms = {rv: model.rvs_to_transforms[rv] for rv in model.free_RVs}
        if not ordered:
            transforms = {rv: without_order(rv, own) for rv, own in transforms.items()}
        counts = {name: own for potential in model.potentials for name, own in counts_in(potential).items()}
        graphs = cls(model, values, by_name, transforms, tuple(data_potentials), counts)
        by_name |= zip([own.name for own in model.potentials], graphs.at_values(model.potentials), strict=True)
        return graphs

    def at_values(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """Copies of the model's own expressions, with values in place of its random variables."""
        if not graphs:
            return []
        untransformed = dict.fromkeys(self.model.basic_RVs)  # given transforms, PyMC works on a copy of the graphs
        given = _given(self.model, self.values)
        return replace_rvs_by_values(graphs, rvs_to_values=given, rvs_to_transforms=untransformed)

    def behind(self, graph: Tensor) -> list[str]:
        """The free variables that a graph depends on."""
        reached = set(ancestors([graph]))
        return [name for name, value in self.values.items() if value in reached]

    @property
    def _of_data(self) -> list[str]:
        potentials = [own.name for own in self.model.potentials if own.name in self.data_potentials or counts_in(own)]
        return [rv.name for rv in self.model.observed_RVs] + potentials

    def log_likelihood(self) -> Tensor:
        return sum((self.logps[name].sum() for name in self._of_data), pt.zeros(()))

    def terms(self, without: Collection[str] = ()) -> Tensor:
        """What the log-likelihood is the sum of, row by row as far as that shows, but for some observed variables."""
        observed = [rv.name for rv in self.model.observed_RVs if rv.name not in without]
        parts = [self.logps[name] * self.counts.get(name, 1.0) for name in observed]
        parts += [part for name in self.data_potentials for part in summands(self.logps[name])]
        return pt.concatenate([pt.zeros(0), *(part.ravel() for part in parts)])

    def log_priors(self) -> dict[str, Tensor]:
        """Of each free variable, and each potential that is no part of the likelihood."""
        return {name: logp for name, logp in self.logps.items() if name not in self._of_data}

    def coordinates(self) -> list[Tensor]:
        """Each free variable in unconstrained coordinates."""
        forward = [rv if own is None else own.forward(rv, *rv.owner.inputs) for rv, own in self.transforms.items()]
        return self.at_values(forward)

    def from_coordinates(self, coordinates: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Each free variable as a graph of these coordinates, and the log-determinant of that change."""
        given = dict(zip(self.transforms, coordinates, strict=True))
        changed = {rv: own for rv, own in self.transforms.items() if own is not None}
        terms = [own.log_jac_det(given[rv], *rv.owner.inputs).sum() for rv, own in changed.items()]
        *values, log_jacobian = replace_rvs_by_values(
            [*given, sum(terms, pt.zeros(()))], rvs_to_values=given, rvs_to_transforms=self.transforms
        )
        return values, log_jacobian

    def deterministics(self) -> dict[str, Tensor]:
        own = self.model.deterministics
        return dict(zip([deterministic.name for deterministic in own], self.at_values(own), strict=True))

    def derived(self) -> dict[str, Tensor]:
        """What a trace may hold beside the free variables: coordinates under PyMC's names, and deterministics."""
        names = [self.model.rvs_to_values[rv].name for rv in self.transforms]
        coordinates = zip(names, self.coordinates(), strict=True)
        return {name: graph for name, graph in coordinates if name not in self.values} | self.deterministics()

    def log_jacobians(self) -> dict[str, Tensor]:
        """What each transform adds to the density that PyMC samples."""
        transforms = {rv: own for rv, own in self.transforms.items() if own is not None}
        terms = [own.log_jac_det(own.forward(rv, *rv.owner.inputs), *rv.owner.inputs) for rv, own in transforms.items()]
        return {rv.name: term for rv, term in zip(transforms, self.at_values(terms), strict=True)}

    def mixture(self) -> MixtureGraphs:
        """Several observed mixtures are one if they have the same variables, as rows with other blanks do."""
        found = [rv for rv in self.model.observed_RVs if mixture_parts(rv)]
        if not found:
            raise ModelError(
                "no observed variable of the model is a pm.Mixture, a pm.NormalMixture or a zero-inflated distribution"
            )
        if len({tuple(self.behind(self.logps[rv.name])) for rv in found}) > 1:
            names = " and ".join(repr(rv.name) for rv in found)
            raise ModelError(f"the model observes several mixtures, {names}; write their rows as one pm.Mixture")
        each = [self._mixture(rv) for rv in found]
        if len(each) == 1:
            return each[0]
        return MixtureGraphs(
            names=tuple(rv.name for rv in found),
            log_weights=pt.concatenate([own.log_weights for own in each], axis=1),
            log_density=pt.concatenate([own.log_density for own in each], axis=1),
            by_row=pt.concatenate([own.by_row for own in each]),
            covariances=None,
        )

    def _mixture(self, rv: Tensor) -> MixtureGraphs:
        weights, *components = mixture_parts(rv)
        if any(map(_mixes_like_parts, components)):
            raise ModelError(f"a component of {rv.name!r} is a mixture itself; list all the parts in one pm.Mixture")
        observed = self.model.rvs_to_values[rv]
        weights, *components = self.at_values([weights, *components])  # a logp may copy what its parameters come from
        log_weights, log_density = pt.broadcast_arrays(pt.log(weights), _log_density(components, observed))
        log_weights, log_density = (own.reshape((-1, own.shape[-1])).T for own in (log_weights, log_density))
        by_row = self.logps[rv.name].ravel()
        return MixtureGraphs((rv.name,), log_weights, log_density, by_row, _covariances(components))


def counts_in(potential: Tensor) -> dict[str, Array]:
    """Those that `bayes.model` has left on the potential which adds repeated rows; none on any other."""
    return getattr(potential.tag, "counts", {})


def _given(model: pm.Model, values: dict[str, Tensor]) -> dict[Tensor, Tensor]:
    return {rv: values[rv.name] for rv in model.free_RVs} | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}


def _mixes_like_parts(component: Tensor) -> bool:
    """Those could switch unseen. The parts of a zero-inflated distribution are of different kinds."""
    parts = mixture_parts(component)[1:]
    return len(parts) == 1 or len({type(part.owner.op) for part in parts}) < len(parts)


def _log_density(components: list[Tensor], observed: Tensor) -> Tensor:
    """(..., K)."""
    if len(components) > 1:
        return pt.stack(pt.broadcast_arrays(*(pm.logp(component, observed) for component in components)), axis=-1)
    (batch,) = components
    return pm.logp(batch, pt.expand_dims(observed, -1 - (support_axes(batch) or 0)))


def _covariances(components: list[Tensor]) -> Tensor | None:
    each: list[Tensor] = [normal_covariance(component) for component in components]
    if any(own is None for own in each):
        return None
    return pt.stack(pt.broadcast_arrays(*each), axis=-3) if len(each) > 1 else each[0]
