"""Seeded problems on which a search for the maximum tends to fail. Each depends on its index alone."""

from dataclasses import dataclass, replace

import numpy as np
from hostile_families import of_family

import em

COLUMNS = {2: 0.25, 3: 0.19, 4: 0.16, 6: 0.14, 8: 0.1, 12: 0.08, 20: 0.04, 30: 0.02, 40: 0.02}
STRUCTURES = {"full": 0.7, "tied": 0.1, "diag": 0.15, "spherical": 0.05}
TRAITS = {"flat": 0.3, "nested": 0.2, "rare": 0.25, "ties": 0.2, "outliers": 0.2, "blanks": 0.15, "surplus": 0.2}
RARE_DENSITY = 20  # at least, over that of a unit normal which holds all the rows
MOST_ROWS = 100_000
MOST_WORK = 2e7
"""Rows × parameters × columns / 4. It bounds the rows of wide problems, so that the whole run takes under an hour."""
FURTHER, MOST_FURTHER_WORK = 500, 200_000
FURTHER_MODELS = [
    *map(em.Gaussian, ["EII", "EEI", "VEI", "EVI", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV"]),
    *(em.Student(), em.NegativeBinomial(), em.Gamma(), em.LogNormal(), em.Multinomial()),
]


@dataclass(frozen=True)
class Problem:
    x: np.ndarray
    family: em.Family
    k: int
    groups: np.ndarray
    """Each row's true group; -1 for an outlier."""
    traits: tuple[str, ...]

    def __str__(self):
        return f"{len(self.x)} × {self.x.shape[1]}, {self.family.title}, K = {self.k}, {' '.join(self.traits)}"


def pick(rng, chances):
    return rng.choice(list(chances), p=list(chances.values())).item()


def problem(index):
    """From FURTHER on, the further structures and families take turns."""
    rng = np.random.default_rng([2027, index])
    if index < FURTHER:
        return gaussian(rng)
    family = FURTHER_MODELS[(index - FURTHER) % len(FURTHER_MODELS)]
    if not isinstance(family, em.Gaussian):
        x, groups, traits = of_family(family, rng)
        return Problem(x, family, int(groups.max()) + 1 + ("surplus" in traits), groups, (*traits,))
    while True:
        found = gaussian(rng)
        if found.x.size * found.x.shape[1] <= MOST_FURTHER_WORK:
            return replace(found, family=family)


def gaussian(rng):
    d, structure = pick(rng, COLUMNS), pick(rng, STRUCTURES)
    traits = [trait for trait, chance in TRAITS.items() if rng.random() < chance]
    if structure == "tied" and "nested" in traits:
        traits.remove("nested")
    if structure == "spherical" and "flat" in traits:
        traits.remove("flat")
    k = int(rng.integers(2, 6 if d <= 8 else 4 if d <= 20 else 3))
    k = max(k, 1 + ("nested" in traits) + ("rare" in traits))
    sizes = group_sizes(rng, d, k, structure, traits)
    groups = rng.permutation(np.repeat(np.arange(k), sizes))
    x = rows(rng, groups, d, structure, traits)
    if structure in ("full", "tied"):
        x = x @ np.linalg.qr(rng.normal(size=(d, d)))[0]
        traits.append("rotated")
    spoil(rng, x, groups, traits)
    if structure != "spherical":
        x *= 10.0 ** rng.integers(-3, 4, d)
    return Problem(x, em.Gaussian(structure), k + ("surplus" in traits) * int(rng.integers(1, 3)), groups, (*traits,))


def group_sizes(rng, d, k, structure, traits):
    """From few rows for the columns up to the limit, on a log scale. A rare group has 3 to 8 rows a column."""
    entries = d * (d + 1) / 2 if structure in ("full", "tied") else d
    fewest = k * max(50, 10 * d)
    most = np.clip(4 * MOST_WORK / (k * (entries + d) * d), 2 * fewest, MOST_ROWS)
    n = min(int(fewest * (1.3 * most / fewest) ** rng.random()), int(most))
    sizes = np.maximum(rng.dirichlet(np.full(k, 5)) * n, fewest / k / 2).astype(int)
    if "rare" in traits:
        sizes[-1] = max(15, int(d * rng.uniform(3, 8)))
    return sizes


def rows(rng, groups, d, structure, traits):
    """Groups 3.5 to 8 sds apart, in a space of at most K - 1 directions. Flat groups are far wider in the others."""
    k = groups.max() + 1
    span = min(d - ("flat" in traits), k - 1)
    means = np.zeros((k, d))
    means[:, :span] = rng.normal(size=(k, span)) if span > 1 else np.arange(k)[:, None]
    gaps = np.linalg.norm(means[:, None] - means, axis=-1)[np.triu_indices(k, 1)]
    means *= rng.uniform(3.5, 8) / gaps.min()
    sds = np.ones((k, d))
    if structure != "tied":
        sds *= np.exp(rng.normal(0, 0.2, (k, 1 if structure == "spherical" else d)))
    if "nested" in traits:
        means[1], sds[1] = means[0] + rng.normal(0, 0.3, d), sds[0] * rng.uniform(0.15, 0.4)
    if "rare" in traits and structure != "tied":
        sds[-1] *= rng.uniform(0.05, 0.2)
        if rng.random() < 0.5:  # inside the first group, and dense enough to be seen there
            means[-1] = means[0] + rng.normal(0, 1, d)
            sds[-1] = np.minimum(sds[-1], ((groups == k - 1).mean() / RARE_DENSITY) ** (1 / d))
    x = means[groups] + sds[groups] * rng.normal(size=(len(groups), d))
    if "flat" in traits:
        x[:, span:] *= 3 * x[:, :span].std(0).max()
    return x


def spoil(rng, x, groups, traits):
    n, d = x.shape
    if "outliers" in traits:
        far = rng.choice(n, rng.integers(1, 2 + n // 200), replace=False)
        x[far] += x.std(0) * rng.standard_t(4, (len(far), d))
        groups[far] = -1
    if "ties" in traits:
        step = min(rng.choice([0.02, 0.05, 0.1]), x[groups == groups.max()].std(0).min())
        x[:] = (x / step).round() * step
    if "blanks" in traits:
        x[:, : min(d - 1, 3)][rng.random((n, min(d - 1, 3))) < rng.uniform(0.03, 0.15)] = np.nan
