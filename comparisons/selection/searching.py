"""Fit every candidate, with the long searches spent on those that could win.

Where the models are many or the rows are, each first gets a brief search from its neighbours' fits. That bounds its
likelihood from below. Those near the lead are then searched in full, the best first, until none is left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from comparisons.progress import Progress
from comparisons.selection.candidates import Candidate, Criterion, Exclusion
from em import Cause, Fit, InputError, Problem, Settings, generator, solve, solve_briefly

WITHIN_REACH = 20.0
"""Of the lowest BIC or ICL."""
_FEW_MODELS, _FEW_ROWS = 24, 4096  # all are then searched in full within seconds
_MISLED = WITHIN_REACH / 2  # a full search that lowers BIC by this much has found what its neighbours may lack

type _Key = tuple[str, int]


@dataclass
class Searches:
    problems: Mapping[str, Problem | str]
    """By title, or why the data does not allow the family."""
    sizes: Sequence[int]
    seed: int
    progress: Progress
    _found: dict[_Key, Candidate] = field(default_factory=dict, init=False)

    def run(self, *, in_full: bool, whole_structure: bool) -> tuple[Candidate, ...]:
        """`whole_structure` searches in full at every K of the structure that BIC chooses."""
        rows = max(problem.data.size for problem in self.problems.values() if isinstance(problem, Problem))
        titles = sorted(self.problems, key=lambda title: _width(self.problems[title]))
        keys = [(title, k) for title in titles for k in self.sizes]
        in_full = in_full or (len(keys) <= _FEW_MODELS and rows <= _FEW_ROWS)
        for done, key in enumerate(keys):
            self.progress(f"Fitting {key[0]}, K = {key[1]}", done / len(keys))
            self._found[key] = self._searched(key) if in_full or key[1] == 1 else self._bounded(key)
        searched = 0
        while contenders := self._contenders(whole_structure=whole_structure):
            title, k = contenders[0]
            self.progress(f"Searching {title}, K = {k}", searched / (searched + len(contenders)))
            self._settle((title, k))
            searched += 1
        return tuple(self._found[title, k] for title in self.problems for k in self.sizes)

    def _contenders(self, *, whole_structure: bool) -> list[_Key]:
        """The bounds that could win, the likeliest first. One more component may always find a small group."""
        sound = [own for own in self._found.values() if own.sound_fit]
        bounds = [own for own in self._found.values() if own.is_bound]
        if not sound:
            return [(own.title, own.k) for own in bounds]
        leaders = {name: min(sound, key=lambda own: own.scores[name]) for name in (Criterion.BIC, Criterion.ICL)}
        leader = leaders[Criterion.BIC]

        def lag(own: Candidate) -> float:
            return min((own.scores.get(name, np.inf) - best.scores[name] for name, best in leaders.items()))

        def is_beside_the_leader(own: Candidate) -> bool:
            return own.title == leader.title and (whole_structure or own.k == leader.k + 1)

        near = [own for own in bounds if lag(own) < WITHIN_REACH or is_beside_the_leader(own)]
        return [(own.title, own.k) for own in sorted(near, key=lag)]

    def _settle(self, key: _Key) -> None:
        before, after = self._found[key], self._searched(key)
        self._found[key] = after
        if after.sound_fit and _bic(after) < _bic(before) - _MISLED:
            for other, own in self._found.items():
                if own.is_bound and own.k - after.k in (0, 1):
                    self._found[other] = min(own, self._bounded(other), key=_bic)

    def _searched(self, key: _Key) -> Candidate:
        if isinstance(problem := self._problem(key), str):
            return Candidate(*key, exclusion=Exclusion.REFUSED, refusal=problem)
        others = [own.fit for own in self._found.values() if own.fit]
        try:
            return _candidate(key, solve(problem, None, Settings(), generator(self.seed), others=others))
        except InputError as refusal:
            return Candidate(*key, exclusion=Exclusion.REFUSED, refusal=str(refusal))

    def _bounded(self, key: _Key) -> Candidate:
        if isinstance(problem := self._problem(key), str):
            return Candidate(*key, exclusion=Exclusion.REFUSED, refusal=problem)
        title, k = key
        neighbours = [own for own in self._found.values() if own.k == k or (own.title, own.k) == (title, k - 1)]
        fits = [own.fit for own in neighbours if own.fit and not own.fit.degenerate]
        if fit := solve_briefly(problem, generator(self.seed), fits):
            return _candidate(key, fit, is_bound=True)
        return Candidate(title, k, exclusion=Exclusion.DEGENERATE, is_bound=True)

    def _problem(self, key: _Key) -> Problem | str:
        title, k = key
        if isinstance(problem := self.problems[title], str):
            return problem
        try:
            return problem.with_model(problem.model.family, k)
        except InputError as refusal:
            return str(refusal)


def _width(problem: Problem | str) -> int:
    """Less for a special case, which is then fitted first and lends its maxima as starts."""
    return 0 if isinstance(problem, str) else replace(problem.model, k=2).n_parameters


def _bic(candidate: Candidate) -> float:
    return candidate.scores.get(Criterion.BIC, np.inf)


def _candidate(key: _Key, fit: Fit, *, is_bound: bool = False) -> Candidate:
    causes = [cause for cause in fit.causes if not (is_bound and cause == Cause.STOPPED_EARLY)]
    exclusion = next((Exclusion(cause) for cause in causes if cause in Exclusion), None)
    return Candidate(*key, fit, _icl(fit), exclusion, is_bound=is_bound)


def _icl(fit: Fit) -> float:
    """BIC - 2 Σ log (each row's largest responsibility)."""
    problem = fit.fitted_problem
    largest = problem.responsibilities(fit.point).max(0)
    return fit.bic - 2 * float(np.log(largest) @ problem.in_memory.multiplicities)
