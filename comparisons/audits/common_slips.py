"""The slips that an EM step of any family can make."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from comparisons.audits.slips import Slip, TrueStep, in_update
from comparisons.audits.words import Stage
from em import CLASS_COEFFICIENTS, Array, Parameters, Problem

type _Update = Callable[[TrueStep, list[str]], Parameters]
"""The wrong values that a slip gives to the parameters of these names."""


def common_slips(problem: Problem) -> Iterator[Slip]:
    yield from _in_the_e_step()
    yield Slip(None, "the parameters are returned unchanged", lambda step: step.trial.before)
    yield Slip(None, "two steps are taken at once", lambda step: problem.step(step.trial.exact).after)
    yield from _in_the_m_step(problem)


def _without_weights(log_weights: Array, log_density: Array) -> Array:
    return softmax(log_density, axis=0)


def _hard_assignment(log_weights: Array, log_density: Array) -> Array:
    return np.eye(len(log_density))[:, (log_weights + log_density).argmax(0)]


def _shared_by_weight(log_weights: Array, log_density: Array) -> Array:
    return np.exp(log_weights)


def _shared_equally(log_weights: Array, log_density: Array) -> Array:
    return np.full(log_density.shape, 1 / len(log_density))


WRONG_RESPONSIBILITIES = {
    "the E-step leaves out the weights": _without_weights,
    "each row is assigned to one component outright (hard assignment)": _hard_assignment,
    "there is no E-step: every row's responsibilities are the weights": _shared_by_weight,
    "there is no E-step: every row is shared equally": _shared_equally,
}
"""From the log-weights and the log-densities to what a slip takes for responsibilities; all are (K, rows)."""


def _in_the_e_step() -> Iterator[Slip]:
    for text, responsibilities in WRONG_RESPONSIBILITIES.items():
        yield Slip(Stage.E_STEP, text, partial(_from_wrong_responsibilities, responsibilities))
    yield from _unnormalised(
        "the E-step normalises along the wrong axis: over the rows, not over the components", _normalised_over_rows
    )
    yield from _unnormalised("the E-step does not normalise the responsibilities", _bare_terms)


def _from_wrong_responsibilities(responsibilities: Callable[[Array, Array], Array], step: TrueStep) -> Array:
    log_weights, log_density = np.broadcast_arrays(step.problem.log_weights(step.trial.before), step.log_density())
    return step.m_step(responsibilities(log_weights, log_density))


def _normalised_over_rows(step: TrueStep) -> Array:
    terms = softmax(step.log_terms(), axis=1)
    return terms / step.total(terms)[:, None]


def _bare_terms(step: TrueStep) -> Array:
    return np.exp(step.log_terms())


def _unnormalised(text: str, responsibilities_of: Callable[[TrueStep], Array]) -> Iterator[Slip]:
    """The weights are then the sums of the responsibilities, divided by the number of rows or by their own total."""

    def over_the_rows(step: TrueStep) -> Array:
        responsibilities = responsibilities_of(step)
        after = step.problem.model.unpack(step.m_step(responsibilities))
        return step.with_values(after | {"weights": step.total(responsibilities) / step.problem.data.n_observations})

    def over_their_total(step: TrueStep) -> Array:
        return step.with_values(step.problem.model.unpack(step.m_step(responsibilities_of(step))))

    yield Slip(Stage.E_STEP, text, over_the_rows)
    yield Slip(Stage.E_STEP, text, over_their_total)


def _in_the_m_step(problem: Problem) -> Iterator[Slip]:
    if problem.given_rows.counts is not None:
        uncounted = Problem.of_rows(problem.model, replace(problem.given_rows, counts=None, squares=None))
        ignored = "case weights" if problem.usage.design_effect else "counts"
        yield Slip(Stage.M_STEP, f"the {ignored} are ignored", lambda step: uncounted.step(step.trial.before).after)
    of_mixing = CLASS_COEFFICIENTS if problem.model.mixing.predictors else "weights"
    yield in_update(f"{of_mixing!r} is never updated", of_mixing, lambda step: step.old[of_mixing])
    if not problem.model.mixing.predictors:
        yield in_update("'weights' is not divided by the number of rows", "weights", lambda step: step.sizes)
    groups = _groups(problem)
    for group, names in groups.items():
        updates: dict[str, _Update] = {
            f"{group!r} is never updated": _old_values,
            f"{group!r} is divided by the number of rows, not by the component's share of them": _over_all_rows,
        }
        for text, update in updates.items():
            yield Slip(Stage.M_STEP, text, partial(_alone, update, names))
            if len(groups) > 1:
                yield Slip(Stage.M_STEP, text, partial(_passed_on, update, names))


def _groups(problem: Problem) -> dict[str, list[str]]:
    """The parameters that users write under one name, as `probs:colour` and `probs:size` under `probs`."""
    groups = defaultdict(list)
    for parameter in problem.model.family.parameters:
        group, _, _ = parameter.name.partition(":")
        groups[group].append(parameter.name)
    return groups


def _old_values(step: TrueStep, names: list[str]) -> Parameters:
    return {name: step.old[name] for name in names}


def _over_all_rows(step: TrueStep, names: list[str]) -> Parameters:
    return {name: (step.new[name].T * step.sizes / step.problem.data.n_observations).T for name in names}


def _alone(update: _Update, names: list[str], step: TrueStep) -> Array:
    return step.with_values(update(step, names))


def _passed_on(update: _Update, names: list[str], step: TrueStep) -> Array:
    """The other updates then use the wrong values, as a variance is taken about a wrong mean."""
    return step.with_values(step.given(update(step, names)))
