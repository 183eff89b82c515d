"""Means and covariances of some structure: their parameters, and the forms in which users write them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from em.arrays import Array, Parameters
from em.errors import InputError, unknown
from em.families.gaussian import forms
from em.model.covariance import Covariance, Location
from em.model.curved import CurvedCovariance
from em.model.family import Family
from em.model.parameters import Parameter
from em.phrases import option
from em.structures import Part, Parts, Structure

_OFF_STRUCTURE = 1e-5  # as a correlation: what printing six digits can leave
_OFF_CURVED_STRUCTURE = 0.05  # the same for three digits: rounding keeps equal entries equal, but not equal volumes


@dataclass(frozen=True)
class Structured(Family):
    covariance: str = "full"
    units: tuple[float, ...] = field(default=(), kw_only=True)
    """For a spherical structure: the components are spheres once each column is divided by its unit."""
    one_column = False
    discrete = False
    spread_words: ClassVar = "variance", "covariance"
    """For an entry on the matrix's diagonal, and off it."""

    def __post_init__(self) -> None:
        if self.covariance not in list(Structure):
            raise unknown("covariance structure", self.covariance, Structure)

    @property
    def title(self) -> str:
        title = f"{self.name}, {self.covariance} covariance"
        return f"{title} in scaled units" if self.units else title

    @cached_property
    def parts(self) -> Parts:
        """Of its structure. On one column only the volume is left."""
        return Structure(self.covariance).parts.reduced(len(self.columns))

    @cached_property
    def _diagonal(self) -> bool:
        return self.parts.orientation == Part.IDENTITY or len(self.columns) == 1

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._location_and_covariance

    @cached_property
    def _location_and_covariance(self) -> tuple[Location, Covariance]:
        names, parts = self.columns, self.parts
        kind = partial(CurvedCovariance, parts=parts) if parts.curved else Covariance
        sphere = tuple(np.square(self.units or np.ones(len(names))).tolist())
        covariances = kind(
            "covariances",
            {"column": names, "column_2": names},
            shared=parts.shared,
            correlated=not self._diagonal,
            sphere=sphere if parts.shape == Part.IDENTITY else None,
        )
        means = Location("means", {"column": names}, _mean_labels(names))
        return means, replace(covariances, labels=_covariance_labels(names, covariances, *self.spread_words))

    @property
    def _covariance(self) -> Covariance:
        _, covariance = self._location_and_covariance
        return covariance

    @property
    def tighter(self) -> tuple[Self, ...]:
        structures = Structure(self.covariance).tighter(len(self.columns))
        return tuple(replace(self, covariance=structure) for structure in structures)

    def is_special_case_of(self, other: Family) -> bool:
        return isinstance(other, Structured) and type(self) is type(other) and self.parts.is_tighter_than(other.parts)

    # Parameters as users write them

    @property
    def other_names(self) -> Mapping[str, tuple[str, ...]]:
        return {"covariances": forms.SPREADS[1:]}

    @np.errstate(all="ignore")
    def translate(self, given: dict[str, Any], lead: tuple[int, ...]) -> dict[str, Any]:
        out = forms.translate(given, lead, len(self.columns), self.covariance)
        if "covariances" in out and out["covariances"].shape[:-2] == lead:
            given_form = out["covariances"]
            if Part.EQUAL in self.parts and np.isnan(given_form).any() and not np.isnan(given_form).all():
                raise InputError(f"a {self.covariance} covariance is given for all components or for none")
            if self.departure(given_form) > (_OFF_CURVED_STRUCTURE if self.parts.curved else _OFF_STRUCTURE):
                raise InputError(f"the covariances are not symmetric and {self.covariance}; see {option('covariance')}")
            nearest = self._covariance.nearest(given_form, np.ones(lead))
            out["covariances"] = np.where(np.isnan(given_form), np.nan, nearest)
        return out

    @np.errstate(all="ignore")
    def departure(self, covariances: Array) -> float:
        """How far covariances, (..., K, D, D), are from this structure at most, as a correlation."""
        nearest = self._covariance.nearest(covariances, np.ones(covariances.shape[:-2]))
        gaps = np.abs(covariances - nearest) / self._covariance.scales({"covariances": nearest})
        return float(np.fmax.reduce(gaps, axis=None, initial=0))

    def unchecked(self, name: str, given: Any, lead: tuple[int, ...]) -> tuple[str, Array]:
        _, values = super().unchecked(name, given, lead)
        if name == "means":
            return name, forms.as_means(values, lead, len(self.columns))
        if name in forms.SPREADS:
            return "covariances", forms.as_covariances(name, self._as_matrices(name, values, lead))
        return name, values

    def carried_errors(self, name: str, given: Array, errors: Array, lead: tuple[int, ...]) -> tuple[str, Array]:
        if name not in forms.SPREADS:
            return super().carried_errors(name, given, errors, lead)
        matrices, errors = self._as_matrices(name, given, lead), self._as_matrices(name, errors, lead)
        return "covariances", forms.covariance_errors(name, matrices, errors)

    def _as_matrices(self, name: str, values: Array, lead: tuple[int, ...]) -> Array:
        return forms.as_matrices(name, values, lead, len(self.columns), self.covariance)

    def held(self, fixed: Parameters, given: Mapping[str, Any]) -> Parameters:
        """A start may be moved onto a curved structure, but a fixed value must stay as it is."""
        for name in given.keys() & forms.SPREADS:
            _, covariances = self.unchecked(name, given[name], fixed["covariances"].shape[:1])
            if self.parts.curved and self.departure(covariances) > _OFF_STRUCTURE:
                raise InputError(f"the fixed covariances are not exactly {self.covariance}; give them with more digits")
        return fixed


def _mean_labels(names: tuple[str, ...]) -> dict[tuple[int, ...], str]:
    return {(i,): f"mean[{{k}}] {name}" if len(names) > 1 else "mean[{k}]" for i, name in enumerate(names)}


def _covariance_labels(
    names: tuple[str, ...], covariances: Covariance, on: str, off: str
) -> dict[tuple[int, ...], str]:
    component = "" if covariances.shared else "[{k}]"
    if covariances.n_free == 1:
        return {(0, 0): f"{on}{component}"}
    return {
        (i, j): f"{on}{component} {names[i]}" if i == j else f"{off}{component} {names[i]}, {names[j]}"
        for i, j in covariances.free_entries
    }
