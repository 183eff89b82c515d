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
INFINITE = 1e10
OTHER_SEED = 1
LIMITS = {"student": em.Gaussian(), "negative-binomial": em.Poisson(), "gamma": em.Exponential()}
VERDICTS = ("confirmed", "close", "inconclusive", "refuted")


def normal(x, seen, means, covariances):
    root = stats.Covariance.from_cholesky(np.linalg.cholesky(covariances[seen][:, seen]))
    return stats.multivariate_normal(means[seen], root).logpdf(x)


def student(x, seen, means, covariances, df):
    if df > INFINITE:
        return normal(x, seen, means, covariances)
    root = np.linalg.cholesky(covariances[seen][:, seen])
    white = np.linalg.solve(root, (x - means[seen]).T).T
    return stats.multivariate_t(np.zeros(seen.sum()), df=df).logpdf(white) - np.log(np.diag(root)).sum()


def negative_binomial(x, seen, mean, shape):
    return stats.poisson.logpmf(x, mean) if shape > INFINITE else stats.nbinom.logpmf(x, shape, shape / (shape + mean))


DENSITIES = {
    "gaussian": normal,
    "student": student,
    "negative-binomial": negative_binomial,
    "poisson": lambda x, seen, rate: stats.poisson.logpmf(x, rate),
    "exponential": lambda x, seen, rate: stats.expon.logpdf(x, scale=1 / rate),
    "gamma": lambda x, seen, mean, shape: stats.gamma.logpdf(x, shape, scale=mean / shape),
    "lognormal": lambda x, seen, log_mean, log_sd: stats.lognorm.logpdf(x, log_sd, scale=np.exp(log_mean)),
    "multinomial": lambda x, seen, probs: stats.multinomial.logpmf(x, x.sum(1), probs),
}


def scipy_log_likelihood(x, fit):
    parameters, density = fit.parameters, DENSITIES[fit.model.family.name]
    weights = parameters.pop("weights")
    components = [{name: values[c] for name, values in parameters.items()} for c in range(len(weights))]
    patterns, pattern_of = np.unique(np.isfinite(x), axis=0, return_inverse=True)
    total = 0.0
    for i, seen in enumerate(patterns):
        logs = [np.ravel(density(x[pattern_of == i][:, seen], seen, **own)) for own in components]
        total += special.logsumexp(logs, 0, weights[:, None]).sum()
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
    family = em.prepare(case.x, case.family, 1).model.family
    for nested in filter(None, [*family.tighter, LIMITS.get(family.name)]):
        yield nested.title, em.fit(case.x, nested, case.k, seed=OTHER_SEED)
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
        level = scipy_log_likelihood(case.x, judgement.fit)
        for source, fit in known_maxima(case):
            if not fit.degenerate and (gap := scipy_log_likelihood(case.x, fit) - level) > SAME:
                beaten.append(f"{gap:.3g} below {source}")
    causes = [finding.cause for finding in judgement.findings]
    line = f"{index:3} {verdict:12} {seconds:5.1f} s  {case}  {causes or ''} {'; '.join(beaten)}"
    return "surplus" if "surplus" in case.traits else "right", verdict, bool(beaten), line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("span", nargs="*", type=int, default=[0, 574], metavar="FIRST LAST")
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
