"""A family from outside the package: Weibull lifetimes, written once for EM and once in PyMC."""

import numpy as np
import pymc as pm

import bayes
import comparisons
import em


class WeibullTwin(bayes.Family):
    """PyMC's side: the priors, scaled to the data, and the distribution of one component."""

    def priors(self, x):
        return {
            "scale": bayes.Prior(pm.LogNormal, mu=np.log(np.median(x)), sigma=2),
            "shape": bayes.Prior(pm.LogNormal, mu=0.5, sigma=1),
        }

    def component(self, scale, shape):
        return pm.Weibull.dist(alpha=shape, beta=scale)


class Weibull(em.Family):
    """EM's side: the parameters, the log-density and a way to simulate."""

    parameters = (em.Positive("scale"), em.Positive("shape"))
    twin = WeibullTwin()

    def log_density(self, x, scale, shape):
        log_ratio = np.log(x) - np.log(scale)
        return np.log(shape / scale) + (shape - 1) * log_ratio - np.exp(shape * log_ratio)

    def simulate(self, rng, size, scale, shape):
        return scale * rng.weibull(shape, size)


def lifetimes(n, seed=0):
    """Hours to failure: three parts in ten fail early, and the others wear out."""
    rng = np.random.default_rng(seed)
    early = rng.random(n) < 0.3
    return np.where(early, 200 * rng.weibull(1.2, n), 1000 * rng.weibull(5, n))


if __name__ == "__main__":
    hours = lifetimes(400)

    selection = comparisons.select(hours, Weibull(), range(1, 4))
    print(selection, end="\n\n")

    em.save(selection.best, "weibull.json")
    print(em.load("weibull.json", Weibull()), end="\n\n")

    report = comparisons.compare(hours, Weibull(), 2)
    print(report, end="\n\n")
    print("Verdicts:", report.verdict.em, report.verdict.posterior)
