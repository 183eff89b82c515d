"""A mixture of Student t's that resembles the posterior in one labelling, with a t for each mode and one for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from bayes.arrays import Array
from bayes.ascent import Quadratic
from bayes.modes import Mode
from bayes.sampling.cells import Cells, Rows
from bayes.sampling.swaps import Swaps

_FEWEST_DF = 5  # a t with fewer has no kurtosis to match
_MOST_DF = 20, 10  # so many, and so many more for each dimension: nearly a normal, but with heavier tails
_INERTIA = 5  # draws a dimension, which a t counts for against new ones
_WIDE_SHARE = 0.1  # of the proposals, where there are several modes
_DIFFERENCE = 1e-4  # standard errors
_LEAST_SHARE = 1e-3  # a mode that no draw has reached is still proposed now and then


@dataclass(frozen=True)
class StudentT:
    centre: Array
    scale: Array
    """A square root of the scale matrix."""
    df: float

    @classmethod
    def at(cls, laplace: Quadratic) -> Self:
        return cls(laplace.vector, laplace.scale, _most_df(len(laplace.vector)))

    def refitted(self, vectors: Array) -> "StudentT":
        """Moved towards the mean, the covariance and the multivariate kurtosis of some draws."""
        n, d = vectors.shape
        if not n:
            return self
        white, trust = np.linalg.solve(self.scale, (vectors - self.centre).T).T, n / (n + _INERTIA * d)
        shift = trust * white.mean(0)
        own = np.eye(d) * self.df / (self.df - 2)
        variances, axes = np.linalg.eigh(trust * white.T @ white / n + (1 - trust) * own - np.outer(shift, shift))
        root = axes * np.sqrt(np.maximum(variances, 1 - trust))
        squares = (np.linalg.solve(root, (white - shift).T) ** 2).sum(0)
        excess = (squares**2).mean() / squares.mean() ** 2 * d / (d + 2) - 1  # 2 / (df - 4) for a t
        excess = trust * excess + (1 - trust) * 2 / (self.df - 4)
        df = max(4 + 2 / max(excess, 2 / _most_df(d)), _FEWEST_DF)
        return StudentT(self.centre + self.scale @ shift, self.scale @ root * np.sqrt((df - 2) / df), df)


def _around_all(parts: Sequence[StudentT], weights: Array) -> StudentT:
    """One with heavy tails that spans the others, and so the modes between them that the search has missed."""
    centres = np.array([part.centre for part in parts])
    centre = weights @ centres
    spread = [
        np.sqrt(own) * np.vstack([part.scale.T, part.centre - centre]) for own, part in zip(weights, parts, strict=True)
    ]
    return StudentT(centre, np.linalg.qr(np.vstack(spread), mode="r").T, _FEWEST_DF)


def _beside(reference: Quadratic, peak: Quadratic, order: Array, swaps: Swaps) -> Quadratic:
    """A peak in the labelling and the copy of another that is near it, so that local moves can pass between them."""
    if (swaps.groups[order] != swaps.groups).any():
        return peak
    vector, scale = swaps.reordered(peak.vector, order), swaps.turned(peak.scale, order)
    if copies := swaps.twin.copies:
        moved = copies.nearest(vector, reference.vector)
        ends = np.array([copies.nearest(vector + _DIFFERENCE * axis, moved) for axis in scale.T])
        vector, scale = moved, (ends - moved).T / _DIFFERENCE
    return replace(peak, vector=vector, scale=scale)


def _most_df(d: int) -> float:
    base, each = _MOST_DF
    return base + each * d


@dataclass(frozen=True)
class Standardised:
    """A vector in the proposal's labelling."""

    vector: Array
    order: Array
    """What `Swaps.reordered` takes to bring it there."""
    is_other_copy: bool
    """Whether that was not enough, and another of its copies had to be taken."""
    cell: int
    log_terms: Array
    """log(weight × density) for each mode's t."""
    log_density: float
    """The whole proposal's."""

    def log_responsibility(self, part: int) -> float:
        return float(self.log_terms[part] - np.logaddexp.reduce(self.log_terms))


class Proposal:
    """Its labelling is that of the nearest mode.

    A move within it treats all labellings alike. One that knew only some copies of each mode would favour the modes
    between whose copies the local moves pass.
    """

    def __init__(self, swaps: Swaps, cells: Cells, parts: Sequence[StudentT], masses: Array) -> None:
        self.swaps, self.cells, self.parts, self.masses = swaps, cells, parts, masses
        weights = np.sqrt(np.maximum(masses, _LEAST_SHARE))  # a light mode is then easy to leave
        weights /= weights.sum()
        if len(parts) > 1:
            parts = [*parts, _around_all(parts, weights)]
            weights = np.append((1 - _WIDE_SHARE) * weights, _WIDE_SHARE)
        self._all_parts, self._ends = parts, np.cumsum(weights)
        self._centres = np.array([part.centre for part in parts])
        self._whiteners = np.linalg.inv([part.scale for part in parts])
        self._df, d = np.array([part.df for part in parts]), self._centres.shape[1]
        self._powers = (self._df + d) / 2
        of_df = gammaln(self._powers) - gammaln(self._df / 2) - d / 2 * np.log(np.pi * self._df)
        self._log_peaks = np.log(weights) + np.linalg.slogdet(self._whiteners).logabsdet + of_df

    @classmethod
    def of(cls, modes: Sequence[Mode], swaps: Swaps, rows: Rows) -> Self:
        """On the Laplace approximations. A mode that is much like a heavier one in another labelling is left out."""
        kept = [modes[0].laplace]
        shares = [modes[0].mass]
        for mode in modes[1:]:
            place = Cells(rows, kept, swaps.classes).place(rows, mode.laplace.vector)
            if (swaps.groups[place.order] != swaps.groups).any() and 4 * place.squared_distance < rows.twin.size:
                shares[place.mode] += mode.mass
            else:
                is_near = place.squared_distance < rows.twin.size
                kept.append(_beside(kept[place.mode], mode.laplace, place.order, swaps) if is_near else mode.laplace)
                shares.append(mode.mass)
        cells = Cells(rows, kept, swaps.classes)
        return cls(swaps, cells, list(map(StudentT.at, kept)), np.array(shares))

    def refitted(self, draws: Sequence[Standardised]) -> "Proposal":
        vectors, cells = np.array([draw.vector for draw in draws]), np.array([draw.cell for draw in draws])
        parts = [part.refitted(vectors[cells == cell]) for cell, part in enumerate(self.parts)]
        shares = np.bincount(cells, minlength=len(parts)) / len(cells)
        return Proposal(self.swaps, self.cells, parts, (self.masses + shares) / 2)

    def standardised(self, rows: Rows, vector: Array) -> Standardised:
        place = self.cells.place(rows, vector)
        relabelled = self.swaps.reordered(vector, place.order)
        own = self.cells.nearest_copy(relabelled, place.mode)
        log_terms = self.log_terms(own)
        return Standardised(
            vector=own,
            order=place.order,
            is_other_copy=own is not relabelled,
            cell=place.mode,
            log_terms=log_terms[: len(self.parts)],
            log_density=np.logaddexp.reduce(log_terms),
        )

    def log_terms(self, vector: Array) -> Array:
        """log(weight × density) for every t, at a vector in the proposal's labelling."""
        white = np.matvec(self._whiteners, vector - self._centres)
        return self._log_peaks - self._powers * np.log1p(np.vecdot(white, white) / self._df)

    def axes(self, part: int, order: Array) -> Array:
        """The scale of one t, in the labelling of a vector that has this order."""
        return self.swaps.turned(self.parts[part].scale, order.argsort())

    def draw(self, rng: np.random.Generator) -> Array:
        part = self._all_parts[int(self._ends[:-1].searchsorted(rng.random()))]
        white = rng.standard_normal(len(part.centre)) / np.sqrt(rng.chisquare(part.df) / part.df)
        return part.centre + part.scale.dot(white)
