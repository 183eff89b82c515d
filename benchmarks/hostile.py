"""Is a fit ever confirmed below a sound maximum? Cross-check hostile problems, then try to beat each fit.

    uv run python benchmarks/hostile.py [FIRST LAST]

A maximum is known from EM started at the true groups, from each nested model, and from another seed; SciPy gives its
log-likelihood. Prints a line a problem and a table, and exits 1 if any fit is confirmed below a known maximum.
"""

import argparse
import sys
import time
from collections import Counter

import numpy as np
from hostile_problems import problem
from joblib import Parallel, delayed
from scipy import special, stats

import em
from comparisons.terminal import table
from comparisons.verdict.crosscheck import CrossCheck, Options

SAME = 2e-3
OTHER_SEED = 1
NESTED = {"full": ("tied", "diag"), "diag": ("spherical",)}
VERDICTS = ("confirmed", "close", "inconclusive", "refuted")


def scipy_log_likelihood(x, parameters):
    patterns, pattern_of = np.unique(np.isfinite(x), axis=0, return_inverse=True)
    total = 0.0
    for i, seen in enumerate(patterns):
        rows, logs = x[pattern_of == i][:, seen], []
        for mean, covariance in zip(parameters["means"], parameters["covariances"], strict=True):
            root = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance[seen][:, seen]))
            logs.append(np.ravel(stats.multivariate_normal(mean[seen], root).logpdf(rows)))
        total += special.logsumexp(logs, 0, parameters["weights"][:, None]).sum()
    return total


def from_the_truth(case):
    """Outliers start in the largest group, and a surplus component takes every other row of a group."""
    true_k = case.groups.max() + 1
    largest = np.bincount(case.groups[case.groups >= 0]).argmax()
    shares = np.eye(case.k)[np.where(case.groups < 0, largest, case.groups)]
    for extra in range(true_k, case.k):
        taken = np.flatnonzero(case.groups == extra - true_k)[::2]
        shares[taken] = np.eye(case.k)[extra]
    complete = np.isfinite(case.x).all(1)
    return em.fit(case.x, case.family, case.k, start=em.m_step(case.x[complete], case.family, shares[complete]))


def known_maxima(case):
    yield "another seed", em.fit(case.x, case.family, case.k, seed=OTHER_SEED)
    yield "K - 1", em.fit(case.x, case.family, case.k - 1, seed=OTHER_SEED)
    for structure in NESTED.get(case.family.covariance, ()):
        yield structure, em.fit(case.x, em.Gaussian(structure), case.k, seed=OTHER_SEED)
    yield "the truth", from_the_truth(case)


def judged(fit):
    """The four checks as `compare` runs them by default. The MAP, which takes as long again, has no say in them."""
    judgement, _ = CrossCheck.of(fit.fitted_problem, Options()).judge(fit)
    return judgement


def outcome(index):
    case, began = problem(index), time.process_time()
    judgement = judged(em.fit(case.x, case.family, case.k))
    seconds, verdict, beaten = time.process_time() - began, judgement.verdict(), []
    if verdict in ("confirmed", "close"):
        level = scipy_log_likelihood(case.x, judgement.fit.parameters)
        for source, fit in known_maxima(case):
            if not fit.degenerate and (gap := scipy_log_likelihood(case.x, fit.parameters) - level) > SAME:
                beaten.append(f"{gap:.3g} below {source}")
    causes = [finding.cause for finding in judgement.findings]
    line = f"{index:3} {verdict:12} {seconds:5.1f} s  {case}  {causes or ''} {'; '.join(beaten)}"
    return "surplus" if "surplus" in case.traits else "right", verdict, bool(beaten), line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("span", nargs="*", type=int, default=[0, 499], metavar="FIRST LAST")
    first, last = parser.parse_args().span
    tally = Counter()
    runs = Parallel(-1, return_as="generator_unordered", batch_size=1)(map(delayed(outcome), range(first, last + 1)))
    for k, verdict, beaten, line in runs:
        tally.update([(k, "problems"), (k, verdict)])
        tally[k, "confirmed wrongly"] += beaten
        print(line, flush=True)
    columns = ("problems", *VERDICTS, "confirmed wrongly")
    print(table(["K", *columns], [[k, *(tally[k, column] for column in columns)] for k in ("right", "surplus")]))
    return int(tally["right", "confirmed wrongly"] + tally["surplus", "confirmed wrongly"] > 0)


if __name__ == "__main__":
    sys.exit(main())
