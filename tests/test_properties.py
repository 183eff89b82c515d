"""Seeded properties of the whole product."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import comparisons
import em
from comparisons.reports.text import fit_text
from em.storage import to_dict

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("seed", range(4))
def test_shifting_rescaling_and_reordering_change_no_verdict(seed):
    rng, d = np.random.default_rng(seed), 1 + seed % 2
    x = rng.normal(rng.choice([0, 5], (150, 1)), 1, (150, d))
    scale = 10 ** rng.uniform(-8, 8, d)
    shift = scale * 10 ** rng.uniform(0, 7, d)
    moved, start = rng.permutation(x * scale + shift), np.array([[1.0], [2.0]]).repeat(d, axis=1)
    first, second = (comparisons.compare(data, em.Gaussian(), 2, draws=500) for data in (x, moved))
    assert first.verdict == second.verdict
    assert first.fit.log_likelihood - 150 * np.log(scale).sum() == pytest.approx(second.fit.log_likelihood, abs=1e-4)
    cut = {"max_iter": 2, "posterior": False}
    pairs = (x, start), (moved, start * scale + shift)
    first, second = (
        comparisons.compare(data, em.Gaussian(), 2, start={"means": means}, **cut) for data, means in pairs
    )
    assert first.verdict == second.verdict
    assert first.verdict.em == "refuted"


def awkward(rng):
    n, k = int(rng.choice([2, 3, 5, 12, 60])), int(rng.integers(1, 5))
    heavy = np.abs(rng.standard_cauchy((n, rng.integers(1, 4)))) ** rng.uniform(0.2, 4)
    whole = np.minimum(heavy[:, 0] * 10 ** rng.uniform(-1, 6), 1e12).round()
    choices = [
        (
            heavy.round(rng.integers(0, 4)) * 10 ** rng.uniform(-80, 60),
            em.Gaussian(rng.choice(["full", "tied", "diag", "spherical"])),
        ),
        (np.where(rng.random(heavy.shape) < 0.3, np.nan, heavy), em.Gaussian()),
        (whole, em.Poisson()),
        (whole * 10 ** rng.uniform(-50, 50), em.Exponential()),
        (whole, em.Binomial(whole + rng.choice([0, 1, 1e6], n))),
        (rng.integers(0, 2, (n, 3)), em.Categorical()),
    ]
    return *choices[rng.integers(len(choices))], k


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(80))
def test_nothing_finite_gives_nan(seed):
    x, family, k = awkward(np.random.default_rng(seed))
    try:
        fit = em.fit(x, family, k)
    except em.InputError as error:
        assert "nan" not in str(error)
        return
    classed = fit.assignments() >= 0
    assert (~classed).sum() == fit.usage.blank_rows
    assert np.isfinite([fit.log_likelihood, *fit.point.ravel(), *fit.responsibilities()[classed].ravel()]).all()
    assert "nan" not in fit_text(fit) + json.dumps(to_dict(fit), allow_nan=False)


def imported_by(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from [node.module] if isinstance(node, ast.ImportFrom) else (alias.name for alias in node.names)


@pytest.mark.parametrize(
    ("package", "banned"), [("em", {"bayes", "comparisons", "pymc"}), ("bayes", {"em", "comparisons"})]
)
def test_the_two_sides_never_import_each_other(package, banned):
    roots = {name.partition(".")[0] for name in imported_by(package)}
    assert package in roots
    assert not roots & banned


def test_only_the_command_imports_the_command():
    inner = [p.relative_to(ROOT) for p in (ROOT / "comparisons").iterdir() if p.is_dir() and p.name != "cli"]
    assert not [name for package in inner for name in imported_by(package) if name.startswith("comparisons.cli")]


@pytest.mark.parametrize(
    ("words", "banned"),
    [
        (["--help"], ["numpy", "scipy", "numba", "pandas", "pymc"]),
        (["fit", "tests/data/galaxies.csv"], ["pymc", "pytensor", "bayes"]),
    ],
)
def test_light_commands_stay_light(words, banned):
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules))\n"
    code += f"from comparisons.cli.main import main; main({words})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout.split()
    assert "comparisons.cli.main" in loaded
    assert not set(banned) & set(loaded)
