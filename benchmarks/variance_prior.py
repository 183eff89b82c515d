"""What the scale of the default variance prior buys and costs: spikes of the MAP, against coverage of a tight group."""

import argparse

import numpy as np

import em
from comparisons.verdict import tolerances
from comparisons.verdict.posterior.estimates import BayesianFit
from comparisons.verdict.twin import twin
from comparisons.workers import runner

PRIORS = ((1, 2), (2, 2), (4, 2), (16, 2), (1, 1))  # a factor on the default scale, and the degrees of freedom
TRUTHS = {
    "overlapping": ([-2, 2], [1, 16]),
    "equal variances": ([-1.5, 1.5], [1, 1]),
    "a tight group": ([-5, 5], [0.25, 16]),
}
ROWS, FIRST_WEIGHT = 40, 0.3
SPIKE = 5  # times smaller than the least true variance
DRAWS, SWEEPS = 2000, 20


def replicate(task):
    """For each prior: whether the MAP is a spike, and whether the lesser variance's interval covers the truth."""
    name, index = task
    rng, (means, variances) = np.random.default_rng(index), TRUTHS[name]
    groups = (rng.random(ROWS) > FIRST_WEIGHT).astype(int)
    problem = em.prepare(rng.normal(np.take(means, groups), np.sqrt(variances)[groups]), em.Gaussian(), 2)
    default, found = twin(problem).priors["covariances"].settings["scale"], []
    for factor, df in PRIORS:
        mixture = twin(problem, {"covariances": {"scale": factor * default, "df": df}})
        fit = BayesianFit.search(problem, mixture, rng)
        at_map = problem.model.unpack(fit.map_point)["covariances"].min()
        draws = mixture.parameters(mixture.gibbs().draws(fit.modes[0].laplace.vector, DRAWS, SWEEPS, rng))
        lower, upper = np.quantile(draws["covariances"].min((1, 2, 3)), tolerances.TAILS)
        found.append((at_map < min(variances) / SPIKE, lower <= min(variances) <= upper))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    indices = range(parser.parse_args().replicates)
    with runner(None, startup=5) as run:
        done = dict(run(replicate, [(name, index) for name in TRUTHS for index in indices]))
    print("factor, df", *PRIORS, sep="\t")
    for name in TRUTHS:
        spikes, covered = 100 * np.mean([done[name, index] for index in indices], axis=0).T
        print(f"{name}: spikes, %", *spikes.round(), sep="\t")
        print(f"{name}: coverage, %", *covered.round(), sep="\t")


if __name__ == "__main__":
    main()
