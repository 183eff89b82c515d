"""`mixcheck audit --model`."""

import json
import sys

import pytest
import xarray

from comparisons.cli.main import main
from em.storage import to_json

SCRIPT = """
import runpy
print("building")
model = runpy.run_path({path!r})["lines"]().model
def build():
    return model
if __name__ == "__main__":
    raise RuntimeError("sampling would start here")
"""


@pytest.fixture
def script(tmp_path, user_models, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    path = tmp_path / "my model.py"
    path.write_text(SCRIPT.format(path=user_models.__file__))
    return path


def test_a_fit_gives_the_reports_and_the_trace(script, hand_em, tmp_path, capsys):
    page, trace = tmp_path / "page.html", tmp_path / "trace.nc"
    fit = to_json(hand_em.lines().fit() | {"log_likelihood": 122.038356})
    words = [
        "audit",
        "--model",
        f"{script}:model",
        "--fit",
        fit,
        "--json",
        "-",
        "--html",
        str(page),
        "--trace",
        str(trace),
    ]
    assert main(words) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["verdict"] == {"em": "confirmed", "posterior": "agrees", "causes": []}
    assert xarray.load_datatree(trace)["posterior"]["beta"].shape == (4, 1000, 2, 2)
    assert "The rows by component" in page.read_text()
    assert main(["audit", "--model", f"{script}:build", "--fit", json.dumps(record), "--no-posterior"]) == 0


def test_a_wrong_fit_and_a_wrong_history_exit_with_1(script, hand_em, tmp_path):
    path, history = hand_em.lines().path("over n", 40), tmp_path / "history.json"
    history.write_text(to_json(path))
    assert main(["audit", "--model", f"{script}:model", "--fit", to_json(path[-1]), "--no-posterior"]) == 1
    assert main(["audit", "--model", f"{script}:model", "--history", str(history)]) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--model", "{script}"], "FILE.py:NAME"),
        (["--model", "{script}:nothing"], "The file's models: model"),
        (["--model", "{script}x:model"], "no such file"),
        (["--model", "{script}:model", "data.csv"], "either FILE or --model"),
        (["--model", "{script}:model", "-k", "2"], "-k does not go with a PyMC model"),
        (["--model", "{script}:model", "--json", "{script}"], "my model.py"),
        (["--model", "{script}:model"], "there is no 'w'"),
        ([], "give either a FILE"),
    ],
)
def test_bad_usage_is_one_line(script, words, message, capsys):
    assert main(["audit", "--fit", '{"a": 1}', *(word.format(script=script) for word in words)]) == 2
    assert message in capsys.readouterr().err


def test_an_error_in_the_file_names_its_line(script, capsys):
    script.write_text("x = 1\ny = x / 0\n")
    assert main(["audit", "--fit", "{}", "--model", f"{script}:model"]) == 2
    assert "line 2, raised ZeroDivisionError" in capsys.readouterr().err
