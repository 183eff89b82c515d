"""A wheel and a git URL each install into a clean environment and run the demo, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV") or shutil.which("uv")
needs_uv = pytest.mark.skipif(not UV, reason="needs uv")


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(source, folder):
    run(UV, "venv", "--python", sys.executable, folder / "env", cwd=folder)
    run(UV, "pip", "install", "--python", folder / "env", source, cwd=folder)
    return folder / "env"


def block_caches(folder):
    """A file in the place of each cache folder stops even root from writing there."""
    for package in [folder, *(path for path in folder.rglob("*") if path.is_dir())]:
        (package / "__pycache__").touch()


@needs_uv
def test_a_read_only_wheel_runs_the_demo_and_writes_the_page(tmp_path):
    run(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    env = installed(next(tmp_path.glob("*.whl")), tmp_path)
    block_caches(next(env.glob("lib/*/site-packages/em")))
    out = run(
        env / "bin/mixcheck",
        "demo",
        "--html",
        "page.html",
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
    )
    assert out.count("CONFIRMED") == 2
    assert "eruptions" in (tmp_path / "page.html").read_text(encoding="utf-8")


@needs_uv
def test_a_git_url_runs_the_demo(tmp_path):
    env = installed(f"git+{ROOT.as_uri()}", tmp_path)
    report = json.loads(run(env / "bin/mixcheck", "demo", "two-normals", "--json", "-", cwd=tmp_path))
    assert report["verdict"] == {"em": "confirmed", "posterior": "agrees", "causes": []}


def test_kernels_compile_when_no_folder_is_writable(tmp_path):
    (tmp_path / "script.py").write_text(
        "from em.kernels.compiled import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n\nprint(twice(21))\n"
    )
    block_caches(tmp_path)
    nowhere = {"XDG_CACHE_HOME": str(tmp_path / "__pycache__"), "NUMBA_CACHE_DIR": ""}
    assert run(sys.executable, tmp_path / "script.py", env=os.environ | nowhere) == "42\n"
