"""A user's model as graphs of its free variables' values on their natural scale. The model itself is only read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Tensor
from bayes.errors import ModelError
from bayes.internals import conditional_logp, mixture_parts, replace_rvs_by_values, support_axes


@dataclass(frozen=True)
class MixtureGraphs:
    """The observed mixture. `log_weights` and `log_density` are (K, rows), and `by_row` is PyMC's own logp."""

    name: str
    log_weights: Tensor
    log_density: Tensor
    by_row: Tensor


@dataclass(frozen=True)
class Graphs:
    model: pm.Model
    values: dict[str, Tensor]
    """The inputs: one for each free variable."""
    logps: dict[str, Tensor]
    """Of each free and observed variable, entry by entry and without a Jacobian."""

    @classmethod
    def of(cls, model: pm.Model) -> Self:
        values = {rv.name: rv.type(name=rv.name) for rv in model.free_RVs}
        given = _given(model, values)
        logps = conditional_logp(given)
        return cls(model, values, {rv.name: logps[value] for rv, value in given.items()})

    def at_values(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """Copies of the model's own expressions, with values in place of its random variables."""
        if not graphs:
            return []
        untransformed = dict.fromkeys(self.model.basic_RVs)  # given transforms, PyMC works on a copy of the graphs
        given = _given(self.model, self.values)
        return replace_rvs_by_values(graphs, rvs_to_values=given, rvs_to_transforms=untransformed)

    def log_likelihood(self, without: str | None = None) -> Tensor:
        """Of all observed variables, or all but one."""
        totals = [self.logps[rv.name].sum() for rv in self.model.observed_RVs if rv.name != without]
        return sum(totals, pt.zeros(()))

    def log_priors(self) -> dict[str, Tensor]:
        """Of each free variable and each potential."""
        potentials = zip(self.model.potentials, self.at_values(self.model.potentials), strict=True)
        return {name: self.logps[name] for name in self.values} | {own.name: value for own, value in potentials}

    def coordinates(self) -> list[Tensor]:
        """Each free variable in the unconstrained coordinates that PyMC samples."""
        forward = []
        for rv in self.model.free_RVs:
            transform = self.model.rvs_to_transforms[rv]
            forward.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
        return self.at_values(forward)

    def from_coordinates(self) -> list[Tensor]:
        """Each free variable as a graph of the model's own value variables."""
        return self.model.replace_rvs_by_values(self.model.free_RVs)

    def derived(self) -> dict[str, Tensor]:
        """What a trace may hold beside the free variables: deterministics, and coordinates under PyMC's names."""
        model = self.model
        names = [model.rvs_to_values[rv].name for rv in model.free_RVs] + [own.name for own in model.deterministics]
        graphs = zip(names, self.coordinates() + self.at_values(model.deterministics), strict=True)
        return {name: graph for name, graph in graphs if name not in self.values}

    def log_jacobians(self) -> dict[str, Tensor]:
        """What each transform adds to the density that PyMC samples."""
        transforms = {rv: own for rv in self.model.free_RVs if (own := self.model.rvs_to_transforms[rv]) is not None}
        terms = [own.log_jac_det(own.forward(rv, *rv.owner.inputs), *rv.owner.inputs) for rv, own in transforms.items()]
        return {rv.name: term for rv, term in zip(transforms, self.at_values(terms), strict=True)}

    def mixture(self) -> MixtureGraphs:
        found = [(rv, parts) for rv in self.model.observed_RVs if (parts := mixture_parts(rv))]
        if not found:
            raise ModelError(
                "this needs a mixture's components, and no observed variable of the model is a pm.Mixture, a "
                "pm.NormalMixture or a zero-inflated distribution"
            )
        if len(found) > 1:
            names = " and ".join(repr(rv.name) for rv, _ in found)
            raise ModelError(f"the model observes several mixtures, {names}; write their rows as one pm.Mixture")
        ((rv, (weights, components)),) = found
        if any(map(_mixes_like_parts, components)):
            raise ModelError(f"a component of {rv.name!r} is a mixture itself; list all the parts in one pm.Mixture")
        observed = self.model.rvs_to_values[rv]
        weights, *components = self.at_values([weights, *components])  # a logp may copy what its parameters come from
        log_weights, log_density = pt.broadcast_arrays(pt.log(weights), _log_density(components, observed))
        log_weights, log_density = (own.reshape((-1, own.shape[-1])).T for own in (log_weights, log_density))
        return MixtureGraphs(rv.name, log_weights, log_density, self.logps[rv.name].ravel())


def _given(model: pm.Model, values: dict[str, Tensor]) -> dict[Tensor, Tensor]:
    return {rv: values[rv.name] for rv in model.free_RVs} | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}


def _mixes_like_parts(component: Tensor) -> bool:
    """Those could switch unseen. The parts of a zero-inflated distribution are of different kinds."""
    if not (found := mixture_parts(component)):
        return False
    _, parts = found
    return len(parts) == 1 or len({type(part.owner.op) for part in parts}) < len(parts)


def _log_density(components: list[Tensor], observed: Tensor) -> Tensor:
    """(..., K)."""
    if len(components) > 1:
        return pt.stack(pt.broadcast_arrays(*(pm.logp(component, observed) for component in components)), axis=-1)
    (batch,) = components
    return pm.logp(batch, pt.expand_dims(observed, -1 - (support_axes(batch) or 0)))
