"""`mixcheck select` against mclust's `Mclust`: whole processes, all 14 structures, K = 1 to 9."""

import tempfile
from pathlib import Path

import numpy as np
from timing import groups, race, require
from whole_process import MIXCHECK, launch

ROWS, COLUMNS, GROUPS, TARGET = 50_000, 4, 4, 3
MCLUST = (
    "suppressMessages(library(mclust)); set.seed(0); cat(-Mclust(read.csv(commandArgs(TRUE)), verbose = FALSE)$bic)"
)


def run():
    with tempfile.TemporaryDirectory() as folder:
        path, x = Path(folder, "x.csv"), groups(ROWS, COLUMNS, GROUPS)[0]
        np.savetxt(path, x, "%.6g", ",", header=",".join(f"x{j}" for j in range(COLUMNS)), comments="")
        launch(MIXCHECK, "select", path, "-k", "2", "--json", "-")  # warms our caches
        ours_seconds, report = launch(MIXCHECK, "select", path, "-k", "1-9", "--json", "-")
        peer_seconds, peer_bic = launch("Rscript", "-e", MCLUST, path)
    bic = report["fit"]["bic"]
    require(bic < peer_bic + 0.1, f"our BIC is {bic}, and mclust's {peer_bic}")
    work, note = f"select, {ROWS:,} × {COLUMNS}, K = 1 to 9", f"BIC {bic:.1f} against {peer_bic:.1f}"
    return [race(work, "mclust", ours_seconds, peer_seconds, TARGET, note)]
