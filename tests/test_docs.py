"""The examples, and every example in the docs, run as written in an empty folder."""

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
