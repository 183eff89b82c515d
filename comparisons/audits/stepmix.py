"""A fitted StepMix estimator as a family and a mapping of parameters. StepMix itself is never imported.

Its likelihood is that of blocks of columns which are independent within a class: those of the measurement model, and
then those of the structural model. A `covariate` block takes the place of the class weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from comparisons.audits.families.gaussian.scikit_learn import as_matrices, is_a
from em import (
    CLASS_COEFFICIENTS,
    Array,
    Categorical,
    Columns,
    Family,
    Gaussian,
    InputError,
    Parameters,
    Problem,
    Product,
    Structure,
    find,
    numbers,
    spelled,
)
from em.phrases import option, some_of

_STRUCTURES = {
    "gaussian_unit": Structure.DIAG,
    "gaussian_spherical": Structure.SPHERICAL,
    "gaussian_diag": Structure.DIAG,
    "gaussian_tied": Structure.TIED,
    "gaussian_full": Structure.FULL,
}
_OF_LEVELS = ("binary", "categorical")
_COVARIATE = "covariate"
_SAME_MEAN = 1e-6  # of a row's log-likelihood, which StepMix may have computed in float32
_NEVER_SEEN = 1e-9  # StepMix keeps a probability of 1e-15 for a code that no row has


def is_estimator(fitted: Any) -> bool:
    return is_a(fitted, "StepMix")


@dataclass(frozen=True)
class _Block:
    """One of StepMix's emission models, and the columns that it was fitted to."""

    emission: Any
    columns: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.emission.model_str.removesuffix("_nan")

    def check(self, table: Columns) -> None:
        if self.kind not in (*_STRUCTURES, *_OF_LEVELS, _COVARIATE):
            raise InputError(f"StepMix's {self.kind!r} model cannot be audited")
        if not getattr(self.emission, "integer_codes", True):
            raise InputError("one-hot columns cannot be audited; fit StepMix to integer codes (integer_codes=True)")
        if not getattr(self.emission, "intercept", True):
            raise InputError("a covariate model without an intercept cannot be audited")
        for name in self.columns:
            blank = np.isnan(numbers(table[name], name))
            if blank.any() and not self.emission.model_str.endswith("_nan"):
                problem = f"StepMix's {self.kind!r} model takes no blanks; give the rows that it was fitted to"
                raise InputError(problem, int(blank.argmax()), name)

    def probs(self, table: Columns) -> Parameters:
        """Each column's probabilities of the codes that it has, (K, levels)."""
        pis = np.array(self.emission.get_parameters()["pis"], float)
        if self.kind == "binary":
            pis = np.stack([1 - pis, pis], -1)
        by_code = pis.reshape(len(pis), len(self.columns), -1)
        return {
            f"probs:{name}": _of_codes_seen(by_code[:, j], table[name], name) for j, name in enumerate(self.columns)
        }

    def normals(self) -> tuple[Parameters, Parameters]:
        """The estimated parameters, and the fixed ones."""
        own = self.emission.get_parameters()
        means = np.array(own["means"], float)
        if self.kind == "gaussian_unit":
            return {"means": means}, {"covariances": np.array([np.eye(len(self.columns))] * len(means))}
        return {"means": means, "covariances": as_matrices(own["covariances"], _STRUCTURES[self.kind], means)}, {}


@dataclass(frozen=True)
class Estimator:
    """A StepMix on the columns of a table."""

    fitted: Any
    table: Columns
    blocks: list[_Block]
    weights: Sequence[Any]
    """The counts and the case weights that are given: each a column's name, or one number for each row."""

    @classmethod
    def on(cls, fitted: Any, table: Columns, columns: Sequence[str] | None, weights: Sequence[Any]) -> "Estimator":
        _check_is_one_step(fitted)
        names = _column_names(fitted, table, columns, weights)
        blocks = list(_blocks(fitted._mm, names[: fitted.measurement_in_]))
        if any(block.kind == _COVARIATE for block in blocks):
            raise InputError("a covariate model can be audited only as StepMix's structural model")
        if hasattr(fitted, "_sm"):
            blocks += _blocks(fitted._sm, names[fitted.measurement_in_ :])
        for block in blocks:
            block.check(table)
        return cls(fitted, table, blocks, weights)

    def _of_kind(self, *kinds: str) -> list[_Block]:
        return [block for block in self.blocks if block.kind in kinds]

    @property
    def _product(self) -> Product:
        """The Gaussians come first, as a product has them."""
        families: list[Family] = [
            Gaussian(_STRUCTURES[block.kind].value, columns=block.columns) for block in self._of_kind(*_STRUCTURES)
        ]
        if items := tuple(name for block in self._of_kind(*_OF_LEVELS) for name in block.columns):
            families.append(Categorical().bind(self.table, items))
        return Product(*families)

    @property
    def family(self) -> Family:
        product = self._product
        return product if len(product.families) > 1 else product.families[0]

    def as_mapping(self) -> dict[str, Any]:
        """`lower_bound_` is a stale mean, and no claim."""
        parameters = {"weights": np.array(self.fitted.weights_, float)}
        fixed: Parameters = {}
        class_predictors = None
        for block in self._of_kind(*_OF_LEVELS):
            parameters |= block.probs(self.table)
        for block, factor in zip(self._of_kind(*_STRUCTURES), self._product.factors, strict=False):
            estimated, held = block.normals()
            parameters |= factor.outer(estimated)
            fixed |= factor.outer(held)
        for block in self._of_kind(_COVARIATE):
            parameters[CLASS_COEFFICIENTS] = np.array(block.emission.get_parameters()["beta"], float)
            class_predictors = block.columns
        if not all(np.isfinite(values).all() for values in parameters.values()):
            raise InputError("this StepMix fit broke down: some of its parameters are not finite")
        return {
            "parameters": parameters,
            "fixed": fixed or None,
            "ridge": max(getattr(block.emission, "reg_covar", 0) for block in self.blocks) or None,
            "class_predictors": class_predictors,
        }

    def check_same_rows(self, problem: Problem, point: Array) -> None:
        """StepMix keeps neither rows nor `sample_weight`, and on others its fit would be refuted unfairly.

        It does keep the mean log-likelihood at which each start ended, where a wholly blank row counts for 0.
        """
        has_a_value = np.any([~np.isnan(numbers(self.table[name], name)) for name in self._product.columns], axis=0)
        weights = np.ones(len(has_a_value))
        for given in self.weights:
            column = self.table[find(self.table, given)] if isinstance(given, str) else given
            weights = weights * np.nan_to_num(np.array(column, float))
        mean = problem.log_likelihood(point) / problem.data.n_observations * np.average(has_a_value, weights=weights)
        if not np.isclose(self.fitted.lower_bound_buffer_, mean, rtol=_SAME_MEAN, atol=_SAME_MEAN).any():
            raise InputError(
                f"StepMix ended at a mean log-likelihood of {self.fitted.lower_bound_:.7g}, but its parameters have "
                f"{mean:.7g} on this data; give the rows and columns that it was fitted to, and any sample_weight as "
                f"{option('counts')} or {option('case_weights')}. If it was fitted to float32, refit it to float64"
            )


def refuse_another_model(stated: Mapping[str, Any]) -> None:
    if names := [name for name, value in stated.items() if value is not None]:
        raise InputError(f"a StepMix estimator states its own model; leave out {option(names[0])}")


def _check_is_one_step(fitted: Any) -> None:
    if not hasattr(fitted, "lower_bound_"):
        raise InputError("this StepMix has not been fitted")
    if hasattr(fitted, "_sm") and fitted.n_steps != 1:
        raise InputError(
            f"a {fitted.n_steps}-step estimate does not seek the maximum of the joint likelihood, so it cannot be "
            "audited; fit with n_steps=1, or audit its first step: a new StepMix that is fitted without Y"
        )


def _column_names(fitted: Any, table: Columns, asked: Sequence[str] | None, weights: Sequence[Any]) -> list[str]:
    """Those of X and then of Y. Where the estimator or the table has no names, the other columns go by position."""
    own = fitted.x_names_ or [None] * fitted.measurement_in_
    if hasattr(fitted, "_sm"):
        own = own + (fitted.y_names_ or [None] * fitted.structural_in_)
    if asked is None:
        known = [find(table, str(name)) if table.named and name is not None else None for name in own]
        taken = [*known, *(find(table, name) for name in weights if isinstance(name, str))]
        others = [name for name in table if name not in taken] if None in known else []
    else:
        known, others = [None] * len(own), [find(table, name) for name in asked]
    if len(others) != known.count(None):
        raise InputError(
            f"StepMix was fitted to {len(own)} columns, which cannot be told from {some_of(others) or 'the data'}; "
            f"give those of X and then those of Y as {option('columns')}"
        )
    names = [others.pop(0) if name is None else name for name in known]
    if repeated := [name for name in names if names.count(name) > 1]:
        problem = f"two of StepMix's columns have this name; give those of X and then those of Y as {option('columns')}"
        raise InputError(problem, column=repeated[0])
    return names


def _blocks(emission: Any, names: Sequence[str]) -> Iterator[_Block]:
    """A nested model takes its columns in order, and passes over any that are left."""
    if not hasattr(emission, "models"):
        yield _Block(emission, tuple(names))
        return
    first = 0
    for own, n_columns in zip(emission.models.values(), emission.columns_per_model, strict=True):
        yield _Block(own, tuple(names[first : first + n_columns]))
        first += n_columns


def _of_codes_seen(by_code: Array, column: Array, name: str) -> Array:
    """StepMix numbers levels from 0, and pads every column to the longest. It reads other values without complaint."""
    values, n_codes = numbers(column, name), by_code.shape[1]
    is_blank = np.isnan(values)
    if (foreign := ~is_blank & ~np.isin(values, np.arange(n_codes))).any():
        row = int(foreign.argmax())
        raise InputError(
            f"{spelled(values[row])!r} is none of this StepMix model's codes, 0 to {n_codes - 1}", row, name
        )
    probs = by_code[:, np.unique(values[~is_blank]).astype(int)]
    if (probs.sum(1) < 1 - _NEVER_SEEN).any():
        raise InputError("StepMix saw a code that this column lacks; give the rows that it was fitted to", column=name)
    return probs
