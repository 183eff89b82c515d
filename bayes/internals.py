"""All that reaches into the internals of PyTensor and PyMC. Their versions are bounded for this file's sake."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import RaveledVars
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.distribution import support_point as support_point
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.transforms import Ordered, _default_transform
from pymc.exceptions import SamplingError
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import conditional_logp as conditional_logp
from pymc.logprob.transforms import ChainedTransform, CircularTransform, LogTransform, SimplexTransform
from pymc.logprob.utils import ParameterValueError as ParameterValueError
from pymc.logprob.utils import local_remove_check_parameter
from pymc.logprob.utils import replace_rvs_by_values as replace_rvs_by_values
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiag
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


@dataclass(frozen=True)
class Trajectory:
    end: Array
    value: float
    n_steps: int
    diverged: bool


class Nuts:
    """PyMC's NUTS, one transition at a time, on any target that is about a standard normal.

    nutpie's would be quicker, but it runs whole chains, and no other move can come between its transitions.
    """

    def __init__(self, size: int, target_accept: float, rng: np.random.Generator) -> None:
        self.target_accept, self._origin = target_accept, RaveledVars(np.zeros(size), ())
        self._target: Target
        self._shortening = 1.0
        function = SimpleNamespace(
            _pytensor_function=lambda white: self._target(white),
            _raveled_inputs=True,
            _extra_vars_shared={},
            dtype="float64",
        )
        of_momenta, of_trees = rng.spawn(2)
        with new_model() as model:
            pm.Flat("white", shape=size)
            self._step = pm.NUTS(
                model=model,
                initial_point={"white": self._origin.data},
                logp_dlogp_func=function,
                potential=QuadPotentialDiag(np.ones(size), dtype="float64", rng=of_momenta),
                step_scale=1.0,
                early_max_treedepth=6,
                step_rand=lambda step_size, rng: step_size * self._shortening,
                target_accept=target_accept,
                rng=of_trees,
            )

    def from_origin(self, target: Target, *, tunes: bool, shortening: float = 1.0) -> Trajectory:
        """`shortening` multiplies the step size."""
        self._target, self._step.tune, self._shortening = target, tunes, shortening
        try:
            end, (statistics,) = self._step.astep(self._origin)
        except SamplingError:  # the target is not finite at the origin
            return Trajectory(self._origin.data, np.nan, 0, diverged=True)
        return Trajectory(end.data, statistics["model_logp"], int(statistics["tree_size"]), statistics["diverging"])
