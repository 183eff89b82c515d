"""Simulation-based calibration of the whole posterior pipeline: modes, kernels, relabelling and further rounds.

A truth is drawn from the prior, and data from the truth. If the draws are the posterior, the truth's rank among them
is uniform. The control analyses the same data under a wrong prior, and must fail. The exit status is 1 otherwise.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import em
from comparisons.reports.figures.canvas import DATA, EM, POSTERIOR, panels, with_legend
from comparisons.studies.truth import read_truth
from comparisons.verdict.posterior.estimates import BayesianFit
from comparisons.verdict.posterior.sampling import Request
from comparisons.verdict.twin import twin
from comparisons.workers import runner
from em import Array, Family, Problem

KEPT = 99  # draws left by thinning, so there are 100 ranks; the diagnostics ask for an ESS of 400
LEVEL = 0.01  # for a model's quantities together, by Bonferroni


@dataclass(frozen=True)
class Case:
    """`draw` samples the same prior as `prior` states, with NumPy alone."""

    family: Family
    rows: int
    prior: dict[str, Any]
    wrong: dict[str, Any]
    draw: Callable[[np.random.Generator], dict[str, Array]]
    k: int = 2
    concentration: float = 4.0


CASES = {
    "binomial": Case(
        em.Binomial(20),
        60,
        {"p": {"alpha": 2.0, "beta": 2.0}},
        {"p": {"alpha": 60.0, "beta": 6.0}},
        lambda rng: {"p": rng.beta(2, 2, 2)},
    ),
    "gaussian": Case(
        em.Gaussian(),
        60,
        {"means": {"mean": 0.0, "sd": 4.0}, "covariances": {"df": 8.0, "scale": 6.0}},
        {"covariances": {"df": 40.0, "scale": 160.0}},
        lambda rng: {"means": rng.normal(0, 4, 2), "variances": 6 / rng.chisquare(8, 2)},
    ),
    "surplus K": Case(  # under such sparse weights, two or three of the four components are seldom used
        em.Gaussian(),
        60,
        {"means": {"mean": 0.0, "sd": 4.0}, "covariances": {"df": 8.0, "scale": 6.0}},
        {"covariances": {"df": 40.0, "scale": 160.0}},
        lambda rng: {"means": rng.normal(0, 4, 4), "variances": 6 / rng.chisquare(8, 4)},
        k=4,
        concentration=0.2,
    ),
}


def quantities(problem: Problem, points: Array) -> dict[str, Array]:
    """Free of labels: each point's components are sorted by location, the truth's and the draws' alike.

    Of more than two, the two heaviest are taken.
    """
    model = problem.model
    keys = em.ordering_keys(model, points, None) if model.k == 2 else -model.unpack(points)["weights"]
    order = keys.argsort(-1)
    parameters = model.unpack(np.take_along_axis(points, order[..., None], -2))
    found = {q.label: q.of(parameters) for q in model.quantities[1:] if q.index[0] < 2}
    return found | {"log-likelihood": problem.log_likelihood(model.pack(parameters))}


def simulation(seed: int, draws: int, task: tuple[str, bool, int]) -> tuple[dict[str, int], list[str]]:
    """The truth's ranks, and what went wrong in the run, which is kept all the same."""
    name, control, index = task
    case, rng = CASES[name], np.random.default_rng([seed, index])
    weights = rng.dirichlet(np.full(case.k, case.concentration))
    truth = read_truth({"weights": weights} | case.draw(rng), case.family)
    problem = truth.simulate(case.rows, rng)
    mixture = twin(
        problem, {"weights": {"concentration": case.concentration}} | case.prior | (case.wrong if control else {})
    )
    posterior = BayesianFit.search(problem, mixture, rng).posterior(truth.point, rng, Request(draws))
    points = posterior.points.reshape(-1, *truth.point.shape)
    thinned = points[np.linspace(0, len(points) - 1, KEPT).astype(int)]
    values = quantities(problem, np.concatenate([truth.point[None], thinned]))
    sampled = posterior.sampled
    events = {"inconclusive": sampled.faults, "further rounds": sampled.rounds > 1}
    return {label: int((v[1:] < v[0]).sum()) for label, v in values.items()}, [e for e in events if events[e]]


def uniformity(ranks: Array, rng: np.random.Generator) -> float:
    """Kolmogorov and Smirnov's p, which is exact once each rank is spread evenly over its own step."""
    return float(stats.kstest((ranks + rng.random(len(ranks))) / (KEPT + 1), "uniform").pvalue)


def draw_figure(ranks: dict[tuple[str, bool], dict[str, Array]], path: Path) -> None:
    figure, grid = panels(6.0, len(CASES), max(map(len, ranks.values())), width=11, sharex=True, sharey=True)
    steps = np.linspace(0, 1, KEPT + 2)
    for row, name in zip(grid, CASES, strict=True):
        for axes, (label, own) in zip(row, ranks[name, False].items(), strict=False):
            band = stats.kstwo.isf(LEVEL / len(ranks[name, False]), len(own))
            axes.axhspan(-band, band, color=DATA, label="where the stated prior's curve should stay")
            for control, shade, title in ((True, EM, "wrong prior (control)"), (False, POSTERIOR, "stated prior")):
                below = (ranks[name, control][label][:, None] < np.arange(KEPT + 2)).mean(0)
                axes.plot(steps, below - steps, color=shade, label=title)
            axes.set_title(label, fontsize=10)
        row[0].set_ylabel(f"{name}\nrank ECDF - uniform", fontsize=9)
        for axes in row[len(ranks[name, False]) :]:
            axes.set_visible(False)
    with_legend(figure).savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200, help="for each model")
    parser.add_argument("--controls", type=int, default=25, help="simulations under the wrong prior, for each model")
    parser.add_argument("--draws", type=int, default=500, help="a chain, in the first round")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--figure", type=Path, default=Path(__file__).parents[1] / "docs/images/calibration.png")
    args = parser.parse_args()
    sizes = {
        (name, control): args.controls if control else args.simulations for name in CASES for control in (False, True)
    }
    with runner(None, startup=5) as run:
        done = dict(
            run(partial(simulation, args.seed, args.draws), [(*key, i) for key in sizes for i in range(sizes[key])])
        )
    ranks, as_expected, rng = {}, True, np.random.default_rng(args.seed)
    for (name, control), size in sizes.items():
        found, events = zip(*(done[name, control, index] for index in range(size)), strict=True)
        ranks[name, control] = {label: np.array([own[label] for own in found]) for label in found[0]}
        p_values = {label: uniformity(own, rng) for label, own in ranks[name, control].items()}
        uniform = min(p_values.values()) > LEVEL / len(p_values)
        as_expected &= uniform != control
        counts = Counter(event for own in events for event in own)
        print(f"{name}{', wrong prior' * control}: {'uniform' if uniform else 'NOT uniform'} in {size} simulations")
        print("  p:", ", ".join(f"{label} {p:.2g}" for label, p in p_values.items()))
        print("  kept:", ", ".join(f"{counts[e]} {e}" for e in ("inconclusive", "further rounds")))
    args.figure.parent.mkdir(exist_ok=True)
    draw_figure(ranks, args.figure)
    return int(not as_expected)


if __name__ == "__main__":
    sys.exit(main())
