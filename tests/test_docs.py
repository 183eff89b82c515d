"""The examples, and every example in the docs, run as written in an empty folder."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import comparisons
from comparisons.cli.main import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAST_LINES = {
    "audit_scikit_learn.py": "Repaired: -1140.55 to -1126.32",
    "bags.py": "Identifiable: False True",
    "old_faithful.py": "Verdicts: confirmed agrees",
    "weibull.py": "Verdicts: confirmed agrees",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page, language):
    lines = "\n".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    return [
        shlex.split(line.split("mixcheck ", 1)[1], comments=True)
        for line in lines
        if re.match(r"(\$ |uv run )?mixcheck ", line)
    ]


def pages_with(find):
    return pytest.mark.parametrize("page", [page for page in PAGES if find(page)], ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The docs' commands use `faithful.csv`."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(comparisons.scenario("faithful").x).to_csv("faithful.csv", index=False)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_example_scripts(script, folder, capsys):
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1] == LAST_LINES[script.name]


@pages_with(lambda page: blocks(page, "python"))
def test_python_blocks(page, folder):
    """A line such as `expression  # -> value` must give that value."""
    code = re.sub(
        r"^(\S.*?)  # -> (.*)$",
        r"assert (found := (\1)) == \2, found",
        "\n".join(blocks(page, "python")),
        flags=re.MULTILINE,
    )
    names = {}
    exec(compile(code, page.name, "exec"), names)
    assert len(names) > 1


@pages_with(lambda page: commands(page, "console"))
def test_console_blocks_run(page, folder, mixcheck):
    for words in commands(page, "console"):
        assert mixcheck(*words).status == 0, words


@pages_with(lambda page: commands(page, "sh"))
def test_other_commands_parse(page):
    for words in commands(page, "sh"):
        assert callable(parser().parse_args(words).run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_option_is_documented():
    (group,) = parser()._subparsers._group_actions
    options = {option for command in group.choices.values() for option in command._option_string_actions} - {
        "-h",
        "--help",
    }
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert {option for option in options if option not in text} == set()


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with mclust, mixtools and jsonlite")
def test_the_r_exports(folder, mixcheck):
    subprocess.run(
        ["Rscript", "-e", "source('/dev/stdin')"],
        input="\n".join(blocks(ROOT / "docs" / "auditing.md", "r")),
        text=True,
        check=True,
    )
    mclust, mixtools = (
        mixcheck("audit", "faithful.csv", "--fit", f"{name}.json", "--no-posterior", "--json", "-").json
        for name in ("mclust", "mixtools")
    )
    assert "mclust's sign: here it is 2314" in " ".join(mclust["notes"])
    assert (mclust["verdict"]["em"], mclust["repaired"]["log_likelihood"]) == (
        "close",
        pytest.approx(-1126.315928, abs=1e-5),
    )
    assert (mixtools["verdict"]["em"], mixtools["fit"]["log_likelihood"]) == (
        "confirmed",
        pytest.approx(-1034.00175, abs=1e-4),
    )
    assert mixcheck("audit", "faithful.csv", "--columns", "waiting", "--history", "history.csv").status == 0


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with mclust, mixtools and jsonlite")
def test_the_export_takes_every_kind_of_mclust_fit(folder, mixcheck):
    fits = """
    for (name in mclust.options("emModelNames")) write_mclust(Mclust(x, 2, name, verbose = FALSE), paste0("m", name))
    for (name in c("E", "V")) write_mclust(Mclust(x$waiting, 2, name, verbose = FALSE), paste0("w", name))
    for (name in c("EII", "EEI", "VVV")) write_mclust(Mclust(x, 1, name, verbose = FALSE), paste0("m1", name))
    write_mclust(Mclust(x["waiting"], 1, verbose = FALSE), "w1")
    write_mclust(Mclust(x, 2, "VVV", control = emControl(equalPro = TRUE), verbose = FALSE), "mEqual")
    """
    export, *_ = blocks(ROOT / "docs" / "auditing.md", "r")
    subprocess.run(["Rscript", "-e", "source('/dev/stdin')"], input=export + fits, text=True, check=True)
    paths = [path for path in Path().glob("[mw]*") if not path.suffix]
    assert len(paths) == 21
    for path in paths:
        columns = "waiting" if path.name.startswith("w") else "eruptions,waiting"
        run = mixcheck("audit", "faithful.csv", "--columns", columns, "--fit", path, "--no-posterior", "--json", "-")
        assert run.json, (path, run.err)
        short = run.json["repaired"]["log_likelihood"] - run.json["fit"]["log_likelihood"]
        assert run.json["verdict"]["em"] in (("confirmed", "close") if short < 0.125 else ("refuted",)), path
        assert "wrong_likelihood" not in run.json["verdict"]["causes"], path
        assert "has mclust's sign" in " ".join(run.json["notes"]), path


def exported(rscript, package, fits, mixcheck):
    """The audit of each fit that an R script writes with the docs' exports, by its name."""
    loads = [rscript, "-e", f"library({package}); library(jsonlite)"]
    if not shutil.which(rscript) or subprocess.run(loads, capture_output=True).returncode:
        pytest.skip(f"needs R with {package} and jsonlite")
    (exports,) = (block for block in blocks(ROOT / "docs" / "auditing.md", "r") if "write_audit" in block)
    script = "\n".join([f"library({package})", f"data_folder <- '{ROOT / 'tests' / 'data'}'", exports, fits])
    Path("fits.R").write_text(script, encoding="utf-8")
    subprocess.run([rscript, "fits.R"], check=True)
    reports = {}
    for path in Path().glob("*.json"):
        run = mixcheck("audit", path.with_suffix(".csv"), "--fit", path, "--no-posterior", "--json", "-")
        assert run.json, (path, run.err)
        claim = json.loads(path.read_text())["log_likelihood"]
        assert run.json["fit"]["log_likelihood"] == pytest.approx(claim, abs=1e-6), path
        reports[path.stem] = run.json
    return reports


def verdicts(reports):
    return {name: (report["verdict"]["em"], *report["verdict"]["causes"]) for name, report in reports.items()}


def test_the_flexmix_export(mixcheck):
    fits = """
    ethanol <- read.csv(file.path(data_folder, "ethanol.csv"))
    data(betablocker, patent)
    rich <- 1 + (ethanol$equivalence > 0.92)
    tight <- list(tolerance = 1e-12, iter.max = 5000)
    export <- function(name, formula, data, ...) write_flexmix(flexmix(formula, data, ...), data, name)

    export("lines", equivalence ~ no, ethanol, cluster = rich)
    export("unfinished", equivalence ~ no, ethanol, cluster = rich, control = list(iter.max = 1))
    export("no slopes", equivalence ~ 1, ethanol, cluster = rich, control = tight)
    export("one line", equivalence ~ no, ethanol, k = 1)

    betablocker$Treatment <- relevel(betablocker$Treatment, "Treated")
    deaths <- cbind(Deaths, Total - Deaths) ~ Treatment
    risky <- 1 + with(betablocker, Deaths / Total > 0.1)
    export("logistic", deaths, betablocker, cluster = risky, model = FLXMRglm(family = "binomial"), control = tight)
    export("weighted", deaths, betablocker, cluster = risky, model = FLXMRglm(family = "binomial"), control = tight,
           weights = rep(1:2, 22))
    export("offset", Deaths ~ Treatment, betablocker, cluster = risky, control = tight,
           model = FLXMRglm(family = "poisson", offset = log(betablocker$Total)))
    export("concomitant", Patents ~ lgRD, patent, cluster = 1 + (patent$Patents > exp(patent$lgRD + 1)),
           model = FLXMRglm(family = "poisson"), concomitant = FLXPmultinom(~ log(RDS)), control = tight)

    refused <- function(...) inherits(try(export("refused", ...), silent = TRUE), "try-error")
    stopifnot(
      refused(equivalence ~ no - 1, ethanol, cluster = rich),
      refused(equivalence ~ no, ethanol, cluster = rich, model = FLXMRglm(family = "Gamma")),
      refused(equivalence ~ 1, ethanol, cluster = rich, model = FLXMRglmfix(fixed = ~ no)),
      refused(equivalence ~ no, within(ethanol, no[1] <- NA), cluster = rich),
      refused(equivalence ~ no, within(ethanol, equivalence[1] <- NA), cluster = rich),
      refused(update(deaths, . ~ . | Center), betablocker, k = 2, model = FLXMRglm(family = "binomial"))
    )
    """
    reports = exported("Rscript", "flexmix", fits, mixcheck)
    assert verdicts(reports) == {
        "lines": ("close", "denominator"),
        "unfinished": ("refuted", "stopped_early"),
        "no slopes": ("close", "denominator"),
        "one line": ("close", "denominator"),
        "logistic": ("confirmed",),
        "weighted": ("confirmed",),
        "offset": ("confirmed",),
        "concomitant": ("confirmed",),
    }
    levels = [reports["lines"][which]["log_likelihood"] for which in ("fit", "repaired")]
    assert levels == pytest.approx([122.025, 122.038], abs=5e-4)


def test_the_polca_export(mixcheck):
    fits = """
    cheating <- read.csv(file.path(data_folder, "cheating.csv"))
    items <- cbind(LIEEXAM, LIEPAPER, FRAUD, COPYEXAM) ~ 1
    export <- function(name, formula, data, ...) {
      start <- rep(list(rbind(c(0.9, 0.1), c(0.5, 0.5))), 4)
      write_polca(poLCA(formula, data, ..., probs.start = start, verbose = FALSE), name)
    }
    blanks <- within(cheating, FRAUD[seq(10, 300, 10)] <- NA)
    words <- within(cheating, {
      FRAUD <- factor(FRAUD, labels = c("never", "at times"))
      GPA <- factor(GPA > 1, labels = c("low", "high"))
    })

    export("plain", items, cheating)
    export("unfinished", items, cheating, maxiter = 2)
    export("one class", items, within(cheating, FRAUD <- 2 * FRAUD), nclass = 1)
    export("covariate", update(items, ~ GPA), cheating)
    export("factors", update(items, ~ GPA), words)
    export("blanks dropped", update(items, ~ GPA), blanks)
    export("blanks kept", update(items, ~ GPA), blanks, na.rm = FALSE)
    """
    reports = exported(os.environ.get("POLCA_RSCRIPT", "Rscript"), "poLCA", fits, mixcheck)
    sound = ("plain", "one class", "covariate", "factors", "blanks dropped", "blanks kept")
    assert verdicts(reports) == dict.fromkeys(sound, ("confirmed",)) | {"unfinished": ("refuted", "stopped_early")}
    assert reports["covariate"]["fit"]["log_likelihood"] == pytest.approx(-429.638384, abs=1e-5)
    assert [len(pd.read_csv(f"{name}.csv")) for name in ("plain", "blanks kept", "blanks dropped")] == [319, 315, 285]
