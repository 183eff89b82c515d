import csv
import io
import json
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest

import comparisons.cli.clock
import em
import em.fitting

COMMAND = [sys.executable, "-c", "from comparisons.cli.main import main; raise SystemExit(main())"]
SCORES = "score\n52\n48\n91\n87\n55\n93\n"


def write(text, name="x.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_the_first_look_runs_two_examples_and_lists_the_rest(mixcheck):
    done = mixcheck("demo")
    assert (done.status, done.err, done.out.count("EM result CONFIRMED")) == (0, "", 2)
    assert all(name in done.out for name in ("bag-unknown", "bag-handful", "scores", "two-normals"))


def test_a_report_fits_a_screen_and_leads_with_the_verdict(mixcheck, data_folder):
    lines = mixcheck("compare", data_folder / "penguins.csv", "-k", 3).out.splitlines()
    assert lines[0].startswith("EM result CONFIRMED")
    assert len(lines) <= 45


def test_the_json_report_and_the_trace(mixcheck):
    done = mixcheck("demo", "faithful", "--json", "-", "--trace", "draws.nc")
    report, posterior = done.json, arviz.from_netcdf("draws.nc").posterior
    assert (report["schema"], report["verdict"]) == (1, {"em": "confirmed", "posterior": "agrees", "causes": []})
    shapes = {
        np.shape(part["covariances"])
        for part in (report["fit"]["standard_errors"], report["map"]["parameters"], report["posterior"]["sd"])
    }
    assert shapes == {(2, 2, 2)}
    assert report["label_switching"]["rhat_before"] > 1.5 > 1.01 > report["label_switching"]["rhat_after"]
    assert posterior["means"].dims == ("chain", "draw", "component", "column")
    np.testing.assert_allclose(posterior["means"].mean(("chain", "draw")), report["posterior"]["mean"]["means"])
    assert list(posterior["column"].values) == ["eruptions", "waiting"]


def test_steps_show_responsibilities_for_small_data(mixcheck):
    out = mixcheck("demo", "bag-equal", "--steps", "--no-posterior").out
    assert all(number in out for number in ("0.727273", "0.222222", "0.710526", "0.773364"[:6]))


def test_assignments_keep_every_row_and_text_stays_text(mixcheck):
    mixcheck("fit", write("=evil\x1b[2J,id\n52,1\n48,2\nNA,3\n91,4\n87,5\n55,6\n93,7\n"), "--assignments", "a.csv")
    header, *rows = csv.reader(io.StringIO(Path("a.csv").read_text(encoding="utf-8")))
    assert header[1].startswith("'=evil")
    assert [(row[0], row[2]) for row in rows if row[1]] == [
        ("2", "1"),
        ("3", "1"),
        ("5", "2"),
        ("6", "2"),
        ("7", "1"),
        ("8", "2"),
    ]
    assert rows[2] == ["4", "", "", "", ""]
    out = mixcheck("fit", "x.csv").out
    assert "\x1b" not in out
    assert "id (an ID)" in " ".join(out.split())


def test_assignments_and_steps_number_the_components_as_the_report_does(mixcheck):
    words = ["compare", write(SCORES), "--no-posterior", "--prior", '{"means": {"mean": [90, 50], "sd": 5}}']
    means = np.ravel(mixcheck(*words, "--assignments", "a.csv", "--json", "-").json["fit"]["parameters"]["means"])
    assert means == pytest.approx([271 / 3, 155 / 3])
    assert pd.read_csv("a.csv").groupby("component")["score"].mean().tolist() == pytest.approx(means)
    last_step = mixcheck(*words, "--steps").out.split("\n\n")[0].splitlines()[-1]
    assert last_step.index("90.3333") < last_step.index("51.6667")


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ('x,s\n1,a\n2,"\n3,"\n7,a\n', {"--quotes text": 4, "--quotes enclose": 3}),
        ("s,x\na,1\nb,2\nc,4\nd,3\nMin,1\nMax,4\n", {"--skip 6,7": 4, "--keep 6,7": 6}),
    ],
)
def test_each_option_that_a_question_names_settles_it(mixcheck, text, answers):
    asked = mixcheck("fit", write(text), "-k", 1)
    for option, rows in answers.items():
        assert (asked.status, option in asked.err) == (2, True)
        assert mixcheck("fit", "x.csv", "-k", 1, *option.split(), "--json", "-").json["fit"]["data"]["n_rows"] == rows


def test_skip_takes_ranges_and_adds_up(mixcheck):
    done = mixcheck("fit", write(SCORES), "-k", 1, "--skip", "2-3", "--skip", "6", "--json", "-")
    assert np.ravel(done.json["fit"]["parameters"]["means"]) == pytest.approx([271 / 3])
    assert [mixcheck("fit", "x.csv", "--skip", lines).status for lines in ("0", "5-3", "a", "1-7")] == [2] * 4


def test_spellings_are_asked_about_by_line(mixcheck):
    words = ["fit", write("g\n" + "AA\nAa\n--\n" * 3), "--family", "categorical", "-k", 1, "--json", "-"]
    assert "line 3, column 'g': 'AA', 'Aa' can be distinct" in mixcheck(*words).err
    for choice, levels in (("distinct", 3), ("merge", 2)):
        assert len(mixcheck(*words, "--spellings", choice).json["fit"]["model"]["levels"][0]) == levels


def test_items_that_never_vary_pass_the_cross_check(mixcheck, dataset):
    dataset("carcinoma").assign(never=0).iloc[:, ::-1].to_csv("x.csv", index=False)
    report = mixcheck("compare", "x.csv", "--family", "categorical", "--json", "-", "--html", "r.html").json
    assert report["verdict"]["em"] == "confirmed"
    assert report["fit"]["log_likelihood"] == pytest.approx(-317.2568, abs=1e-4)
    assert report["posterior"]["mean"]["probs"]["never"] == [[1], [1]]


def test_three_bags_and_one_ball_pass_the_cross_check(mixcheck):
    words = [write("red\n" + "1\n" * 61 + "0\n" * 39), "--family", "binomial", "-k", 3, "--no-posterior"]
    assert "not_identifiable" in mixcheck("compare", *words, "--json", "-").json["verdict"]["causes"]


def test_words_counts_trials_and_a_saved_start(mixcheck):
    write("色,回数\n赤,3\n青,4\n")
    done = mixcheck(
        "fit", "x.csv", "--family", "binomial", "--success", "赤", "--counts", "回数", "-k", 1, "--json", "fit.json"
    )
    assert (done.status, em.load("fit.json").parameters["p"]) == (0, pytest.approx([3 / 7]))
    write("Deaths,Total\n3,39\n14,116\n")
    again = mixcheck(
        "fit", "x.csv", "--family", "binomial", "--trials", "total", "-k", 1, "--start", "fit.json", "--json", "-"
    )
    assert again.json["fit"]["parameters"]["p"] == pytest.approx([17 / 155])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy"])
def test_other_formats(mixcheck, suffix):
    frame = pd.read_csv(write(SCORES))
    {"xlsx": lambda p: frame.to_excel(p, index=False), "parquet": frame.to_parquet, "npy": lambda p: np.save(p, frame)}[
        suffix
    ](f"x.{suffix}")
    assert mixcheck("fit", f"x.{suffix}", "--json", "-").json["fit"]["log_likelihood"] == pytest.approx(
        -18.574966, abs=1e-6
    )


def test_no_pickle_is_loaded(mixcheck):
    np.save("x.npy", np.array([{"a": 1}]), allow_pickle=True)
    Path("fit.pkl").write_bytes(pickle.dumps({"weights": [1]}))
    assert mixcheck("fit", "x.npy").status == 2
    assert mixcheck("audit", write(SCORES), "--fit", "fit.pkl").status == 2


BINOMIAL = ["--family", "binomial", "--trials", "10"]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("", [], "empty"),
        ("Title\n\na,b\n1,2\n3,oops\n4,7\n", [], "line 5, column 'b': 'oops' is not a number"),
        ("a\n1\ninf\n3\n", [], "line 3, column 'a'"),
        ("a\n1\n11\n", BINOMIAL, "line 3, column 'a': '11' is more successes"),
        ("a,n\n1,2\n3,-1\n", ["--counts", "n"], "line 3, column 'n'"),
        ("a,b\n1,5\n2,5\n4,5\n", [], "column 'b'"),
        ("a,b\n1,1\n2,2\n4,4\n", [], "copy of 'a'"),
        ("a\nred\nblue\nred\n", [], "use the categorical or the binomial family"),
        (SCORES, ["-k", "7"], "7 distinct rows"),
        (SCORES, ["--columns", "scroe"], "Did you mean 'score'"),
        (SCORES, ["--start", "{means: [1]}"], "JSON"),
        (SCORES, ["--start", "nothing.json"], "nothing.json"),
        (SCORES, ["--trials", "3"], "--family binomial"),
        (SCORES, ["--covariance", "diagonal"], "Did you mean 'diag'"),
        (SCORES, ["--order-by", "mean"], "Did you mean 'means'"),
        (SCORES, ["--json", "x.csv"], "overwrite the input"),
        (SCORES, ["--json", "nowhere/r.json"], "no folder"),
    ],
)
@pytest.mark.parametrize("command", ["fit", "compare"])
def test_bad_input_is_status_2_and_one_message(mixcheck, command, text, words, message):
    done = mixcheck(command, write(text), *words)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert Path("x.csv").read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    "words",
    [
        ["--prior", '{"means": {"sd": -1}}'],
        ["--draws", "100001"],
        ["--truth", '{"weights": [1]}'],
        ["--trace", "t.nc", "--no-posterior"],
    ],
)
def test_bad_options_of_the_cross_check(mixcheck, words):
    assert mixcheck("compare", write(SCORES), *words).status == 2


def test_exit_statuses(mixcheck, monkeypatch):
    cut = [write(SCORES), "--start", '{"means": [60, 70]}', "--max-iter", 1]
    assert mixcheck("fit", *cut).status == 3
    assert mixcheck("compare", *cut, "--no-posterior").status == 1
    assert mixcheck("nonsense").status == 2
    monkeypatch.setattr(em.Problem, "search", None)
    assert mixcheck("fit", "x.csv", "--json", "r.json").status == 4
    assert os.listdir() == ["x.csv"]  # noqa: PTH208


def test_a_pipe_gets_a_line_only_in_a_long_run(mixcheck, monkeypatch):
    monkeypatch.setattr(comparisons.cli.clock, "_FIRST_LINE", 600)
    assert mixcheck("fit", write(SCORES)).err == ""
    monkeypatch.setattr(comparisons.cli.clock, "_FIRST_LINE", 1e-3)
    assert re.search(r"^mixcheck: after \d+ seconds?: Fitting gaussian", mixcheck("select", "x.csv").err, re.MULTILINE)


def test_the_time_left_is_measured_from_the_work_done():
    now = [0]
    clock = comparisons.cli.clock.Clock(lambda: now[0])

    def at(second, share):
        now[0] = second
        clock.update("Working", share)
        return str(clock).removeprefix("Working")

    assert (at(0, None), at(50, 0.5)) == ("", "")  # resumed halfway
    assert at(60, 0.6) == ", about 40 seconds left"
    assert at(350, 0.6) == ", about 20 minutes left"  # a stall
    assert (at(400, 0), at(1000, 0.01)) == ("", ", about 16 hours left")  # the next stage
    assert at(1001, None) == ""


def test_two_runs_at_once_from_standard_input(tmp_path):
    words = [*COMMAND, "fit", "-", "--json", tmp_path / "r.json"]
    runs = [
        subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    for run in runs:
        run.stdin.write(SCORES)
        run.stdin.close()
    assert [(run.wait(), re.sub("mixcheck: after .*\n", "", run.stderr.read())) for run in runs] == [(0, "")] * 2
    assert json.loads((tmp_path / "r.json").read_text())["fit"]["converged"]


def test_a_terminal_gets_progress_and_ctrl_c_stops_the_sampler(tmp_path):
    reader, terminal = pty.openpty()
    words = [*COMMAND, "demo", "two-normals", "--draws", "100000", "--json", tmp_path / "r.json"]
    run, seen = subprocess.Popen(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}), b""
    os.close(terminal)
    while b"Sampling 100,000" not in seen:
        seen += os.read(reader, 4096)
    began = time.monotonic()
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert time.monotonic() - began < 10
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["fit-1.json", "compare-1.json"])
def test_stored_reports_still_load(data_folder, name):
    fit = em.load(data_folder / "stored" / name)
    assert fit.log_likelihood == pytest.approx(-18.574966, abs=1e-6)
    assert fit.assignments([50, 90]).tolist() == [0, 1]
    assert np.isfinite(fit.standard_errors["means"]).all()
