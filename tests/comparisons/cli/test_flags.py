"""A message names an option as its reader would type it."""

import argparse
import ast
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import comparisons
import em
from comparisons.cli.flags import as_flag
from comparisons.cli.main import parser

ROOT = Path(em.__file__).parent.parent


def keywords_named_in_messages():
    sources = [path for package in ("em", "comparisons") for path in (ROOT / package).rglob("*.py")]
    calls = [node for path in sources for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
    for call in calls:
        if ast.unparse(call.func).split(".")[-1] == "option" and isinstance(call.args[0], ast.Constant):
            yield call.args[0].value, False if ast.unparse(call.args[-1]) == "False" else None


def test_every_keyword_that_a_message_names_has_a_flag():
    [commands] = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    flags = {flag for command in commands.choices.values() for flag in command._option_string_actions}
    flags |= {action.metavar for action in commands.choices["study"]._get_positional_actions()}
    named = {as_flag(keyword, value) for keyword, value in keywords_named_in_messages()}
    assert {"--skip", "--json", "--first-label"} <= named <= flags


@pytest.mark.parametrize(
    ("keyword", "value", "words"),
    [
        ("max_iter", None, ["--max-iter"]),
        ("header", 0, ["--header", "0"]),
        ("accelerate", False, ["--plain"]),
        ("strict", True, ["--strict"]),
        ("decimal", ",", ["--decimal", ","]),
        ("columns", ["it's", "b c"], ["--columns", "it's,b c"]),
    ],
)
def test_a_flag_can_be_pasted_into_a_shell(keyword, value, words):
    assert shlex.split(as_flag(keyword, value)) == words


def test_a_cut_table_points_to_flags_or_to_methods(mixcheck):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)) + rng.choice([0, 6], (200, 1))
    np.savetxt("x.csv", x, delimiter=",")
    assert "are in --json and --html." in mixcheck("compare", "x.csv", "--no-posterior").out
    report = comparisons.compare(x, em.Gaussian(), 2, posterior=False)
    assert "are in `to_dict` and `to_html`." in str(report)
    assert not re.search(r"--[a-z]", str(report))


def test_the_reader_names_flags_to_the_command_and_keywords_to_python(mixcheck):
    Path("x.csv").write_text("x\n1\n2\n9\n")
    Path("steps.csv").write_text("weights_1,weights_2,rate_1,rate_2\n")
    assert "give --header 0" in mixcheck("audit", "x.csv", "--family=poisson", "--history=steps.csv").err
    with pytest.raises(em.InputError, match=r"give `header=0`.*No reading option applies to a history"):
        comparisons.check_history([1, 2, 9], "steps.csv", em.Poisson())
