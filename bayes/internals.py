"""All that reaches into the internals of PyTensor and nutpie. Their versions are bounded for this file's sake."""

import ctypes
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.distribution import support_point as support_point
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.transforms import Ordered, _default_transform
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import conditional_logp as conditional_logp
from pymc.logprob.transforms import ChainedTransform, CircularTransform, LogTransform, SimplexTransform
from pymc.logprob.utils import ParameterValueError as ParameterValueError
from pymc.logprob.utils import local_remove_check_parameter
from pymc.logprob.utils import replace_rvs_by_values as replace_rvs_by_values
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode, get_mode
from pytensor.compile.ops import ViewOp
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph.fg import FrozenFunctionGraph
from pytensor.graph.rewriting.basic import MergeOptimizer, SequentialGraphRewriter, in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker
from pytensor.scalar import Add
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.basic import MvNormalRV, NormalRV
from pytensor.tensor.random.op import RandomVariable

from bayes.arrays import Array, Named, Tensor
from bayes.twin import Target

_FLAGS = {
    "floatX": "float64",
    "cast_policy": "numpy+floatX",
    "warn_float64": "ignore",
    "numba__fastmath": True,
    "profile": False,
}
"""PyTensor's defaults for the flags that would alter or stop a graph."""
_BUILDING = threading.RLock()  # the flags are the whole process's
_GIL_WAS_HELD = 0  # PyGILState_LOCKED
_STATISTICS = {
    "diverging": "diverging",
    "lp": "logp",
    "n_steps": "n_steps",
    "energy": "energy",
    "step_size": "step_size",
}
"""ArviZ's name and nutpie's for each statistic that is kept."""


@contextmanager
def new_model(*, check_bounds: bool = True) -> Iterator[pm.Model]:
    """A model that is no part of one the caller has open, under flags that are put back afterwards."""
    with _BUILDING, pytensor.config.change_flags(**_FLAGS), pm.Model(model=None, check_bounds=check_bounds) as model:
        yield model


class Symbols(dict[str, Tensor]):
    """The inputs of a graph, in the order in which they were declared."""

    def __call__(self, name: str, ndim: int, dtype: str = "float64") -> Tensor:
        return self.setdefault(name, pt.tensor(name, shape=(None,) * ndim, dtype=dtype))


def support_axes(distribution: Any) -> int | None:
    """The number of axes of one draw; None if this is no PyMC distribution."""
    op = getattr(getattr(distribution, "owner", None), "op", None)
    return op.ndim_supp if isinstance(op, RandomVariable | SymbolicRandomVariable) else None


def mixture_parts(variable: Tensor) -> list[Tensor]:
    """The weights and components of a `pm.Mixture`, where a single component is a batch; none for anything else."""
    return variable.owner.inputs[1:] if isinstance(variable.owner.op, MixtureRV) else []


def normal_covariance(distribution: Tensor) -> Tensor | None:
    """(..., D, D) for a normal distribution in one column or in several; None for any other."""
    op = distribution.owner.op
    if not isinstance(op, NormalRV | MvNormalRV):
        return None
    spread: Tensor = op.dist_params(distribution.owner)[1]
    return spread if isinstance(op, MvNormalRV) else spread[..., None, None] ** 2


def summands(total: Tensor) -> list[Tensor]:
    """Arrays whose entries add up to those of an expression: what it sums over, where it ends in sums."""
    op = getattr(total.owner, "op", None)
    adds_totals = total.ndim == 0 and isinstance(getattr(op, "scalar_op", None), Add)
    if (isinstance(op, Sum) and total.ndim == 0) or adds_totals or isinstance(op, ViewOp):
        return [part for term in total.owner.inputs for part in summands(term)]
    return [total]


def distribution_name(rv: Tensor) -> str:
    name, *_ = getattr(rv.owner.op, "_print_name", None) or [type(rv.owner.op).__name__]
    return name.lstrip("_")


def is_circular(transform: Any) -> bool:
    return isinstance(transform, CircularTransform)


def is_simplex(transform: Any) -> bool:
    return isinstance(transform, SimplexTransform)


def without_order(rv: Tensor, transform: Any) -> Any:
    """The transform that gives a variable its range, without any order among its entries."""
    chain = transform.transform_list if isinstance(transform, ChainedTransform) else [transform]
    orders = [own for own in chain if isinstance(own, Ordered)]
    if not orders:
        return transform
    others = [own for own in chain if own not in orders]
    if len(others) > 1:
        return ChainedTransform(others)
    default = others[0] if others else _default_transform(rv.owner.op, rv)
    return default or (LogTransform() if orders[0].positive else None)


def support_points(model: pm.Model) -> list[Tensor]:
    """Each free variable's initial value if it was given as numbers, else a central value of its prior."""
    points = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={
            rv: own if isinstance(own, np.ndarray | list) else None for rv, own in model.rvs_to_initial_values.items()
        },
    )
    # Otherwise a variable would be drawn for the sake of its shape, and LKJ's draws take seconds to compile.
    rewritten: Any = rewrite_graph(points, include=("ShapeOpt", "canonicalize", "local_second_to_alloc"), clone=True)
    return list(rewritten)


def structure(inputs: Sequence[Tensor], output: Tensor) -> Hashable:
    """Equal for two graphs of the same operations and constants. One with further inputs raises MissingInputError."""
    return FrozenFunctionGraph.from_io(inputs, [output])


class _WithoutGil(NumbaLinker):
    """Lets chains run side by side in threads."""

    def jit_compile(self, fn_and_cache: Any) -> Any:
        function, key = fn_and_cache
        return numba_njit(function.py_func, final_function=True, cache=key is not None, nogil=True)


def machine_code(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[..., Any]:
    """numba's own function, without PyTensor's checks of the arguments, which cost more than a small gradient."""
    mode = Mode(linker=_WithoutGil(), optimizer=get_mode("NUMBA").provided_optimizer)
    return pm.compile(inputs, outputs, mode=mode).vm.jit_fn


def interpreted(
    inputs: Mapping[str, Tensor], outputs: Sequence[Tensor], *, check_bounds: bool = False
) -> Callable[[Named], list[Array]]:
    """The graph run by NumPy, an operation at a time: milliseconds to build, where compiling takes seconds.

    With `check_bounds`, a distribution with invalid parameters raises ParameterValueError.
    """
    rewrites = [in2out(_inlined), in2out(_batched)]
    if not check_bounds:
        rewrites.append(in2out(local_remove_check_parameter))
    mode = Mode(linker="py", optimizer=SequentialGraphRewriter(*rewrites, MergeOptimizer()))
    function = pytensor.function(list(inputs.values()), outputs, mode=mode, on_unused_input="ignore")
    names, running = list(inputs), threading.Lock()

    def call(values: Named) -> list[Array]:
        with running, np.errstate(all="ignore"):
            return function(*(values[name] for name in names))

    return call


@node_rewriter([OpFromGraph])
def _inlined(_: Any, node: Any) -> list[Tensor]:
    """An inner graph would be compiled on its own, in the default mode."""
    return inline_ofg_node(node)


@node_rewriter([Blockwise])
def _batched(_: Any, node: Any) -> list[Tensor] | None:
    """A multivariate normal's linear algebra for all rows at once. PyTensor would loop over them in Python."""
    core = node.op.core_op
    if node.op.gufunc_spec or not getattr(core, "lower", False):
        return None
    if isinstance(core, pt.linalg.Cholesky):
        return Blockwise(core, gufunc_spec=("numpy.linalg.cholesky", 1, 1)).make_node(*node.inputs).outputs
    if isinstance(core, pt.linalg.SolveTriangular) and core.b_ndim == 1 and not core.unit_diagonal:
        return Blockwise(core, gufunc_spec=(f"{__name__}.forward_substitution", 2, 1)).make_node(*node.inputs).outputs
    return None


def rows_solved_together(outputs: Sequence[Tensor]) -> list[Tensor]:
    """The graphs with one triangular solve for each multivariate normal component, in place of one for each row."""
    rewritten: Any = rewrite_graph(list(outputs), include=(), custom_rewrite=in2out(_rows_as_columns), clone=True)
    return list(rewritten)


@node_rewriter([Blockwise])
def _rows_as_columns(_: Any, node: Any) -> list[Tensor] | None:
    core = node.op.core_op
    if not (isinstance(core, pt.linalg.SolveTriangular) and core.b_ndim == 1):
        return None
    matrices, rows = node.inputs
    if rows.ndim < 3 or not matrices.type.broadcastable[0] or rows.type.broadcastable[0]:
        return None
    solved = pt.linalg.solve_triangular(
        matrices[0], pt.moveaxis(rows, 0, -1), lower=core.lower, unit_diagonal=core.unit_diagonal, b_ndim=2
    )
    return [pt.moveaxis(solved, -1, 0)]


def forward_substitution(lower: Array, right: Array) -> Array:
    """z with `lower` z = `right`, for (..., D, D) and (..., D)."""
    batch = np.broadcast_shapes(lower.shape[:-2], right.shape[:-1])
    z = np.empty((right.shape[-1], *batch))
    for i in range(len(z)):
        z[i] = (right[..., i] - np.einsum("...j,j...->...", lower[..., i, :i], z[:i])) / lower[..., i, i]
    return np.moveaxis(z, 0, -1)


class Chain:
    """One chain of nutpie's NUTS, running in its own thread from a standard normal start."""

    def __init__(
        self, make_target: Callable[[], Target], size: int, *, draws: int, tune: int, target_accept: float, seed: int
    ) -> None:
        import nutpie  # takes seconds, which a check without the posterior need not wait for
        from nutpie.compiled_pyfunc import from_pyfunc

        self._tune, self._length = tune, tune + draws
        self._record = record = _Recorder(tune + draws)
        model = from_pyfunc(
            ndim=size,
            make_logp_fn=make_target,
            make_expand_fn=lambda *_: record,
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[(size,)],
            expanded_names=["vector"],
            make_initial_point_fn=lambda own_seed: np.random.default_rng(own_seed).standard_normal(size),
        )
        self._sampler = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            target_accept=target_accept,
            chains=1,
            cores=1,
            seed=seed,
            progress_bar=False,
            blocking=False,
            return_raw_trace=True,
        )

    @property
    def progress(self) -> float:
        return self._record.done / self._length

    def cancel(self) -> None:
        self._sampler.cancel()

    def result(self, timeout: float) -> tuple[Array, Named]:
        """The draws after warm-up, (draws, size), and their statistics. Raises TimeoutError until they are ready."""
        import pyarrow

        (draws,), (statistics,) = self._sampler.wait(timeout=timeout).get_arrow_trace()
        vectors = pyarrow.record_batch(draws).slice(self._tune)["vector"]
        kept = pyarrow.record_batch(statistics).slice(self._tune)
        named = {name: kept[own].to_numpy(zero_copy_only=False) for name, own in _STATISTICS.items()}
        return vectors.flatten().to_numpy().reshape(len(vectors), -1), named


class _Recorder:
    """Hands each draw back to nutpie, and counts them.

    Python builds and drops a thread state for every call from nutpie's thread, which costs more than a small gradient.
    One more reference, held from the first draw to the last, keeps that state alive.
    """

    def __init__(self, length: int) -> None:
        self.done, self._length = 0, length

    def __call__(self, vector: Array) -> Named:
        self.done += 1
        if self.done == 1:
            ctypes.pythonapi.PyGILState_Ensure()
        elif self.done == self._length:
            ctypes.pythonapi.PyGILState_Release(_GIL_WAS_HELD)
        return {"vector": vector}
