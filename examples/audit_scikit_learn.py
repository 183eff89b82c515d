"""Audit scikit-learn's default fit, which stops on a plateau here. Needs scikit-learn."""

import pandas as pd
from sklearn.mixture import GaussianMixture

import comparisons

x = pd.DataFrame(comparisons.scenario("faithful").x)
model = GaussianMixture(3, covariance_type="tied", random_state=0).fit(x)
report = comparisons.audit(x, model, posterior=False)
print(report)
print(f"\nRepaired: {report.fit.log_likelihood:.2f} to {report.repaired.log_likelihood:.2f}")
