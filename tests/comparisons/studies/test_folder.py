import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import comparisons
import em
from comparisons.cli.main import main
from comparisons.studies.folder import journal


def test_a_killed_study_resumes_to_the_same_results(words, uninterrupted, stored, tmp_path):
    command, lines = [*words, "--out", str(tmp_path)], tmp_path / "replicates.jsonl"
    with subprocess.Popen([Path(sys.executable).with_name("mixcheck"), *command]) as first:
        while first.poll() is None and not (lines.exists() and lines.read_bytes().count(b"\n") >= 2):
            time.sleep(0.01)
        first.kill()
    kept = lines.read_bytes()
    assert 2 <= len(comparisons.load_study(tmp_path).outcomes) < 6
    lines.write_bytes(kept + kept[:40])
    assert main([*command, "--json", str(tmp_path / "report.json")]) == 0
    assert lines.read_bytes().startswith(kept) and lines.read_bytes().count(b"\n") == 6
    assert (tmp_path / "summary.csv").read_bytes() == (stored / "summary.csv").read_bytes()
    assert json.loads((tmp_path / "report.json").read_text()) == uninterrupted.to_dict()


@pytest.mark.parametrize("name", ["seed", "draws", "sizes", "replicates"])
def test_other_settings_are_refused_by_name(name, words, uninterrupted, stored, capsys):
    assert main([*words, "--out", str(stored), f"--{name}", "77"]) == 2
    assert f"other settings: {name} was" in capsys.readouterr().err
    assert comparisons.load_study(stored).to_dict() == uninterrupted.to_dict()


def test_a_second_run_on_one_folder_is_refused(run_study, uninterrupted, stored):
    with journal(stored, uninterrupted.design), pytest.raises(em.InputError, match="another run"):
        run_study(out=stored)


def test_no_output_overwrites_the_studys_own_files(words, stored, capsys):
    assert main([*words, "--out", str(stored), "--json", str(stored / "study.json")]) == 2
    assert "would overwrite" in capsys.readouterr().err


def test_a_study_stored_in_format_1_still_loads():
    study = comparisons.load_study(Path(__file__).with_name("format_1"))
    lines = Path(__file__).with_name("format_1").joinpath("replicates.jsonl").read_text().splitlines()
    first, second = (json.loads(line)["estimates"]["p[1]"]["EM"][0] for line in lines)
    assert study.line((80, 1.0, "default"), "bias", "p[1]", "EM").value == pytest.approx((first + second) / 2 - 0.8)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [("study.json", '_study": 1', '_study": 2', "newer"), ("replicates.jsonl", '"index"', "?", "line 1 .* damaged")],
)
def test_a_newer_or_damaged_study_is_refused(file, old, new, message, tmp_path):
    path = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(em.InputError, match=message):
        comparisons.load_study(path.parent)
