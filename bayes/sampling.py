"""NUTS by nutpie, on the compiled PyMC model, in coordinates whitened at each chain's mode."""

import ctypes
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes.arrays import Array, Named
from bayes.ascent import Ascent
from bayes.modes import Mode
from bayes.twin import Twin

_THREADED_COST = 6000  # a cheaper gradient is over before another thread can take the GIL
_GIL_WAS_HELD = 0  # PyGILState_LOCKED
_STATISTICS = {
    "diverging": "diverging",
    "lp": "logp",
    "n_steps": "n_steps",
    "energy": "energy",
    "step_size": "step_size",
}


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
    twin: Twin, modes: Sequence[Mode], rng: np.random.Generator, effort: Effort = Effort(),
    progress: Callable[[float], None] = lambda share: None,
) -> Chains:  # fmt: skip
    """One chain from each of `modes`, each starting in another labelling than the last. Nothing keeps it there."""
    frames = [_frame(twin, mode, turn) for turn, mode in enumerate(modes)]
    seeds = rng.integers(2**62, size=len(modes)).tolist()
    at_once = int(os.environ.get("NUMBA_NUM_THREADS") or os.cpu_count() or 1) if twin.cost > _THREADED_COST else 1
    done = np.zeros(len(modes))
    results: list[tuple[Array, Named]] = []
    for first in range(0, len(modes), at_once):
        batch = range(first, min(first + at_once, len(modes)))
        running = [_launch(twin, *frames[c], seeds[c], effort, done[c : c + 1]) for c in batch]
        try:
            results += [
                _collect(sampler, effort, lambda: progress(done.mean() / (effort.tune + effort.draws)))
                for sampler in running
            ]
        except BaseException:
            for sampler in running:
                sampler.cancel()
            raise
    vectors = np.array([centre + white @ scale.T for (centre, scale), (white, _) in zip(frames, results, strict=True)])
    statistics = {name: np.array([stats[name] for _, stats in results]) for name in _STATISTICS}
    return Chains(twin.parameters(vectors), vectors, statistics)


def _frame(twin: Twin, mode: Mode, turn: int) -> tuple[Array, Array]:
    """The mode with its exchangeable components rotated `turn` places, and the scale there."""
    order = np.arange(twin.k)
    for group in np.unique(twin.groups):
        order[twin.groups == group] = np.roll(order[twin.groups == group], turn)
    centre = twin.coordinates({name: value[order] for name, value in mode.parameters.items()})
    return centre, Ascent.of(twin, "posterior").quadratic(centre).scale


def _launch(twin: Twin, centre: Array, scale: Array, seed: int, effort: Effort, done: Array) -> Any:
    import nutpie  # takes seconds, which a check without the posterior need not wait for
    from nutpie.compiled_pyfunc import from_pyfunc

    def make_density() -> Callable[[Array], tuple[float, Array]]:
        target = twin.target("posterior")

        def density(white: Array) -> tuple[float, Array]:
            value, gradient = target(centre + scale.dot(white))
            return value, gradient.dot(scale)

        return density

    def record(white: Array) -> Named:
        # Python builds and drops a thread state for every call from nutpie's thread, which costs more than a small
        # gradient. One more reference, held from the first draw to the last, keeps that state alive.
        done[0] += 1
        if done[0] == 1:
            ctypes.pythonapi.PyGILState_Ensure()
        elif done[0] == effort.tune + effort.draws:
            ctypes.pythonapi.PyGILState_Release(_GIL_WAS_HELD)
        return {"white": white}

    n = twin.size
    model = from_pyfunc(
        n, make_density, lambda *_: record, [np.dtype(float)], [(n,)], ["white"],
        make_initial_point_fn=lambda own_seed: np.random.default_rng(own_seed).standard_normal(n),
    )  # fmt: skip
    return nutpie.sample(
        model, draws=effort.draws, tune=effort.tune, target_accept=effort.target_accept, chains=1, cores=1, seed=seed,
        progress_bar=False, blocking=False, return_raw_trace=True,
    )  # fmt: skip


def _collect(sampler: Any, effort: Effort, report: Callable[[], None]) -> tuple[Array, Named]:
    """Wait in short spells: nutpie's own waiting takes Ctrl-C for a wish to go on with a shorter trace."""
    import pyarrow

    while True:
        try:
            (draws,), (statistics,) = sampler.wait(timeout=0.2).get_arrow_trace()
            break
        except TimeoutError:
            report()
    kept = pyarrow.record_batch(statistics).slice(effort.tune)
    white = pyarrow.record_batch(draws).slice(effort.tune)["white"].flatten().to_numpy().reshape(effort.draws, -1)
    return white, {name: kept[own].to_numpy(zero_copy_only=False) for name, own in _STATISTICS.items()}
