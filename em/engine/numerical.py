"""The M-step and the score of a family that gives only its log-density.

With the responsibilities held, each component has a function of its own to maximise: Q = Σ responsibility × count ×
log-density. Newton's method climbs it in the parameters' coordinates, with derivatives by central differences, and
takes no step that lowers it. By Fisher's identity, Q's gradient where the E-step stood is the log-likelihood's.

Arrays lead with (S, K), and P is the number of a component's coordinates.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from em.arrays import Array, Parameters
from em.data.rows import Block, Source
from em.engine.differences import along
from em.engine.passes import counted_e_step, over_rows
from em.errors import InputError
from em.model.mixture import Model
from em.model.parameters import Shape

SCORE_PRECISION = 1e-10
"""Of a gradient by differences, for each row and in units of the scale below."""
MOST_ITERATIONS = 30
"""Newton's method needs a handful, and about ten from afar. Only a collapsing component goes on for longer."""

# A coordinate's *scale* is the move that costs an average row half a unit of log-density.
_DIFFERENCE = 1e-3  # in scales; rounding and truncation both stay under 1e-8 while the scale is known to _SCALE_KNOWN
_SCALE_KNOWN = 20.0
_FASTEST_RESCALING = 1e4  # a difference that is far too short or too long shows only which of the two it is
_MOST_RESCALINGS = 25  # which spans the magnitudes that data may have
_RIDGE = 5.0  # times longer than the differences so far allow for
_MOST_STRETCHINGS = 3  # each sees some 30 times further along a ridge
_WIDEST_SCALE = 1e4  # of a logarithm or log-odds
_LONGEST_DIFFERENCE = 0.3  # of the same, which then spans a factor of two
_LONGEST_MOVE = 1.5  # of the same in one iteration, which then cannot leap far past its limit
_FAR = 5.0  # beyond this, such a coordinate may be running off to a limit, as a t's degrees of freedom do
_CANCELLATION = 3e-15  # of v log v: what a formula such as a ratio of gamma functions loses at a large value v
_STEEPEST_AT_LIMIT = 1e-4  # a row's slope; more is no rounding, but a parameter that is large only in these units
_WIDE_SCALE = 100.0  # differences within a narrower one change little wherever the slope is 0
_UNDETERMINED = 10.0  # the sd of a logarithm, were every row's component known
_FLATTEST = 1e-9  # in scales, the curvature that differences can still tell from none
_SETTLED = 1e-4  # in scales; Newton's method leaves about the square of its last move
_BACKTRACK, _MOST_BACKTRACKS = 0.25, 12  # down to the length of a difference, from a move of hundreds of scales
_ROUNDING = 1e-15  # of Q
_CELLS_AT_ONCE = 2**15  # with fewer, calling the density costs more than its arithmetic
_IMPOSSIBLE = -1e300  # stands for log 0, which a responsibility of 0 would turn into NaN


@dataclass(frozen=True)
class Expectation:
    """Q after the E-step at `points`, or under given responsibilities × counts, (S, K, rows)."""

    model: Model
    data: Source
    points: Array
    counted: Array | None = None

    def of(self, members: Array) -> "Expectation":
        """For some of the points, in their order."""
        if len(members) == len(self.points):
            return self
        counted = None if self.counted is None else self.counted[members]
        return replace(self, points=self.points[members], counted=counted)

    def at(self, trials: Parameters) -> Array:
        """Q, (S, K, T), at T trials, (T, S, K, ...), of some of the family's parameters, with their log prior."""
        model, n_trials = self.model, len(next(iter(trials.values())))

        def of_block(some: slice, block: Block) -> Parameters:
            counted, others, totals = self.counted_in(some, block), model.unpack(self.points[some]), []
            at_once = max(_CELLS_AT_ONCE // counted.size, 1)
            for first in range(0, n_trials, at_once):
                parameters = {name: values[first : first + at_once, some] for name, values in trials.items()}
                log_density = model.family.block_log_density(others | parameters, block)
                totals.append(np.vecdot(counted, np.maximum(log_density, _IMPOSSIBLE, out=log_density)))
            return {"totals": np.concatenate(totals).transpose(1, 2, 0)}

        totals = over_rows(model, self.data, len(self.points), of_block)["totals"]
        if model.prior:
            totals += model.log_priors(trials, (n_trials, *totals.shape[:2])).transpose(1, 2, 0)
        return totals

    def statistics(self, parameters: Parameters) -> Parameters:
        """The family's, at other parameters than the E-step's."""

        def of_block(some: slice, block: Block) -> Parameters:
            own = {name: values[some] for name, values in parameters.items()}
            return self.model.family.statistics(own, block, np.ascontiguousarray(self.counted_in(some, block)))

        return over_rows(self.model, self.data, len(self.points), of_block)

    def counted_in(self, some: slice, block: Block) -> Array:
        if self.counted is None:
            return counted_e_step(self.model, self.model.unpack(self.points[some]), block)[0]
        return self.counted[some, :, block.rows]


@dataclass(frozen=True)
class Derivatives:
    """Of Q. A coordinate that cannot move, or along which Q is not finite, has none."""

    level: Array
    gradient: Array
    curvature: Array
    """The negative Hessian, (S, K, P, P)."""
    scale: Array
    kinked: Array


class Ascent:
    """`sizes` are the components' sums of responsibilities."""

    def __init__(self, expectation: Expectation, sizes: Array) -> None:
        model = expectation.model
        self._expectation, self._sizes, self._parameters = expectation, sizes, model.numerical
        if shared := [parameter.name for parameter in self._parameters if parameter.shared]:
            raise InputError(f"the components share {shared[0]!r}, so {model.family.name} needs an M-step of its own")
        widths = [parameter.n_free for parameter in self._parameters]
        self._places = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self._has_units = np.repeat([parameter.has_units for parameter in self._parameters], widths)
        self._is_shape = np.repeat([isinstance(parameter, Shape) for parameter in self._parameters], widths)
        self._values = model.unpack(expectation.points)
        start = np.concatenate([p.to_coordinates(self._values[p.name]) for p in self._parameters], axis=-1)
        free = np.repeat([model.is_free(parameter.name) for parameter in self._parameters], widths, axis=0).T
        self._movable = free & np.isfinite(start) & (sizes > 0)[..., None]
        self._start = start
        self._everyone = np.arange(len(start))

    @classmethod
    def at(cls, model: Model, data: Source, point: Array) -> "Ascent":
        """For one point, whose weights stand for the sizes."""
        return cls(Expectation(model, data, point[None]), model.unpack(point[None])["weights"] * data.n_observations)

    def score(self) -> Parameters:
        slopes = self._by_parameter(self._at_start.gradient)
        return {p.name: p.gradient_from(self._values[p.name], slopes[p.name]) for p in self._parameters}

    def scales(self) -> Parameters:
        """How far each entry of the parameters moves in one unit of its coordinates."""
        moves = self._by_parameter(self._unit(self._at_start))
        found = {}
        for parameter in self._parameters:
            values = self._values[parameter.name]
            entries = np.vecmat(moves[parameter.name], np.abs(parameter.tangents(values)))
            found[parameter.name] = entries.reshape(values.shape)
        return found

    @property
    def has_kink(self) -> bool:
        """As a Laplace's Q has at each row. Differences smooth it over, and would report their own length."""
        return bool(self._differences(self._everyone, self._start, self._at_start.scale).kinked.any())

    def run_off(self) -> Parameters:
        """Which entries of the parameters are so far out that the rows cannot tell them from infinity, or from 0."""
        sds = self._at_start.scale / np.sqrt(self._sizes[..., None])
        flags = self._by_parameter(self._movable & self._is_far(self._start) & (sds > _UNDETERMINED))
        return {
            p.name: np.vecmat(flags[p.name], p.tangents(self._values[p.name]) != 0).reshape(self._values[p.name].shape)
            for p in self._parameters
        }

    def maximum(self, most_iterations: int) -> Parameters:
        """The family's parameters that maximise Q."""
        coordinates, derivatives = self._start.copy(), self._at_start
        members, climbing = self._everyone, self._movable.any(-1)
        for iteration in range(1, most_iterations + 1):
            move = self._newton_move(derivatives, self._sizes[members]) * climbing[..., None]
            move = self._guarded(members, coordinates[members], move, derivatives.level)
            coordinates[members] += move
            climbing = (np.abs(move) > _SETTLED * self._unit(derivatives)).any(-1)
            going_on = climbing.any(-1)
            if not going_on.any() or iteration == most_iterations:
                break
            members, climbing = members[going_on], climbing[going_on]
            derivatives = self._derivatives(members, coordinates[members], derivatives.scale[going_on])
        return self._as_values(self._everyone, coordinates)

    # Coordinates

    def _by_parameter(self, coordinates: Array) -> Parameters:
        return {p.name: coordinates[..., place] for p, place in zip(self._parameters, self._places, strict=True)}

    def _as_values(self, members: Array, coordinates: Array) -> Parameters:
        """A value whose coordinates have not moved keeps every digit, and may lie on a boundary."""
        moved = self._by_parameter(self._movable[members] & (coordinates != self._start[members]))
        found = {}
        for parameter, own in zip(self._parameters, self._by_parameter(coordinates).values(), strict=True):
            changed = moved[parameter.name].any(-1).reshape(own.shape[:-1] + (1,) * len(parameter.shape))
            before = self._values[parameter.name][members]
            found[parameter.name] = np.where(changed, parameter.from_coordinates(own), before)
        return found

    def _levels(self, members: Array, trials: list[Array]) -> Array:
        return self._expectation.of(members).at(self._as_values(members, np.array(trials)))

    # Derivatives

    @cached_property
    def _at_start(self) -> Derivatives:
        """Where Q may be flat the first differences are long, since short ones would take rounding for curvature."""
        size = np.where(self._movable, np.abs(self._start), 0)
        guess = np.where(self._has_units, np.where(size > 0, size, 1), np.where(self._is_far(size), _WIDEST_SCALE, 1))
        return self._derivatives(self._everyone, self._start, guess)

    def _derivatives(self, members: Array, coordinates: Array, scale: Array) -> Derivatives:
        """The differences are taken again wherever they show that the guess at the scale was far off."""
        found = self._differences(members, coordinates, scale)
        guess, doubtful = scale.copy(), np.arange(len(members))
        for _ in range(_MOST_RESCALINGS):
            far_off = np.abs(np.log(found.scale[doubtful] / guess[doubtful])) > np.log(_SCALE_KNOWN)
            if not len(doubtful := doubtful[far_off.any((-2, -1))]):
                break
            guess[doubtful] = found.scale[doubtful]
            again = self._differences(members[doubtful], coordinates[doubtful], guess[doubtful])
            for name, values in vars(again).items():
                getattr(found, name)[doubtful] = values
        return self._along_ridges(members, coordinates, found)

    def _differences(self, members: Array, centre: Array, guess: Array) -> Derivatives:
        """Along each coordinate by itself."""
        lengths = (centre + self._lengths(guess)) - centre  # exactly what float64 can add there
        usable = self._movable[members] & (lengths > 0)
        lengths = np.where(usable, lengths, 0)
        found = along(lengths[..., None] * np.eye(centre.shape[-1]), centre, partial(self._levels, members))
        gradient = found.slopes / lengths
        curvature = found.falls / (lengths[..., :, None] * lengths[..., None, :])
        sizes = self._sizes[members, :, None]
        scale = self._scale(np.diagonal(curvature, axis1=-2, axis2=-1) / sizes, guess)
        usable &= ~self._at_limit(centre, guess, found.changes / (lengths * sizes))
        scale = np.where(usable & np.isfinite(found.level)[..., None], scale, guess)
        usable &= np.isfinite(gradient)
        known = usable[..., :, None] & usable[..., None, :] & np.isfinite(curvature)
        kinked = found.kinked & usable & ~self._is_far(centre)
        return Derivatives(found.level, np.where(usable, gradient, 0), np.where(known, curvature, 0), scale, kinked)

    def _along_ridges(self, members: Array, centre: Array, found: Derivatives) -> Derivatives:
        """Where parameters trade off, as a gamma's shape and scale do, the differences are taken again, longer.

        Along such a ridge, Q's slope and curvature are what is left when much larger terms cancel.
        """
        identity = np.eye(centre.shape[-1])
        usable = np.diagonal(found.curvature, axis1=-2, axis2=-1) != 0
        both = usable[..., :, None] & usable[..., None, :]
        stretched = np.ones(centre.shape[:-1])
        for _ in range(_MOST_STRETCHINGS):
            curvatures, turn = self._principal(found, self._sizes[members], both)
            reach = self._reach(turn * found.scale[..., :, None])
            stretches = np.maximum(np.maximum(np.abs(curvatures), np.maximum(reach**2, _FLATTEST)) ** -0.5, 1)
            on_ridge = stretches.max(-1) > _RIDGE * stretched
            if not len(some := np.flatnonzero(on_ridge.any(-1))):
                break
            stretched = np.where(on_ridge, stretches.max(-1), stretched)
            moves = (turn * stretches[..., None, :]) @ turn.mT * self._lengths(found.scale)[..., None, :]
            moves = np.where(both, (centre[..., None, :] + moves) - centre[..., None, :], 0)[some]
            again = along(moves, centre[some], partial(self._levels, members[some]))
            inverse = np.linalg.pinv(np.where(both[some], np.nan_to_num(moves / found.scale[some, :, None]), identity))
            inverse /= found.scale[some, :, :, None]
            gradient, curvature = np.matvec(inverse, again.slopes), inverse @ again.falls @ inverse.mT
            better = on_ridge[some] & np.isfinite(gradient).all(-1) & np.isfinite(curvature).all((-2, -1))
            found.gradient[some] = np.where(better[..., None] & usable[some], gradient, found.gradient[some])
            found.curvature[some] = np.where(better[..., None, None] & both[some], curvature, found.curvature[some])
        return found

    def _lengths(self, scale: Array) -> Array:
        return np.where(self._has_units, _DIFFERENCE * scale, np.minimum(_DIFFERENCE * scale, _LONGEST_DIFFERENCE))

    def _principal(self, derivatives: Derivatives, sizes: Array, both: Array | bool = True) -> tuple[Array, Array]:
        """The eigenvalues and vectors of an average row's curvature, in scales. Outside `both` it is taken as plain."""
        scale, rows = derivatives.scale, np.where(sizes > 0, sizes, 1)[..., None, None]
        scaled = derivatives.curvature * scale[..., :, None] * scale[..., None, :] / rows
        scaled = np.where(both, np.clip(np.nan_to_num(scaled), -1e100, 1e100), np.eye(scale.shape[-1]))
        return np.linalg.eigh(scaled)

    def _reach(self, axes: Array) -> Array:
        """How far each of the axes, which are columns, moves a logarithm or log-odds at most."""
        return (np.abs(axes) * ~self._has_units[:, None]).max(-2)

    def _unit(self, derivatives: Derivatives) -> Array:
        """The scale, but at most 1 for a logarithm or log-odds, which a flat Q does not make linear."""
        return np.where(self._has_units, derivatives.scale, np.minimum(derivatives.scale, 1))

    def _scale(self, curvature_a_row: Array, guess: Array) -> Array:
        measured = np.nan_to_num(np.abs(curvature_a_row) ** -0.5, nan=0)
        scale = np.clip(measured, guess / _FASTEST_RESCALING, guess * _FASTEST_RESCALING)
        return np.where(self._has_units, scale, np.minimum(scale, _WIDEST_SCALE))

    def _at_limit(self, coordinates: Array, scale: Array, steepness: Array) -> Array:
        """Where Q changes no more than the formula's own rounding does, which would then lead the way.

        The formula of a declared `Shape` keeps its digits all the way.
        """
        distance = np.abs(coordinates)
        rounding = np.minimum(_CANCELLATION * distance * np.exp(distance), _STEEPEST_AT_LIMIT)
        lost = self._is_far(coordinates) & (scale > _WIDE_SCALE) & (steepness < rounding)
        return np.where(self._is_shape, Shape.is_infinite(np.exp(coordinates)), lost)

    def _is_far(self, coordinates: Array) -> Array:
        return ~self._has_units & (np.abs(coordinates) > _FAR)

    # Moves

    def _newton_move(self, derivatives: Derivatives, sizes: Array) -> Array:
        """Where Q curves upward, or hardly at all, the move still goes uphill, and only so far."""
        curvatures, turn = self._principal(derivatives, sizes)
        axes = turn * derivatives.scale[..., :, None]
        slopes = np.vecmat(derivatives.gradient / np.where(sizes > 0, sizes, 1)[..., None], axes)
        least = np.maximum(np.abs(slopes) * self._reach(axes) / _LONGEST_MOVE, _FLATTEST)
        return np.nan_to_num(np.matvec(axes, slopes / np.maximum(np.abs(curvatures), least)))

    def _guarded(self, members: Array, coordinates: Array, move: Array, level: Array) -> Array:
        """The move, shortened until Q does not fall; 0 if that never happens."""
        move, floor = move * self._movable[members], level - _ROUNDING * np.abs(level)
        untested = move.any(-1)
        for _ in range(_MOST_BACKTRACKS):
            if not len(some := np.flatnonzero(untested.any(-1))):
                break
            reached = self._levels(members[some], [coordinates[some] + move[some]])[..., 0]
            untested[some] &= ~(np.isfinite(reached) & (reached >= floor[some]))
            move[untested] *= _BACKTRACK
        move[untested] = 0
        return move
