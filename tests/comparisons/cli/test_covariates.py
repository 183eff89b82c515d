"""Predictors, mixed columns and case weights through the commands."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

import comparisons
import em


@pytest.fixture
def ethanol(data_folder):
    return data_folder / "ethanol.csv", "--predictors", "no"


def test_the_note_on_unused_words_gives_a_command_that_fits_them(mixcheck, dataset):
    x = dataset("penguins").iloc[:, :4].assign(**{"size, roughly": lambda x: ["large", "small"] * (len(x) // 2)})
    x.to_csv("mixed.csv", index=False)
    plain = mixcheck("fit", "mixed.csv", "--json", "-").json["fit"]
    (note,) = (note for note in plain["data"]["notes"] if "--family" in note)
    mixed = mixcheck("fit", "mixed.csv", *shlex.split(note[note.index("--family") :]), "--json", "-").json["fit"]
    assert (set(mixed["model"]["columns"]), mixed["data"]["left_out"]) == (set(x.columns), {})
    assert "--family" not in mixcheck("fit", "mixed.csv", "--family", "gaussian").out


def test_a_fit_reports_its_odds_ratios_and_the_rows_left_out(mixcheck, data_folder):
    words = "--family", "categorical", "--class-predictors", "GPA", "--assignments", "rows.csv"
    text = " ".join(mixcheck("fit", data_folder / "cheating.csv", *words).out.split())
    assert "GPA: component 2 against 1 2.322" in text
    assert "315 rows of LIEEXAM, LIEPAPER, FRAUD, COPYEXAM; 4 rows with a blank predictor left out" in text
    rows = pd.read_csv("rows.csv")
    assert rows["component"].isna().equals(rows["GPA"].isna())


def test_select_tries_own_and_tied_sds(mixcheck, ethanol):
    report = mixcheck("select", *ethanol, "-k", "1-2", "--json", "-").json
    assert [(own["model"], own["n_parameters"]) for own in report["candidates"] if own["k"] == 2] == [
        ("linear regression on no", 7),
        ("linear regression on no, tied sd", 6),
    ]


def test_a_saved_regression_is_audited_and_studied_on_its_predictors(mixcheck, ethanol):
    path, *_ = ethanol
    assert mixcheck("fit", *ethanol, "--json", "fit.json").status == 0
    assert mixcheck("audit", path, "--fit", "fit.json", "--no-posterior").out.startswith("EM result CONFIRMED")
    assert "give the data as FILE" in mixcheck("study", "--truth", "fit.json").err
    study = "study", path, "--truth", "fit.json", "--sizes", 88, "--replicates", 2, "--draws", 100, "--out", "study"
    assert mixcheck(*study).status == mixcheck(*study).status == 0
    assert json.loads(Path("study/study.json").read_text())["known"]["columns"] == {
        "no": pd.read_csv(path)["no"].tolist()
    }
    assert not comparisons.load_study("study").failures


def test_a_history_of_a_regression_is_checked(mixcheck, ethanol, dataset):
    fit = em.fit(dataset("ethanol"), em.Gaussian(), 2, predictors="no", accelerate=False)
    steps = [{name: value.tolist() for name, value in step.items()} for step in fit.steps[:5]]
    Path("right.json").write_text(json.dumps(steps))
    steps[3]["sds"][0] *= 1.01
    Path("wrong.json").write_text(json.dumps(steps))
    assert mixcheck("audit", *ethanol, "--history", "right.json").status == 0
    wrong = mixcheck("audit", *ethanol, "--history", "wrong.json", "--json", "-").json["steps"]
    assert (wrong["iteration"], wrong["parameter"]) == (3, "sds")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--family gaussian --family poisson", "each names its columns"),
        ("--family gaussian:no --columns no", "leave out --columns"),
        ("--family gaussian:no --family gamma:equivalence --trials 3", "--trials belongs to"),
        ("--family gamma --predictors no", "--class-predictors go with any"),
        ("--counts no", "give sampling weights as --case-weights"),
    ],
)
def test_refusals(mixcheck, ethanol, words, message):
    run = mixcheck("fit", ethanol[0], *words.split())
    assert (run.status, message in run.err) == (2, True), run.err
