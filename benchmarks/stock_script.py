"""The cross-check as people write it by hand: scikit-learn, find_MAP, pm.NormalMixture, nutpie, sorting."""

import json
import sys

import arviz
import numpy as np
import pymc as pm
import xarray
from sklearn.mixture import GaussianMixture

x, length = np.loadtxt(sys.argv[1], skiprows=1), {"draws": 10, "tune": 10} if "--warm" in sys.argv else {}
fit = GaussianMixture(2, random_state=0).fit(x[:, None])
with pm.Model():
    weights = pm.Dirichlet("weights", np.ones(2))
    means = pm.Normal("means", x.mean(), 2 * x.std(), shape=2, initval=np.quantile(x, [0.25, 0.75]))
    sds = pm.HalfNormal("sds", x.std(), shape=2)
    pm.NormalMixture("x", weights, means, sds, observed=x)
    peak = pm.find_MAP(progressbar=False)
    posterior = pm.sample(chains=4, nuts_sampler="nutpie", random_seed=0, progressbar=False, **length).posterior
order = posterior["means"].values.argsort(-1)
draws = {name: np.take_along_axis(posterior[name].values, order, -1) for name in ("weights", "means", "sds")}
dataset = xarray.Dataset({name: (("chain", "draw", "k"), value) for name, value in draws.items()})
sizes = arviz.ess(dataset), arviz.ess(dataset, method="tail", prob=(0.05, 0.95))
ess = min(float(own[name].min()) for own in sizes for name in draws)
print(json.dumps({"ess": ess, "means": draws["means"].mean((0, 1)).tolist()}))
