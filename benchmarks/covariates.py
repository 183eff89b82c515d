"""One EM iteration of regressions and latent classes on 100,000 rows, against flexmix, poLCA and StepMix.

An iteration's time is the difference between a longer and a shorter run from one start, so that set-up is left out on
every side. Hardly any rows are alike, so merging them gains nothing. flexmix must be installed for the `Rscript` on
PATH, and poLCA for the one that POLCA_RSCRIPT names, or else the same.
"""

import os
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from stepmix import StepMix
from timing import race, require, timed

import em

ROWS, K, TRIALS = 100_000, 3, 10
PREDICTORS, CLASS_PREDICTORS, ITEMS = ["x1", "x2", "x3"], ["z1", "z2"], [f"item{j}" for j in range(1, 25)]
SHORT, LONG, OURS_LONG = 1, 6, 41
OVER_FLEXMIX, OVER_LATENT_CLASSES = 20, 5
SAME_LEVEL = 1e-4  # of the log-likelihood: the peers correct a variance, or cut the logit's M-step short

# Each script defines fit(iterations), which gives the log-likelihood.
_R_TIMING = """
args <- commandArgs(TRUE)
x <- read.csv(args[1])
start <- as.matrix(read.csv(args[2]))
{fit}
for (iterations in c({short}, {long})) {{
  seconds <- Inf
  for (i in 1:2) seconds <- min(seconds, system.time(level <- fit(iterations))[["elapsed"]])
  cat(seconds, format(level, digits = 15), "")
}}
"""
_FLEXMIX = """
suppressMessages(library(flexmix))
fit <- function(iterations) {{
  m <- flexmix({formula}, x, cluster = start, model = FLXMRglm(family = "{family}"), concomitant = {concomitant},
               control = list(iter.max = iterations, tolerance = 0, minprior = 0))
  stopifnot(m@iter == iterations)
  m@logLik
}}
"""
_POLCA = """
items <- colnames(start)
x[items] <- x[items] + 1
# After its last iteration poLCA tabulates the patterns and finds standard errors, which would drown the iterations.
assignInNamespace("poLCA.compress", function(y) list(datamat = y[1:2, ], freq = c(1, 1)), "poLCA")
no_errors <- function(y, x, probs, prior, rgivy) list(probs = probs, b = matrix(0, ncol(x), ncol(prior) - 1))
assignInNamespace("poLCA.se", no_errors, "poLCA")
probs <- lapply(items, function(item) cbind(1 - start[, item], start[, item]))
fit <- function(iterations) {{
  m <- poLCA::poLCA({formula}, x, nrow(start), iterations, tol = -Inf, probs.start = probs, calc.se = FALSE,
                    verbose = FALSE)
  stopifnot(m$numiter == iterations, !m$eflag)
  m$llik
}}
"""


@dataclass(frozen=True)
class Case:
    title: str
    x: pd.DataFrame
    family: em.Family
    start: dict
    columns: list[str]
    predictors: list[str]
    class_predictors: list[str]

    def fit(self, iterations, accelerate=False):
        return em.fit(
            self.x,
            self.family,
            K,
            start=self.start,
            columns=self.columns,
            predictors=self.predictors,
            class_predictors=self.class_predictors,
            accelerate=accelerate,
            tol=0,
            max_iter=iterations,
        )


def _classes(rng, class_predictors):
    """A table of the predictors of membership, and each row's class."""
    z = rng.normal(size=(ROWS, len(class_predictors)))
    logits = np.log([0.5, 0.3, 0.2]) + z @ rng.normal(0, 0.5, (len(class_predictors), K))
    return pd.DataFrame(z, columns=class_predictors), (logits + rng.gumbel(size=(ROWS, K))).argmax(1)


def regressions(kind, family, class_predictors):
    rng = np.random.default_rng(0)
    x, classes = _classes(rng, class_predictors)
    x[PREDICTORS] = rng.normal(size=(ROWS, len(PREDICTORS)))
    coefficients = np.column_stack([[0, 0.6, 1.2], rng.normal(0, 0.3, (K, len(PREDICTORS)))])
    linear = coefficients[classes, 0] + np.vecdot(coefficients[classes, 1:], x[PREDICTORS].to_numpy())
    start = {"weights": np.full(K, 1 / K), "coefficients": coefficients + rng.normal(0, 0.2, coefficients.shape)}
    if kind == "linear":
        x["y"], start["sds"] = rng.normal(linear, 0.5), np.ones(K)
    elif kind == "Poisson":
        x["y"] = rng.poisson(np.exp(linear))
    else:
        x["y"] = rng.binomial(TRIALS, expit(linear))
    return Case(f"{kind} regression", x, family, start, ["y"], PREDICTORS, class_predictors)


def latent_classes(class_predictors):
    """Binary items, which StepMix fits fastest."""
    rng = np.random.default_rng(0)
    x, classes = _classes(rng, class_predictors)
    truth = rng.uniform(0.35, 0.65, (K, len(ITEMS)))
    x[ITEMS] = rng.binomial(1, truth[classes])
    near = truth + rng.uniform(-0.1, 0.1, truth.shape)
    probs = {item: np.column_stack([1 - p, p]) for item, p in zip(ITEMS, near.T, strict=True)}
    start = {"weights": np.full(K, 1 / K), "probs": probs}
    return Case(f"{len(ITEMS)} binary items", x, em.Categorical(), start, ITEMS, [], class_predictors)


def per_iteration(fit, long=LONG):
    """Seconds, and what the longer run gave."""
    (short_seconds, _), (long_seconds, result) = (timed(partial(fit, n)) for n in (SHORT, long))
    return (long_seconds - short_seconds) / (long - SHORT), result


def in_r(rscript, fit, x, start):
    """`per_iteration` of an R function, which sees the tables `x` and `start`."""
    with tempfile.TemporaryDirectory() as folder:
        script, rows, values = (Path(folder, name) for name in ("time.R", "x.csv", "start.csv"))
        script.write_text(_R_TIMING.format(fit=fit, short=SHORT, long=LONG))
        x.to_csv(rows, index=False)
        start.to_csv(values, index=False)
        printed = subprocess.run([rscript, script, rows, values], stdout=subprocess.PIPE, text=True, check=True).stdout
    short_seconds, _, long_seconds, level = map(float, printed.split())
    return (long_seconds - short_seconds) / (LONG - SHORT), level


def _sum_of(names):
    return " + ".join(names) or "1"


def flexmix(case):
    """It starts with an M-step, so it is given the responsibilities of the start."""
    response = f"cbind(y, {TRIALS} - y)" if isinstance(case.family, em.Binomial) else "y"
    fit = _FLEXMIX.format(
        formula=f"{response} ~ {_sum_of(case.predictors)}",
        family=case.family.name,
        concomitant=f"FLXPmultinom(~ {_sum_of(case.class_predictors)})" if case.class_predictors else "NULL",
    )
    return in_r("Rscript", fit, case.x, pd.DataFrame(case.fit(0).responsibilities()))


def _chances_of_a_one(case):
    return pd.DataFrame({item: probs[:, 1] for item, probs in case.start["probs"].items()})


def polca(case):
    fit = _POLCA.format(formula=f"cbind({', '.join(ITEMS)}) ~ {_sum_of(case.class_predictors)}")
    return in_r(os.environ.get("POLCA_RSCRIPT", "Rscript"), fit, case.x, _chances_of_a_one(case))


def stepmix(case):
    class Started(StepMix):
        """StepMix has no argument for a start."""

        def _initialize_parameters_measurement(self, *arguments):
            super()._initialize_parameters_measurement(*arguments)
            self._mm.set_parameters({"pis": _chances_of_a_one(case).to_numpy()})

    items = case.x[ITEMS].to_numpy(float)
    covariates = case.x[case.class_predictors].to_numpy() if case.class_predictors else None

    def fit(iterations):
        model = Started(K, structural="covariate", max_iter=iterations, abs_tol=0, progress_bar=0, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            return model.fit(items, covariates)

    seconds, model = per_iteration(fit)
    return seconds, model.score(items, covariates) * ROWS


def races(case, peers, target):
    """Our textbook and our default iteration, each against every peer's."""
    textbook_seconds, _ = per_iteration(case.fit, OURS_LONG)
    default_seconds, default = per_iteration(partial(case.fit, accelerate=True), OURS_LONG)
    require(default.n_iterations == OURS_LONG and not default.converged, f"{case.title} converged too soon to be timed")
    title = case.title + (", class predictors" if case.class_predictors else "")
    note = f"{len(case.x.drop_duplicates()):,} distinct rows"
    rows, ours = [], case.fit(LONG).log_likelihood
    for name, peer in peers.items():
        seconds, level = peer(case)
        # poLCA's Newton step is on the likelihood itself, and gets ahead of EM's on the way to the same maximum.
        is_ahead = peer is polca and case.class_predictors and ours < level < default.log_likelihood
        require(
            is_ahead or abs(level / ours - 1) < SAME_LEVEL,
            f"{title}: {name} has {level} after {LONG} iterations, and we have {ours}",
        )
        rows.append(race(f"{title}, textbook", name, textbook_seconds, seconds, target, note))
        rows.append(race(f"{title}, default", name, default_seconds, seconds, target, note))
    return rows


def run():
    rows = []
    for kind, family, class_predictors in (
        ("linear", em.Gaussian(), []),
        ("Poisson", em.Poisson(), []),
        ("logistic", em.Binomial(TRIALS), []),
        ("linear", em.Gaussian(), CLASS_PREDICTORS),
    ):
        rows += races(regressions(kind, family, class_predictors), {"flexmix": flexmix}, OVER_FLEXMIX)
    for class_predictors in ([], CLASS_PREDICTORS):
        rows += races(latent_classes(class_predictors), {"poLCA": polca, "StepMix": stepmix}, OVER_LATENT_CLASSES)
    return rows
