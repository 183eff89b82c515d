"""New data from a user's model at given values. The model's own random generators are left as they are."""

from collections.abc import Callable

import numpy as np
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor.random.type import RandomGeneratorType

from bayes.arrays import Named, Tensor
from bayes.internals import interpreted, new_model
from bayes.reading.model import UserModel


def simulator(model: UserModel) -> Callable[[Named, np.random.Generator], Named]:
    """From values to each observed variable. A distribution that cannot be drawn from raises NotImplementedError."""
    free, observed = model.pymc_model.free_RVs, model.pymc_model.observed_RVs
    with new_model():
        draws: Tensor = graph_replace(observed, [(rv, model.graphs.values[rv.name]) for rv in free], strict=False)
        own = [root for root in ancestors(draws) if isinstance(root.type, RandomGeneratorType) and not root.owner]
        generators = {f"generator::{i}": root.type() for i, root in enumerate(own)}
        draws = graph_replace(draws, list(zip(own, generators.values(), strict=True)))
        function = interpreted(model.graphs.values | generators, draws)

    def simulate(values: Named, rng: np.random.Generator) -> Named:
        streams: Tensor = dict(zip(generators, rng.spawn(len(generators)), strict=True))
        return dict(zip([rv.name for rv in observed], function(values | streams), strict=True))

    return simulate
