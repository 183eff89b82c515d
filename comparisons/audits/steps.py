"""Setting one step of someone's EM beside the true one, and naming the slip."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from comparisons.displayable import Displayable
from em.arrays import Array
from em.errors import InputError, unknown
from em.inputs.parameters import flattened
from em.inputs.values import numeric
from em.model import Model
from em.problem import Problem
from em.result import Finding
from em.step import from_responsibilities, memberships, step

AGREEMENT = 1e-6
"""Relative to a parameter's own scale: far above rounding, and below the 1 / n of a wrong denominator."""


@dataclass(frozen=True, repr=False)
class StepReport(Displayable):
    """`checks` says which properties held; `parameter` is the first that went wrong, and `iteration` where."""

    kind = "step"
    checks: dict[str, bool]
    n_steps: int
    findings: tuple[Finding, ...] = ()
    parameter: str | None = None
    iteration: int | None = None

    @property
    def ok(self) -> bool:
        return all(self.checks.values())

    @property
    def causes(self) -> list[str]:
        return [finding.cause for finding in self.findings]

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else 1


def as_points(model: Model, parameters: Any, lead: tuple[int, ...], otherwise: Array) -> Array:
    """Someone's values as they are: nothing is normalised, and what they leave out is taken from `otherwise`."""
    found = dict(model.unpack(np.broadcast_to(otherwise, (*lead, otherwise.shape[-1]))))
    for name, value in model.family.translate(flattened(parameters), lead).items():
        if name not in found:
            raise unknown(f"{model.family.name} parameter", name, found)
        if (value := numeric(name, value)).shape != found[name].shape:
            raise InputError(f"{name!r} has the shape {value.shape}, not {found[name].shape}")
        found[name] = value
    return model.pack(found)


def tolerance(model: Model, point: Array) -> Array:
    """For each entry: a location is measured in sds, a covariance in products of sds, the rest in their own size."""
    parameters, scales = model.unpack(point), {}
    for parameter in model.layout:
        value = np.abs(parameters[parameter.name])
        if parameter.kind in ("real", "covariance"):
            sds = np.sqrt(np.abs(np.diagonal(np.asarray(model.family.spread(parameters)), axis1=-2, axis2=-1)))
            scales[parameter.name] = (
                sds + 1e-8 * value if parameter.kind == "real" else sds[..., None] * sds[..., None, :]
            )
        else:
            scales[parameter.name] = value + 1e-6 * (parameter.kind != "positive") + 1e-12 * value.max()
    return AGREEMENT * model.pack(scales)


def wrong_step(problem: Problem, before: Array, theirs: Array, allowed: Array | float = 0.0) -> tuple[str, str] | None:
    """The first parameter that is not the true step's, and a sentence on it; None if all are."""
    model = problem.model
    exact = step(model, problem.data, before[None]).after[0]
    limit = tolerance(model, exact) + allowed
    wrong = ~(np.abs(theirs - exact) <= limit)
    if not wrong.any():
        return None
    name = next(name for name, where in model.slices.items() if wrong[:, where].any())
    c, j = np.argwhere(wrong[:, model.slices[name]])[0] + [0, model.slices[name].start]
    text = f"{name!r} of component {c + 1} is {theirs[c, j]:.8g} where a true EM step gives {exact[c, j]:.8g}."
    where = model.slices[name]
    slips = [(slip, np.abs(theirs - mimic) <= 10 * limit) for slip, mimic in _slips(problem, before, exact, theirs)]
    if alike := [(same.mean(), slip) for slip, same in slips if same[:, where].all()]:
        return name, f"{text} That is what results when {max(alike, key=lambda pair: pair[0])[1]}."
    return name, text if model.free[c, j] else f"{text} That value is fixed, and must not move."


@np.errstate(all="ignore")
def _slips(problem: Problem, before: Array, exact: Array, theirs: Array) -> Iterator[tuple[str, Array]]:
    """What well-known mistakes would give from the same point."""
    model, data = problem.model, problem.in_memory
    family, old, new = model.family, model.unpack(before), model.unpack(exact)

    def shares(parameters: dict[str, Array]) -> Array:
        return memberships(family, parameters, data.block())[0]

    def from_shares(responsibilities: Array) -> Array:
        return from_responsibilities(model, data, before[None], responsibilities[None])[0]

    true, sizes = shares(old), shares(old) @ data.multiplicities
    yield "it is never updated", before
    yield "the E-step leaves out the weights", from_shares(shares(old | {"weights": np.full(model.k, 1 / model.k)}))
    yield "each row is assigned to one component outright (hard assignment)", from_shares(true == true.max(0))
    yield "there is no E-step: every row's responsibilities are the weights", from_shares(before[:, :1] + 0 * true)
    yield "there is no E-step: every row is shared equally", from_shares(np.full_like(true, 1 / model.k))
    yield (
        "its sum is divided by the number of rows, not by the component's share of them",
        exact * (sizes / sizes.sum())[:, None],
    )
    yield "it is not divided by the number of rows", exact * sizes.sum()
    for name in (parameter.name for parameter in model.layout if parameter.kind == "covariance"):
        spread, moved, eye = new[name], new["means"] - old["means"], np.eye(new[name].shape[-1])
        yield "the E-step uses a variance as an sd", from_shares(shares(old | {name: old[name] @ old[name]}))
        yield "the E-step uses an sd as a variance", from_shares(shares(old | {name: np.sqrt(old[name] * eye)}))
        for slip, value in {
            "the variance is taken about the old mean": spread + moved[:, :, None] * moved[:, None, :],
            "the variance is divided by n - 1": spread * (sizes / (sizes - 1))[:, None, None],
            "an sd is returned as a variance": np.sqrt(np.abs(spread)),
            "a variance is returned as an sd": spread**2,
            "a ridge is added to the variances": spread + abs(model.unpack(theirs)[name] - spread)[0, 0, 0] * eye,
        }.items():
            yield slip, model.pack(new | {name: value})
