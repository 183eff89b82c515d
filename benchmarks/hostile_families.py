"""Seeded problems for the families of one column and for bags, on which a search tends to fail."""

import numpy as np

import em

TRAITS = {"near": 0.3, "rare": 0.25, "ties": 0.2, "outliers": 0.2, "limit": 0.25, "surplus": 0.2}
MOST_ROWS = 20_000


def of_family(family, rng):
    """The rows, each row's group, and the traits. A group at its `limit` is a Poisson, or lacks a colour."""
    traits = [trait for trait, chance in TRAITS.items() if rng.random() < chance]
    k = int(rng.integers(2, 5))
    sizes = np.maximum(rng.dirichlet(np.full(k, 5)) * 60 * k * (MOST_ROWS / 60 / k) ** rng.random(), 25).astype(int)
    if "rare" in traits:
        sizes[-1] = max(15, sizes.sum() // 100)
    groups = rng.permutation(np.repeat(np.arange(k), sizes))
    apart = rng.uniform(1.5, 3) if "near" in traits else rng.uniform(3, 7)
    x = (bags if isinstance(family, em.Multinomial) else one_column)(family, rng, groups, apart, traits).astype(float)
    if "outliers" in traits:
        far = rng.choice(len(x), rng.integers(1, 2 + len(x) // 200), replace=False)
        x[far, 0] = np.ceil(x[far, 0] * rng.uniform(3, 30, len(far)))
        groups[far] = -1
    return x, groups, traits


def one_column(family, rng, groups, apart, traits):
    k = groups.max() + 1
    shapes = np.exp(rng.uniform(np.log(2), np.log(100), k))
    means = 10 ** rng.uniform(0, 1.5) * np.exp(np.cumsum(apart * rng.permutation(shapes) ** -0.5))
    if isinstance(family, em.NegativeBinomial):
        shapes[0] = 1e12 if "limit" in traits else shapes[0]
        return rng.poisson(rng.gamma(shapes[groups], (means / shapes)[groups]))[:, None]
    if isinstance(family, em.Gamma):
        x = rng.gamma(shapes[groups], (means / shapes)[groups])
    else:
        x = rng.lognormal(np.log(means)[groups], shapes[groups] ** -0.5)
    if "ties" in traits:
        step = x[groups == 0].std() / 10
        x = np.ceil(x / step) * step
    return x[:, None] * (1 if "outliers" in traits else 10.0 ** rng.integers(-6, 7))


def bags(family, rng, groups, apart, traits):
    k, colours = groups.max() + 1, int(rng.choice([3, 4, 6, 12, 30]))
    probs = rng.dirichlet(np.full(colours, 1.5), k)
    if "limit" in traits:
        probs[0, -1] = 0
    draws = 2 * k + 3 + rng.poisson(2 * apart**2, len(groups))
    return rng.multinomial(draws, (probs / probs.sum(1, keepdims=True))[groups])
