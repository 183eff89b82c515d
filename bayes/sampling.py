"""NUTS on a twin's posterior, in coordinates whitened at each chain's mode."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent, Quadratic
from bayes.internals import Chain
from bayes.modes import Mode
from bayes.twin import Target, Twin

_THREADED_COST = 6000  # a cheaper gradient is over before another thread can take the GIL
_SPELL = 0.2  # seconds; nutpie's own waiting takes Ctrl-C for a wish to go on with a shorter trace
_SEEDS = 2**62  # within nutpie's 64 bits


@dataclass(frozen=True)
class Effort:
    draws: int = 1000
    tune: int = 200
    target_accept: float = 0.8


@dataclass(frozen=True)
class Chains:
    """Raw draws, in whatever labelling each chain took. Every array leads with chain and draw."""

    draws: Named
    vectors: Array
    statistics: Named


def sample(
    twin: Twin,
    modes: Sequence[Mode],
    rng: np.random.Generator,
    effort: Effort = Effort(),
    progress: Callable[[float], None] = lambda share: None,
) -> Chains:
    """One chain from each of `modes`, each starting in another labelling than the last. Nothing keeps it there."""
    frames = [_frame(twin, mode, turn) for turn, mode in enumerate(modes)]
    seeds = rng.integers(_SEEDS, size=len(modes)).tolist()
    chains: list[Chain] = []
    vectors: list[Array] = []
    statistics: list[Named] = []

    def report() -> None:
        progress(sum(chain.progress for chain in chains) / len(modes))

    for batch in batched(range(len(modes)), _chains_at_once(twin)):
        try:
            for c in batch:
                chains.append(_started(twin, frames[c], effort, seeds[c]))
            for c in batch:
                white, own = _awaited(chains[c], report)
                vectors.append(frames[c].vector + white @ frames[c].scale.T)
                statistics.append(own)
        except BaseException:
            for chain in chains[len(vectors) :]:
                chain.cancel()
            raise
    stacked = np.array(vectors)
    by_name = {name: np.array([own[name] for own in statistics]) for name in statistics[0]}
    return Chains(twin.parameters(stacked), stacked, by_name)


def _chains_at_once(twin: Twin) -> int:
    if twin.cost <= _THREADED_COST:
        return 1
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1)


def _frame(twin: Twin, mode: Mode, turn: int) -> Quadratic:
    """The Laplace approximation at a mode whose exchangeable components are rotated `turn` places."""
    order = np.arange(twin.k)
    for group in np.unique(twin.groups):
        order[twin.groups == group] = np.roll(order[twin.groups == group], turn)
    parameters = mode.parameters
    if (order != np.arange(twin.k)).any():
        parameters = {name: value[order] for name, value in parameters.items()}
    return Ascent.of(twin, "posterior").quadratic(twin.coordinates(parameters))


def _started(twin: Twin, frame: Quadratic, effort: Effort, seed: int) -> Chain:
    centre, scale = frame.vector, frame.scale

    def make_target() -> Target:
        target = twin.target("posterior")

        def whitened(white: Array) -> tuple[float, Array]:
            value, gradient = target(centre + scale.dot(white))
            return value, gradient.dot(scale)

        return whitened

    return Chain(
        make_target, twin.size, draws=effort.draws, tune=effort.tune, target_accept=effort.target_accept, seed=seed
    )


def _awaited(chain: Chain, report: Callable[[], None]) -> tuple[Array, Named]:
    while True:
        try:
            return chain.result(_SPELL)
        except TimeoutError:
            report()
