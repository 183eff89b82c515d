"""From a trace and its model to the relabelled trace."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from bayes import UserModel
from comparisons.labels.account import Account
from comparisons.labels.alignment import Alignment, align
from comparisons.labels.diagnostics import Diagnostics, diagnose, finite
from comparisons.labels.layout import Layout, sampled
from comparisons.labels.modelled import stored
from comparisons.labels.modelled.leftovers import Leftovers
from comparisons.labels.modelled.moves import Draws, moved
from comparisons.labels.modelled.report import ModelReport
from comparisons.labels.modelled.stored import Derived, one_by_one
from comparisons.labels.modelled.symmetry import Proof, Symmetry, same
from comparisons.labels.report import Relabelled
from comparisons.labels.rewriting import Changes, posterior_groups, rewrite, select
from comparisons.labels.spread import widens
from em import InputError

_PROVING_DRAWS = 8  # a wrong guess, or an unequal prior, shows at almost any one
_CHECKED_DRAWS = 50  # of those that moved, for the likelihood; the prior is checked at all of them
_ROUNDING = 1e-12  # relative; a sum over components changes by no more when they are reordered
_CROSSED = "its labels switch, but the prior is not symmetric"
_STALE = "not what the model computes from these draws; compute it again"


def relabel(tree: xr.DataTree, model: UserModel, method: str) -> Relabelled:
    datasets = posterior_groups(tree)
    posterior = datasets["posterior"]
    stored.refuse_other_data(model, tree)
    draws = stored.free_draws(model, posterior)
    points = one_by_one(_sample(draws, np.arange(len(next(iter(draws.values())))), _PROVING_DRAWS))
    for values in points:
        if name := model.out_of_range(values):
            raise InputError(f"the model rules out some draws of {name!r}; give the model that was sampled")
    proof = Proof(model, points)
    symmetry = proof.best()
    sample = _Posterior(model, symmetry, draws, datasets)
    stored.refuse_other_values(posterior, sample.values)

    free = sample.aligned(symmetry.in_likelihood, method)
    asymmetric_priors = proof.asymmetric_priors(symmetry)
    alignment = sample.aligned(symmetry.in_posterior, method) if asymmetric_priors else free
    permutations = alignment.permutations if alignment else sample.unmoved
    crossed = sample.crossed(free.permutations) if free else []

    new = sample.renumbered(permutations)
    leftovers = new.leftovers()
    changes, faults = _changes(sample, new, datasets)
    layout = Layout(proof.k, dims=(), groups=(), allocations=(), first_label=0, parameters=())
    new_tree, reports, untouched = rewrite(
        tree, layout, permutations, dict.fromkeys(crossed, _CROSSED) | faults, changes
    )
    account, _ = account_of(alignment, sample.free, new.free, proof.k, method)
    report = ModelReport(
        account=account,
        variables=reports,
        untouched_groups=untouched,
        widened=[name for name, values in sample.components.items() if widens(values, permutations)],
        likelihood_changed=not sample.keeps_density(new, permutations),
        overlap_share=alignment.overlap_share if alignment else 0.0,
        exchangeable=[np.flatnonzero(symmetry.in_posterior == k).tolist() for k in np.unique(symmetry.in_posterior)],
        asymmetric_priors=asymmetric_priors,
        labels_cross=bool(crossed) or leftovers.cross(symmetry.in_likelihood),
        rows_swap=leftovers.rows_swap,
    )
    return Relabelled(new_tree, report, permutations)


@dataclass(frozen=True)
class _Posterior:
    """`draws` are the free variables' with all chains in a row. All else is (chain, draw, ...)."""

    model: UserModel
    symmetry: Symmetry
    draws: Draws
    datasets: Mapping[str, xr.Dataset]

    @cached_property
    def unmoved(self) -> np.ndarray:
        sizes = self.datasets["posterior"].sizes
        return np.tile(np.arange(len(self.symmetry.in_posterior)), (sizes["chain"], sizes["draw"], 1))

    @cached_property
    def free(self) -> Draws:
        return self._by_chain(self.draws)

    @cached_property
    def values(self) -> Draws:
        """The free variables, and the deterministics and transformed values that the trace stores."""
        datasets = [dataset for path, dataset in self.datasets.items() if path != "log_prior"]
        return self._by_chain(Derived.of(self.model, self.model.graphs.derived(), datasets)(self.draws)) | self.free

    @cached_property
    def log_priors(self) -> Draws:
        derived = Derived.of(self.model, self.model.graphs.log_priors(), [self.datasets["log_prior"]])
        return self._by_chain(derived(self.draws))

    @cached_property
    def components(self) -> Draws:
        """(chain, draw, K, ...) for each move."""
        each = {", ".join(move.names): np.nan_to_num(move.components(self.draws)) for move in self.symmetry.moves}
        return self._by_chain(each)

    def aligned(self, classes: np.ndarray, method: str) -> Alignment | None:
        """None if no two components can change places."""
        if len(set(classes)) == len(classes) or not self.components:
            return None
        return align(
            self.components,
            method=method,
            responsibilities=self._responsibilities,
            inputs={f"={name}": values for name, values in self.free.items()},
            groups=classes,
            keep_overlap=True,
        )

    def renumbered(self, permutations: np.ndarray) -> "_Posterior":
        """Draws that keep their labels keep every digit."""
        flat = permutations.reshape(-1, permutations.shape[2])
        which = self._moved(permutations)
        if not which.size:
            return self
        draws = {name: values.copy() for name, values in self.draws.items()}
        for name, values in moved(self.symmetry.moves, _sample(self.draws, which), flat[which]).items():
            draws[name][which] = values
        return replace(self, draws=draws)

    def crossed(self, permutations: np.ndarray) -> list[str]:
        """The variables that these permutations would change, if they take a component out of its class."""
        classes = self.symmetry.in_posterior[permutations]
        if (classes == classes[0, 0]).all():
            return []
        return self.differing(self.renumbered(permutations).values, self.values)

    def leftovers(self) -> Leftovers:
        points = one_by_one(self.draws)
        return Leftovers.of(lambda t: self.model.responsibilities(points[t]), self.unmoved.shape)

    def differing(self, new: Draws, old: Draws) -> list[str]:
        rounding = {name: 0 if name in self.draws else _ROUNDING for name in old}
        return [name for name in old if not np.allclose(new[name], old[name], rounding[name], 0, equal_nan=True)]

    def keeps_density(self, new: "_Posterior", permutations: np.ndarray) -> bool:
        model, which = self.model, self._moved(permutations)
        orders = permutations.reshape(-1, permutations.shape[2])[which]
        pairs = zip(one_by_one(_sample(self.draws, which)), one_by_one(_sample(new.draws, which)), strict=True)
        stride = max(1, len(which) // _CHECKED_DRAWS)
        for index, (before, after) in enumerate(pairs):
            if not same(*(sum(model.sampled_log_priors(values).values()) for values in (before, after))):
                return False
            if index % stride == 0 and not same(model.log_terms(before)[orders[index]], model.log_terms(after)):
                return False
        return True

    def _moved(self, permutations: np.ndarray) -> np.ndarray:
        return np.flatnonzero((permutations != self.unmoved).any(axis=2))

    def _responsibilities(self, chunk: Mapping[str, np.ndarray]) -> np.ndarray:
        draws = {name: chunk[f"={name}"] for name in self.draws}
        return np.array([self.model.responsibilities(values) for values in one_by_one(draws)])

    def _by_chain(self, draws: Draws) -> Draws:
        return {name: values.reshape(*self.unmoved.shape[:2], *values.shape[1:]) for name, values in draws.items()}


def _sample(draws: Draws, which: np.ndarray, most: int | None = None) -> Draws:
    """Those draws, or at most so many of them, evenly spaced."""
    if most is not None and len(which) > most:
        which = which[np.linspace(0, len(which) - 1, most).astype(int)]
    return {name: values[which] for name, values in draws.items()}


def _changes(
    old: _Posterior, new: _Posterior, datasets: Mapping[str, xr.Dataset]
) -> tuple[dict[str, Changes], dict[str, str]]:
    """Each group's new values, and the variables that should change but were not computed from these draws."""
    how = {name: move.how for move in old.symmetry.moves for name in move.names}
    changes: dict[str, Changes] = {path: {} for path in datasets}
    faults = {}
    for path, dataset in datasets.items():
        before, after = (old.log_priors, new.log_priors) if path == "log_prior" else (old.values, new.values)
        variables = sampled(dataset)
        for name in old.differing(after, before):
            if name not in variables or path in ("sample_stats", "log_likelihood"):
                continue
            was, now = (select(values[name], datasets["posterior"], dataset) for values in (before, after))
            if was is None or now is None or not stored.agrees(variables[name].to_numpy(), was):
                faults[f"{path}/{name}"] = _STALE
                continue
            kept = (was == now).reshape(*was.shape[:2], -1).all(axis=2)
            values = np.where(kept.reshape(kept.shape + (1,) * (was.ndim - 2)), variables[name].to_numpy(), now)
            note = how[name] if name in how and path != "log_prior" else "computed again"
            changes[path][name] = values.astype(variables[name].dtype), note
    return changes, faults


def account_of(alignment: Alignment | None, old: Draws, new: Draws, k: int, method: str) -> tuple[Account, Diagnostics]:
    """With the diagnostics of all the free variables, (chain, draw, ...), and not only of the components'."""
    after = diagnose(new)
    before = after if new is old else diagnose(old)
    chains = len(next(iter(old.values())))
    unmoved = Account(method, [list(range(k)) for _ in range(chains)], [0] * chains, 0.0, {}, None, None, None, None)
    account = replace(
        alignment.account if alignment else unmoved,
        rhat_before=finite(before.rhat),
        rhat_after=finite(after.rhat),
        ess_before=before.ess,
        ess_after=after.ess,
    )
    return account, after
