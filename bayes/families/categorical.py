"""probs[column] ~ Dirichlet; each cell ~ Categorical, independently within a class. The fields are level numbers.

Columns with equally many levels share one variable, (K, columns, levels).
"""

from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes.arrays import Array, Named
from bayes.families.base import Components, Family, Symbol, or_held, simplex_coordinates
from bayes.priors import Prior

_IMPOSSIBLE = -1e200  # stands for log 0, which the matrix product would multiply by 0


class Categorical(Family):
    name = "categorical"

    @cached_property
    def _names(self) -> list[str]:
        return [f"probs:{column}" for column in self.options["columns"]]

    @cached_property
    def _batches(self) -> list[tuple[int, list[int]]]:
        """Each number of levels, and the columns that have it. A column of one level has nothing to estimate."""
        sizes = [len(levels) for levels in self.options["levels"]]
        return [(size, [j for j, own in enumerate(sizes) if own == size]) for size in sorted(set(sizes) - {1})]

    @property
    def variant(self) -> int:
        return len(self._batches)

    @staticmethod
    def build(variant: int, symbol: Symbol) -> Components:
        outputs, terms = {}, []
        for b in range(variant):
            probs = or_held(pm.Dirichlet(f"probs{b}", symbol(f"concentration{b}", 3)), symbol(f"held{b}", 3))
            by_level = pm.logp(pm.Categorical.dist(probs[:, :, None, :]), pt.arange(probs.shape[-1]))
            terms.append(pt.maximum(by_level, _IMPOSSIBLE).reshape((probs.shape[0], -1)) @ symbol(f"indicators{b}", 2))
            outputs[f"probs{b}"] = probs
        return Components(sum(terms), outputs)

    def default_priors(self, k: int) -> dict[str, Prior]:
        return {"probs": Prior("Dirichlet", {"concentration": np.ones(k)})}

    def rows(self, values: Array) -> Named:
        """A blank cell matches no level, which leaves it out of the row's probability."""
        return {
            f"indicators{b}": (values.T[columns, None, :] == np.arange(size)[:, None]).reshape(-1, len(values))
            for b, (size, columns) in enumerate(self._batches)
        }

    def _stacked(self, parameters: Named) -> list[Array]:
        return [np.stack([parameters[self._names[j]] for j in columns], axis=1) for _, columns in self._batches]

    def inputs(self, priors: dict[str, Prior], fixed: Named) -> Named:
        concentration = priors["probs"].settings["concentration"][:, None, None]
        inputs: Named = {}
        for b, held in enumerate(self._stacked(fixed)):
            inputs |= {f"held{b}": held, f"concentration{b}": np.broadcast_to(concentration, held.shape)}
        return inputs

    def coordinates(self, parameters: Named, priors: dict[str, Prior], margin: float) -> Named:
        return {f"probs{b}": simplex_coordinates(probs, margin) for b, probs in enumerate(self._stacked(parameters))}

    def parameters(self, outputs: Named) -> Named:
        found = {
            j: outputs[f"probs{b}"][..., i, :]
            for b, (_, columns) in enumerate(self._batches)
            for i, j in enumerate(columns)
        }
        certain = np.ones((*outputs["probs0"].shape[:-2], 1))
        return {name: found.get(j, certain) for j, name in enumerate(self._names)}

    def summarise(self, shares: Array, priors: dict[str, Prior], prior_rows: float) -> Named:
        tallies = [
            shares @ (column[:, None] == np.arange(len(levels))) + prior_rows / 2
            for column, levels in zip(self.values.T, self.options["levels"], strict=True)
        ]
        return {name: t / t.sum(1, keepdims=True) for name, t in zip(self._names, tallies, strict=True)}

    def positions(self) -> Array:
        return np.concatenate(list(self.rows(self.values).values())).T.astype(float)
