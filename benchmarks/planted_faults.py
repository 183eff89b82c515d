"""Plant faults in a textbook EM, and count how many the audit and `check_step` catch with the right cause.

    uv run python benchmarks/planted_faults.py [--data-sets 240]

The faulty EM here is plain NumPy and SciPy, and shares nothing with the package. Exits 1 on a miss or a false alarm.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import comparisons
import em
from comparisons.terminal import table
from comparisons.workers import replicate_mapper

# Each fault in the code, the half of the step that check_step must blame, and the words in which it must name the
# slip. A fault without a name must be given none.
CODE_FAULTS = {
    "E-step without the weights": ("E-step", "leaves out the weights"),
    "hard assignment": ("E-step", "hard assignment"),
    "no E-step": ("E-step", "no E-step"),
    "variance used as an sd": ("E-step", "variance as an sd"),
    "density without 1/sd": ("E-step", "1/sd"),
    "exponent without 1/2": ("E-step", "1/2"),
    "normalised along the wrong axis": ("E-step", "wrong axis"),
    "not normalised": ("E-step", "does not normalise"),
    "nameless: tempered E-step": ("E-step", None),
    "weights never updated": ("M-step", "never updated"),
    "variance about the old mean": ("M-step", "about the old mean"),
    "variance over n - 1": ("M-step", "n - 1"),
    "variance over all rows": ("M-step", "divided by the number of rows"),
    "ridge in the step": ("M-step", "ridge"),
    "nameless: variances 5% too large": ("M-step", None),
}
# Each fault in a result, and its cause.
RESULT_FAULTS = {
    "stop after three iterations": "stopped_early",
    "saddle": "saddle",
    "poor local optimum": "local_optimum",
    "spike": "degenerate",
    "ridge": "ridge",
    "n - 1 denominator": "denominator",
    "frozen weights": "wrong_step",
    "likelihood as a mean per row": "wrong_likelihood",
    "dropped constant": "wrong_likelihood",
}
MATERIAL = 2e-3  # a result this near the maximum has no fault to find


def data_set(seed):
    rng = np.random.default_rng(seed)
    k, d, n = rng.integers(2, 4), rng.integers(1, 4), rng.integers(120, 400)
    groups = rng.choice(k, n, p=rng.dirichlet(np.full(k, 8)))
    direction = rng.normal(size=d)
    centres = np.arange(k)[:, None] * rng.uniform(3.5, 6) * direction / np.linalg.norm(direction)
    shapes = np.eye(d) * rng.uniform(0.7, 1.3, (k, 1, 1)) + 0.15 * rng.normal(size=(k, d, d))
    x = centres[groups] + np.einsum("nij,nj->ni", shapes[groups], rng.normal(size=(n, d)))
    return x * 10 ** rng.uniform(-0.5, 0.5) + rng.normal(0, 10, d), np.eye(k)[groups], rng


def log_terms(p, x):
    return np.column_stack(
        [multivariate_normal(m, c).logpdf(x) for m, c in zip(p["means"], p["covariances"], strict=True)]
    )


def log_likelihood(p, x):
    return logsumexp(log_terms(p, x) + np.log(p["weights"]), axis=1).sum()


def m_step(shares, x, old=None, fault=None):
    sizes = shares.sum(0)
    means = shares.T @ x / sizes[:, None]
    centres = old["means"] if fault == "variance about the old mean" else means
    scatter = np.array(
        [(share * (x - centre).T) @ (x - centre) for share, centre in zip(shares.T, centres, strict=True)]
    )
    divisors = {
        "variance over n - 1": sizes - 1,
        "variance over all rows": np.full_like(sizes, len(x)),
        "nameless: variances 5% too large": sizes / 1.05,
    }
    covariances = scatter / divisors.get(fault, sizes)[:, None, None]
    if fault == "ridge in the step":
        covariances += 0.05 * x.var(0).min() * np.eye(x.shape[1])
    weights = old["weights"] if fault == "weights never updated" else sizes / len(x)
    return {"weights": weights, "means": means, "covariances": covariances}


def e_step(p, x, fault=None):
    covariances = p["covariances"]
    seen = {"variance used as an sd": covariances @ covariances, "exponent without 1/2": covariances / 2}
    terms = log_terms(p | {"covariances": seen.get(fault, covariances)}, x)
    if fault == "no E-step":
        terms = np.zeros_like(terms)
    if fault == "density without 1/sd":
        terms += np.log(np.linalg.det(covariances)) / 2
    if fault != "E-step without the weights":
        terms += np.log(p["weights"])
    match fault:
        case "hard assignment":
            return np.eye(terms.shape[1])[terms.argmax(1)]
        case "normalised along the wrong axis":
            return softmax(terms, axis=0)
        case "not normalised":
            return np.exp(terms)
        case "nameless: tempered E-step":
            return softmax(0.9 * terms, axis=1)
    return softmax(terms, axis=1)


def step(p, x, fault=None):
    with np.errstate(all="ignore"):
        return m_step(e_step(p, x, fault), x, p, fault)


def sorting_step(p, x):
    """A right step that orders its components, and returns the log-likelihood too."""
    after = step(p, x)
    order = np.argsort(after["weights"])
    return {name: value[order] for name, value in after.items()}, log_likelihood(p, x)


def converge(p, x, fault=None, most=3000):
    for _ in range(most):
        p, old = step(p, x, fault), p
        if max(np.abs(p[name] - old[name]).max() for name in p) < 1e-10:
            break
    return p


def planted(fault, x, labels, rng):
    """A faulty result, or None if the fault does no harm on this data."""
    start = m_step(labels, x)
    best = converge(start, x)
    top, k = log_likelihood(best, x), labels.shape[1]
    if fault == "likelihood as a mean per row":
        return best | {"log_likelihood": top / len(x)}
    if fault == "dropped constant":
        return best | {"log_likelihood": top + x.size * np.log(2 * np.pi) / 2}
    if fault == "spike":
        best["means"][0], best["covariances"][0] = x[0], 1e-10 * np.diag(x.var(0))
        return best
    if fault == "poor local optimum":
        return poor_optimum(x, k, top, rng)
    found = {
        "stop after three iterations": lambda: converge(m_step(0.7 * labels + 0.3 / k, x), x, most=3),
        "saddle": lambda: m_step(np.full_like(labels, 1 / k), x),
        "ridge": lambda: converge(start, x, "ridge in the step"),
        "n - 1 denominator": lambda: converge(start, x, "variance over n - 1"),
        "frozen weights": lambda: converge(start | {"weights": np.full(k, 1 / k)}, x, "weights never updated"),
    }[fault]()
    return found if top - log_likelihood(found, x) > MATERIAL else None


def poor_optimum(x, k, top, rng):
    """A lower maximum whose components all have many rows, from random starts."""
    for seed in rng.integers(2**31, size=10):
        model = tight(x, k, "full", init_params="random_from_data", random_state=seed)
        if model and model.score(x) * len(x) < top - 0.5 and model.weights_.min() * len(x) > 15:
            return model
    return None


def tight(x, k, structure, **options):
    """scikit-learn's fit with no ridge, or None where it collapses or does not converge."""
    with warnings.catch_warnings(action="error"):
        try:
            near = GaussianMixture(k, covariance_type=structure, tol=1e-4, **options).fit(x)
            return near.set_params(reg_covar=0, tol=1e-13, max_iter=3000, warm_start=True).fit(x)
        except (ValueError, UserWarning):
            return None


def correct_fit(x, k, structure, seed):
    """Whether the audit raises no false alarm on a converged fit; None if there is no such fit."""
    if (model := tight(x, k, structure, random_state=seed)) is None:
        return None
    report = comparisons.audit(x, model, posterior=False)
    if "degenerate" in report.verdict.causes or any(check.status == "fails" for check in report.checks[:3]):
        return False
    if report.better:
        return log_likelihood(report.better.parameters, x) > model.score(x) * len(x)
    return report.verdict.em == "confirmed"


def lagging_claim(x, labels, iterations):
    """Whether the audit accepts the log-likelihood from before the last of a few steps."""
    before = converge(m_step(0.7 * labels + 0.3 / labels.shape[1], x), x, most=iterations - 1)
    fitted = step(before, x) | {"log_likelihood": log_likelihood(before, x)}
    return "wrong_likelihood" not in comparisons.audit(x, fitted, em.Gaussian(), posterior=False).verdict.causes


def is_diagnosed(report, stage, words):
    named_rightly = report.slip is None if words is None else words in (report.slip or "")
    return report.verdict == "refuted" and report.stage == stage and named_rightly


def trial(seed):
    """Each data set gets the correct cases and a third of the faults, in rotation. Returns (case, held) pairs."""
    x, labels, rng = data_set(seed)
    k, structure = labels.shape[1], ("full", "tied", "diag", "spherical")[seed % 4]
    results = [("correct: scikit-learn, converged", correct_fit(x, k, structure, seed))]
    results.append(("correct: step", comparisons.check_step(step, x, em.Gaussian(), k).ok))
    results.append(("correct: step that sorts", comparisons.check_step(sorting_step, x, em.Gaussian(), k).ok))
    results.append(("correct: lagging claim", lagging_claim(x, labels, iterations=1 + seed % 8)))
    for fault, diagnosis in list(CODE_FAULTS.items())[seed % 3 :: 3]:
        report = comparisons.check_step(partial(step, fault=fault), x, em.Gaussian(), k)
        results.append((f"code: {fault}", is_diagnosed(report, *diagnosis)))
    for fault, cause in list(RESULT_FAULTS.items())[seed % 3 :: 3]:
        if (fitted := planted(fault, x, labels, rng)) is not None:
            verdict = comparisons.audit(x, fitted, em.Gaussian(), posterior=False).verdict
            results.append((f"result: {fault}", verdict.em != "confirmed" and cause in verdict.causes))
    return [(case, bool(held)) for case, held in results if held is not None]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=240)
    tried, missed = Counter(), {}
    with replicate_mapper(None) as mapper:
        for seed, results in enumerate(mapper(trial, range(parser.parse_args().data_sets))):
            for case, held in results:
                tried[case] += 1
                missed.setdefault(case, []).extend([] if held else [seed])
    print(
        table(
            ["case", "tried", "right", "seeds that went wrong"],
            [[c, n, n - len(missed[c]), missed[c] or ""] for c, n in sorted(tried.items())],
        )
    )
    return int(any(missed.values()))


if __name__ == "__main__":
    sys.exit(main())
