"""The MAP and the posterior of a user's model, with the components named after a fit's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import bayes
from comparisons.labels import Alignment, align
from comparisons.labels.modelled.moves import moved
from comparisons.labels.modelled.relabelling import account_of
from comparisons.labels.modelled.stored import Derived
from comparisons.user_models.estimate import ModelEstimate
from comparisons.user_models.labelling import Labelling
from comparisons.user_models.problem import ModelProblem
from comparisons.user_models.report import ModelPosterior
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import Peak, solution_if_heavy, starts_among, the_map
from comparisons.verdict.posterior.pointwise import Pointwise
from comparisons.verdict.posterior.sampling import LABELLING_ROWS, Request, sample
from em import Array, Parameters

_MOST_LABELLINGS = 4  # of an optimum, as starts; the sampler's swaps reach the others
_METHOD = "stephens"


@dataclass(frozen=True)
class BayesianFit:
    """`twin` has the model's own coordinates, with any order that it imposes."""

    problem: ModelProblem
    twin: bayes.UserTwin
    modes: Sequence[bayes.Mode]
    optima: Sequence[Parameters]
    reference: Parameters

    @classmethod
    def search(
        cls, problem: ModelProblem, rng: np.random.Generator, optima: Sequence[bayes.Optimum], reference: Parameters
    ) -> Self:
        """`optima` are from PyMC's own starts, the highest first. `reference` only names the components."""
        twin = problem.twin if problem.as_written is problem.model else bayes.UserTwin(problem.as_written)
        starts = [own for values in starts_among(optima) for own in _likeliest_labellings(problem, values)]
        modes = bayes.find_modes(twin, rng, starts)
        if twin.k == 1 or not problem.labelling.all_exchangeable:
            modes = _with_copy_at(twin, modes, reference)
        return cls(problem, twin, modes, starts, reference)

    def map(self) -> Parameters:
        found = the_map(self.twin, self.modes, self.optima, self._is_sound)
        return self.problem.labelling.named_after(found, self.reference)

    def _is_sound(self, values: Parameters) -> bool:
        estimate = ModelEstimate(self.problem, values)
        return not estimate.degenerate and not estimate.is_redundant

    def posterior(self, estimated: bayes.Estimated, rng: np.random.Generator, request: Request) -> ModelPosterior:
        labelling, twin = self.problem.labelling, self.twin
        rows = rng.permutation(len(twin.counts))[:LABELLING_ROWS]
        labeller = _Labeller(twin, labelling, rows, self.reference)
        sampled = sample(twin, self.modes, self._labellings, labeller.aligned, request, rng, [self.reference])
        chains = sampled.chains
        modes = []
        for mode in chains.modes:
            named = labelling.named_after(mode.parameters, self.reference)
            solution = solution_if_heavy(self.problem.twin, mode)
            modes.append(Peak(parameters=estimated(named), leads_to=solution, mass=mode.mass))
        draws = _with_deterministics(twin.model, sampled.alignment.draws, estimated.names)
        switching = _switching(labelling, chains.draws, draws)
        posterior = ModelPosterior(sampled, tuple(modes), draws, None, switching, _pointwise(twin, chains.vectors))
        trace = bayes.model_datatree(draws, chains.statistics, twin.model.labels, posterior.attributes)
        return replace(posterior, trace=trace)

    def after(self, posterior: ModelPosterior) -> Self:
        """With the modes that sampling has found and weighed."""
        return replace(self, modes=posterior.sampled.chains.modes)

    @property
    def _labellings(self) -> bayes.Labellings:
        labelling = self.problem.labelling
        return bayes.Labellings(labelling.symmetry.in_posterior, labelling.classes, labelling.in_order)


def _pointwise(twin: bayes.UserTwin, vectors: Array) -> Pointwise | None:
    """None where the model observes more than the mixture's rows."""
    name, *others = twin.model.n_rows or ["observed"]
    return (
        None if twin.has_other_terms else Pointwise("observed" if others else name, vectors, twin.by_row, twin.counts)
    )


def _likeliest_labellings(problem: ModelProblem, values: Parameters) -> list[Parameters]:
    """Under a prior that tells the components apart, each labelling is a mode of its own, or is ruled out."""
    if not problem.labelling.asymmetric_priors:
        return [values]
    each = list(problem.labelling.every_order(values))
    log_priors = np.nan_to_num([sum(problem.as_written.sampled_log_priors(own).values()) for own in each], nan=-np.inf)
    allowed = [i for i in np.argsort(-log_priors) if not problem.as_written.out_of_range(each[i])]
    return [each[i] for i in allowed[:_MOST_LABELLINGS]]


def _with_copy_at(twin: bayes.UserTwin, modes: Sequence[bayes.Mode], reference: Parameters) -> list[bayes.Mode]:
    """A model may have symmetries that were not found. Of a mode's equal copies, that at `reference` is then taken."""
    copy = bayes.Ascent.of(twin, "posterior").converge(twin.coordinates(reference))
    return [
        replace(mode, parameters=twin.parameters(copy.vector), laplace=copy)
        if copy.converged and abs(copy.value - mode.laplace.value) < tolerances.SAME_OPTIMUM
        else mode
        for mode in modes
    ]


def _in_a_row(draws: Parameters) -> Parameters:
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}


def _by_chain(draws: Parameters, chains: int) -> Parameters:
    return {name: values.reshape(chains, -1, *values.shape[1:]) for name, values in draws.items()}


def _with_deterministics(model: bayes.UserModel, draws: Parameters, wanted: Sequence[str]) -> Parameters:
    """But for those that have an entry for each row, which could fill the memory."""
    graphs = model.deterministics
    sizes = {name: value.size for name, value in model.evaluator(graphs)(model.initial).items()}
    n_rows = len(model.terms(model.initial))
    kept = {name: graph for name, graph in graphs.items() if name in wanted or sizes[name] < n_rows}
    if not kept:
        return draws
    computed = Derived(model.evaluator(kept))(_in_a_row(draws))
    return draws | _by_chain(computed, len(next(iter(draws.values()))))


def _switching(labelling: Labelling, raw: Parameters, draws: Parameters) -> dict[str, tuple[Array, Array]]:
    """Each entry that every component has, (chain, draw, K), as sampled and relabelled."""
    found = {}
    for move in labelling.symmetry.moves:
        shape = (*next(iter(raw.values())).shape[:2], labelling.twin.k, -1)
        before, after = (move.components(_in_a_row(own)).reshape(shape) for own in (raw, draws))
        for entry in np.flatnonzero(np.isfinite(after).all((0, 1, 2))):
            suffix = f" (entry {entry})" if after.shape[-1] > 1 else ""
            found[", ".join(move.names) + suffix] = before[..., entry], after[..., entry]
    return found


@dataclass(frozen=True)
class _Labeller:
    """Components change places wherever the likelihood allows, so that the draws describe the clusters."""

    twin: bayes.UserTwin
    labelling: Labelling
    rows: Array
    reference: Parameters

    def aligned(self, chains: bayes.Chains) -> Alignment:
        twin, classes, moves = self.twin, self.labelling.classes, self.labelling.symmetry.moves
        n_chains, length, _ = chains.vectors.shape
        draws, alignment = chains.draws, None
        permutations = np.tile(np.arange(twin.k), (n_chains, length, 1))
        if moves and len(set(classes)) < twin.k:
            raw = _in_a_row(chains.draws)
            vectors = chains.vectors.reshape(-1, twin.size)
            responsibilities = np.array([twin.responsibilities(vector)[:, self.rows] for vector in vectors], np.float32)
            components = {str(i): np.nan_to_num(move.components(raw)) for i, move in enumerate(moves)}
            alignment = align(
                _by_chain(components, n_chains),
                responsibilities=lambda chunk: chunk["responsibilities"],
                inputs=_by_chain({"responsibilities": responsibilities}, n_chains),
                counts=twin.counts[self.rows],
                pivot=chains.highest,
                groups=classes,
                keep_overlap=bool(self.labelling.asymmetric_priors),
            )
            orders = alignment.permutations.reshape(-1, twin.k)
            mean = np.take_along_axis(responsibilities, orders[..., None], axis=1).mean(0)
            orders = orders[:, self.labelling.order_like(mean, self.reference, self.rows)]
            draws, permutations = _by_chain(moved(moves, raw, orders), n_chains), orders.reshape(permutations.shape)
        draws = twin.model.unwrapped(draws, self.reference)
        account, diagnostics = account_of(alignment, chains.draws, draws, twin.k, _METHOD)
        return Alignment(permutations, draws, account, diagnostics)
