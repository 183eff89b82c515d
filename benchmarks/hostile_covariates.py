"""`hostile.py` for regressions, predictors of membership, products and case weights.

    uv run python benchmarks/hostile_covariates.py [FIRST LAST]

A maximum is known from EM started at the true groups, from another seed, from K - 1, and with a predictor less.
"""

import argparse
import sys
import time
from collections import Counter

import numpy as np
from hostile import SAME, VERDICTS, judged
from scipy import special

import em
from comparisons.terminal import table

KINDS = ("linear", "poisson", "logistic", "latent classes", "product", "gaussian")
TRAITS = {"near": 0.3, "words": 0.4, "skewed": 0.3, "far origin": 0.2, "blanks": 0.3, "weighted": 0.2, "surplus": 0.2}
MOST_ROWS = 6000


def problem(index):
    """The table, the family, K, the keywords, each row's group, and the traits."""
    rng, kind = np.random.default_rng([2028, index]), KINDS[index % len(KINDS)]
    traits = [trait for trait, chance in TRAITS.items() if rng.random() < chance]
    k, p = int(rng.integers(2, 5)), int(rng.integers(1, 5))
    n = int(60 * k * (MOST_ROWS / 60 / k) ** rng.random() ** 2)
    z = rng.standard_normal((n, p)) @ (np.eye(p) + 0.4 * rng.standard_normal((p, p)))
    if "skewed" in traits:
        z[:, 0] = np.exp(z[:, 0] / 1.5)
    x = {f"z{j}": column * 10.0 ** rng.integers(-3, 4) for j, column in enumerate(z.T)}
    if "far origin" in traits:
        x["z0"] += 1e4 * x["z0"].std()
    if "words" in traits:
        level = rng.choice(3, n, p=[0.55, 0.35, 0.1])
        x["arm"], z = np.array(["a", "b", "c"], object)[level], np.column_stack([z, level == 1, level == 2])
    names, terms = list(x), np.column_stack([np.ones(n), (z - z.mean(0)) / z.std(0)])
    is_regression = kind in KINDS[:3]
    roles = {"predictors": names} if is_regression else {}
    logits = np.log(rng.dirichlet(np.full(k, 4)))[:, None] + np.zeros(n)
    if kind in ("latent classes", "gaussian") or rng.random() < 0.4:
        roles["class_predictors"], logits = names, logits + rng.normal(0, 0.6, (k, terms.shape[1])) @ terms.T
    groups = (logits + rng.gumbel(size=logits.shape)).argmax(0)
    apart = 0.5 if "near" in traits else 1.2
    family, fitted = responses(kind, terms, groups, k, apart, rng)
    if "blanks" in traits:
        for column in (*fitted.values(), x["z0"]):
            column[rng.random(n) < 0.08] = np.nan
    if "weighted" in traits:
        roles["case_weights"] = rng.lognormal(0, 0.7, n)
    return x | fitted, family, k + ("surplus" in traits), roles | {"columns": list(fitted)}, groups, [kind, *traits]


def responses(kind, terms, groups, k, apart, rng):
    n, linear = len(groups), np.vecdot(rng.normal(0, apart, (k, terms.shape[1]))[groups], terms)

    def measured(d):
        return rng.normal(rng.normal(0, 2.5 * apart, (k, d))[groups], rng.uniform(0.5, 1.5, (k, d))[groups]).T

    def items(d):
        return 1.0 * (rng.random((n, d)) < special.expit(rng.normal(0, 2 * apart, (k, d)))[groups]).T

    if kind == "linear":
        return em.Gaussian(), {"y": rng.normal(linear, np.exp(rng.uniform(-2.5, 0, k))[groups])}
    if kind == "poisson":
        return em.Poisson(), {"y": 1.0 * rng.poisson(np.exp(np.minimum(1.5 + linear / 2, 9)))}
    if kind == "logistic":
        return em.Binomial(15), {"y": 1.0 * rng.binomial(15, special.expit(linear))}
    if kind == "latent classes":
        return em.Categorical(), dict(zip("abcdefgh", items(8), strict=True))
    if kind == "gaussian":
        return em.Gaussian(), dict(zip("uv", measured(2), strict=True))
    counts = 1.0 * rng.poisson(np.exp(rng.normal(1.5, apart / 2, k))[groups])
    family = em.Product(em.Gaussian(columns=["u", "v"]), em.Categorical(columns=["a", "b"]), em.Poisson(columns="y"))
    return family, dict(zip("uvaby", [*measured(2), *items(2), counts], strict=True))


def known_maxima(fit, x, family, roles, groups):
    """A fit with a predictor less must see the same rows, so the one with blanks stays."""
    problem, k = fit.fitted_problem, fit.model.k
    yield "another seed", em.fit(x, family, k, seed=1, **roles)
    yield "K - 1", em.fit(x, family, k - 1, seed=1, **roles)
    for role in roles.keys() & {"predictors", "class_predictors"}:
        if len(roles[role]) > 1:
            yield f"fewer {role}", em.fit(x, family, k, **roles | {role: roles[role][:-1]})
    used = np.flatnonzero(fit.assignments() >= 0)
    start = problem.m_step(problem.neutral, 0.01 + np.eye(k)[:, groups[used]], problem.given_rows.take(used))
    yield "the truth", em.fit(x, family, k, start=fit.model.written(start), **roles)


def outcome(index):
    (x, family, k, roles, groups, traits), began = problem(index), time.process_time()
    fit = em.fit(x, family, k, **roles)
    judgement = judged(fit)
    seconds, verdict, beaten = time.process_time() - began, judgement.verdict(), []
    if verdict in ("confirmed", "close"):
        for source, other in known_maxima(fit, x, family, roles, groups):
            if not other.degenerate and (gap := other.log_likelihood - fit.log_likelihood) > SAME:
                beaten.append(f"{gap:.3g} below {source}")
    causes = [finding.cause for finding in judgement.findings]
    case = f"{len(groups)} rows, K = {k}, {fit.n_parameters} parameters, {' '.join(traits)}"
    print(f"{index:3} {verdict:12} {seconds:5.1f} s  {case}  {causes or ''} {'; '.join(beaten)}", flush=True)
    return "surplus" if "surplus" in traits else "right", verdict, bool(beaten)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("span", nargs="*", type=int, default=[0, 47], metavar="FIRST LAST")
    first, last = parser.parse_args().span
    tally = Counter()
    for k, verdict, beaten in map(outcome, range(first, last + 1)):
        tally.update([(k, "problems"), (k, verdict)])
        tally[k, "confirmed wrongly"] += beaten
    columns = ("problems", *VERDICTS, "confirmed wrongly")
    print(table(["K", *columns], [[k, *(tally[k, column] for column in columns)] for k in ("right", "surplus")]))
    return int(tally["right", "confirmed wrongly"] + tally["surplus", "confirmed wrongly"] > 0)


if __name__ == "__main__":
    sys.exit(main())
