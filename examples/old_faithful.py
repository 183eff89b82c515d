"""Cross-check two Gaussians on Old Faithful, and keep the page and the draws."""

from pathlib import Path

import comparisons
import em

report = comparisons.compare(comparisons.scenario("faithful").x, em.Gaussian("full"), 2)
print(report)
Path("faithful.html").write_text(report.to_html(), encoding="utf-8")
report.trace.to_netcdf("faithful.nc")
print("\nVerdicts:", report.verdict.em, report.verdict.posterior)
