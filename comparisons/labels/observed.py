"""A trace's model and observed data, once the user has said which variable is which parameter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from comparisons.labels.layout import SAMPLE, Layout, drawn, stacked
from em import Family, Gaussian, InputError, e_step, log_likelihood, unknown

_CHECKED_DRAWS = 20  # a parameter that is left behind shows in nearly every draw that moved
_ROUNDING = 1e-9  # relative; the order of a sum changes no more


def stored(tree: xr.DataTree, name: str | None) -> np.ndarray:
    """A variable of the observed or constant data; with no name, the only observed one."""
    observed, constant = (
        {str(key): value for key, value in tree[group].data_vars.items()} if group in tree.children else {}
        for group in ("observed_data", "constant_data")
    )
    if name is None and len(observed) != 1:
        raise InputError(f"say which variable holds the observed data; the trace has {list(observed) or 'none'}")
    known = constant | observed
    if name is not None and name not in known:
        raise unknown("observed or constant variable", name, known)
    return known[name or next(iter(observed))].to_numpy()


@dataclass(frozen=True)
class ObservedModel:
    """`parameters` gives a variable or a number for each of the family's roles, such as "means"."""

    x: np.ndarray
    family: Family
    parameters: Mapping[str, str | float]

    def draws(self, posterior: xr.Dataset, layout: Layout) -> dict[str, np.ndarray]:
        """Each parameter as (chain, draw, K, ...), under the name of its variable or number."""
        return {str(source): self._draws(posterior, layout, role) for role, source in self.parameters.items()}

    def responsibilities(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """Responsibilities (T, K, rows) of `draws` in a row, as `align` wants them."""
        return np.swapaxes(e_step(self.x, self._family, self._by_role(draws)), 1, 2)

    def likelihood_changed(self, before: xr.Dataset, after: xr.Dataset, layout: Layout, moved: np.ndarray) -> bool:
        """Whether two posteriors differ in log-likelihood, at an even sample of the draws (chain, draw) that moved."""
        places = np.argwhere(moved)
        chains, draws = places[:: max(1, len(places) // _CHECKED_DRAWS)].T

        def log_likelihoods(posterior: xr.Dataset) -> list[float]:
            batch = self._by_role({name: v[chains, draws] for name, v in self.draws(posterior, layout).items()})
            each = ({role: values[t] for role, values in batch.items()} for t in range(len(chains)))
            return [log_likelihood(self.x, self._family, parameters) for parameters in each]

        return bool(moved.any()) and not np.allclose(log_likelihoods(before), log_likelihoods(after), rtol=_ROUNDING)

    @property
    def _columns(self) -> int:
        return 1 if self.x.ndim == 1 else self.x.shape[1]

    @property
    def _family(self) -> Family:
        if isinstance(self.family, Gaussian) and {"sds", "variances"} & set(self.parameters):
            return replace(self.family, covariance="diag")
        return self.family

    def _by_role(self, draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = {role: _expanded(role, draws[str(source)], self._columns) for role, source in self.parameters.items()}
        size = next(iter(draws.values())).shape[:2]
        return {"weights": np.full(size, 1 / size[1])} | found

    def _draws(self, posterior: xr.Dataset, layout: Layout, role: str) -> np.ndarray:
        """As the model reads it, whichever axes are permuted. What components share is repeated for each."""
        source = self.parameters[role]
        if not isinstance(source, str):
            return np.full((posterior.sizes["chain"], posterior.sizes["draw"], layout.k), float(source))
        for group in layout.groups:
            if source in group:
                return stacked(posterior, group)
        variable = drawn(posterior, source)
        if axes := [dim for dim in variable.dims if dim in layout.dims]:
            return variable.transpose(*SAMPLE, axes[0], ...).to_numpy()
        if variable.shape[2:3] == (layout.k,) and not self._could_be_shared(role, layout.k):
            return variable.to_numpy()
        return variable.to_numpy()[:, :, None].repeat(layout.k, axis=2)

    def _could_be_shared(self, role: str, length: int) -> bool:
        """Whether a first axis of this length could run over the columns, or over a packed Cholesky factor."""
        packed = role == "cholesky" and length == self._columns * (self._columns + 1) // 2
        return role != "weights" and (length == self._columns or packed)


def _expanded(role: str, values: np.ndarray, columns: int) -> np.ndarray:
    """Undo PyMC's shorthands for several columns: a packed Cholesky factor, and one scale for all columns."""
    if columns == 1:
        return values
    if role == "cholesky" and values.shape[2:] == (columns * (columns + 1) // 2,):
        factors = np.zeros((*values.shape[:2], columns, columns))
        factors[:, :, *np.tril_indices(columns)] = values
        return factors
    if role in ("sds", "variances") and values.ndim == 2:
        return values[..., None].repeat(columns, axis=2)
    return values
