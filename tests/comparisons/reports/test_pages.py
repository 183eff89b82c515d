"""The pages, as a real browser sees them."""

import html
import json
import os
import re
import runpy
import shutil
import subprocess
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import comparisons
import em
from comparisons.reports import selection_text, tables, wording

HOSTILE, JAPANESE = "<script>alert(1)</script> $x$", "待ち時間"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)

# A page allows no script, so the one that inspects it stands outside, and holds the page in a frame.
INSPECTOR = """<!doctype html><meta charset="utf-8"><iframe srcdoc="PAGE" width="1000"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const svg = image => new DOMParser().parseFromString(
    new TextDecoder().decode(Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0))), "image/svg+xml");
  const elements = [...all("*"), ...all("img").flatMap(image => [...svg(image).querySelectorAll("*")])];
  document.body.textContent = JSON.stringify({
    text: page.body.innerText,
    verdicts: all(".verdict").map(p => p.innerText),
    headings: all("h2").map(h => h.innerText),
    rows: all("tbody tr").map(row => [...row.cells].map(cell => cell.textContent)),
    widths: Object.fromEntries(all("img").map(image => [image.alt, image.naturalWidth])),
    labels: elements.filter(e => e.localName == "text").map(e => e.textContent),
    scripts: elements.filter(e => e.localName == "script").length,
    references: elements.flatMap(e => [...e.attributes]).filter(a => ["src", "href"].includes(a.localName))
      .map(a => a.value.slice(0, 40)),
    selectors: [...page.styleSheets].flatMap(sheet => [...sheet.cssRules])
      .flatMap(rule => rule.media ? [...rule.cssRules] : [rule]).flatMap(rule => rule.selectorText.split(", ")),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.fixture(scope="module")
def browse(tmp_path_factory):
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        pytest.skip("Chromium is not on PATH, and CHROMIUM is not set")

    def load(page):
        folder = tmp_path_factory.mktemp("browser")
        (folder / "page.html").write_text(INSPECTOR.replace("PAGE", html.escape(page)), encoding="utf-8")
        flags = [*FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
        if os.name == "posix" and os.geteuid() == 0:
            flags.append("--no-sandbox")
        done = subprocess.run(
            [program, *flags, (folder / "page.html").as_uri()], capture_output=True, encoding="utf-8", timeout=120
        )
        assert done.returncode == 0, done.stderr
        seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.S)[1]))
        assert all(seen["widths"].values()), "an image did not decode"
        assert all(reference.startswith(("data:", "#")) for reference in seen["references"])
        assert (seen["scripts"], seen["overflow"]) == (0, 0)
        return seen

    return load


def hostile_report():
    columns = dict(zip((HOSTILE, JAPANESE), comparisons.scenario("faithful").x.values(), strict=True))
    return comparisons.compare(columns, em.Gaussian(), 2, draws=500)


@pytest.fixture(scope="module")
def report():
    return hostile_report()


@pytest.fixture(scope="module")
def seen(browse, report):
    return browse(report.to_html(f"mixcheck compare --columns '{HOSTILE}'"))


def three_groups():
    return np.random.default_rng(0).normal([0, 10, 30], 1, (60, 3)).ravel()


def test_the_page_leads_with_both_verdicts(seen, report):
    assert seen["text"].startswith("EM result confirmed, posterior agrees")
    assert seen["verdicts"] == [
        f"EM result confirmed: {wording.em_sentence(report)}",
        f"Posterior agrees: {wording.posterior_sentence(report)}",
    ]


def test_the_evidence_follows(seen, report):
    assert seen["rows"][: len(report.table)] == tables.estimates(report.table).rows
    assert all(check.detail in seen["text"] for check in report.checks)
    assert list(seen["widths"]) == [
        "The data and the fit",
        "Log-likelihood by iteration",
        "The estimates side by side",
        "The chains before and after relabelling",
    ]


def test_the_page_ends_with_what_repeats_the_run(seen, report):
    ending = seen["text"].split("To repeat this run")[1]
    for part in (f"mixcheck compare --columns '{HOSTILE}'", "Seed\n0", wording.priors_sentence(report), "pymc "):
        assert part in ending


@pytest.mark.parametrize("name", [HOSTILE, JAPANESE])
def test_a_column_name_stays_text(seen, name):
    assert f"mean[1] {name}" in seen["text"]
    assert name in seen["labels"]


def test_a_page_warns_of_nothing_and_neither_reads_nor_changes_settings(report):
    with warnings.catch_warnings(action="error"):
        page = report.to_html()
    with matplotlib.rc_context({"font.size": 30, "svg.fonttype": "path"}):
        assert report.to_html() == page
        assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["svg.fonttype"]) == (30, "path")


def test_the_same_run_gives_the_same_bytes(report):
    assert hostile_report().to_html() == report.to_html()


def test_a_notebook_gets_one_element_with_styles_of_its_own(browse, report):
    fragment = report._repr_html_()
    assert fragment.startswith('<div class="mixcheck')
    assert "<body" not in fragment
    assert {selector.split()[0] for selector in browse(fragment)["selectors"]} == {".mixcheck"}


def test_the_bags_get_their_finding_and_their_ridge(browse):
    s = comparisons.scenario("bag-unknown")
    seen = browse(comparisons.compare(s.x, s.family, s.k, posterior=False, **s.options).to_html())
    assert "not_identifiable The data cannot determine the parameters" in seen["text"]
    assert "Where EM goes from several starts" in seen["widths"]
    assert "Label switching" not in seen["headings"]


def test_a_local_optimum_stands_beside_the_better_fit(browse):
    start = {"means": [0, 20], "variances": [1, 100]}
    report = comparisons.compare(three_groups(), em.Gaussian(), 2, start=start, posterior=False)
    seen = browse(report.to_html())
    assert seen["verdicts"][0].startswith("EM result refuted")
    levels = [f"{fit.log_likelihood:.3f}" for fit in (report.fit, report.better)]
    assert ["log-likelihood", *levels] in seen["rows"]
    assert "better fit" in seen["labels"]


def test_distinct_optima_and_modes_are_listed(browse):
    half = np.random.default_rng(0).normal([0, 10], 1, (30, 2))
    x = np.concatenate([half[:, 0], half[:, 1], -half[:, 1]])
    report = comparisons.compare(x, em.Gaussian(), 2, draws=200)
    rows = {row[0]: row[1:] for row in browse(report.to_html())["rows"]}
    assert rows["runs that reached it"][:2] == [str(optimum.hits) for optimum in report.fit.optima[:2]]
    assert rows["mass"][2:4] == [f"{mode.mass:.1%}" for mode in report.posterior.modes[:2]]


def test_an_audit_adds_offsets_and_the_predictive_check(browse):
    given = {"weights": [0.5, 0.5], "means": [-4.5, 5.5], "variances": [1.5, 15.5], "history": [-3500.5, -3100.5]}
    audit = comparisons.audit(comparisons.scenario("two-normals").x, given, em.Gaussian(), draws=500)
    seen = browse(audit.to_html())
    assert seen["text"].startswith("Audit: EM result refuted")
    assert audit.offsets and audit.predictive
    assert all(row in seen["rows"] for row in tables.offsets(audit).rows + tables.predictive(audit).rows)
    assert {"as given", "repaired"} <= set(seen["labels"])


def test_a_selection_shows_its_candidates_and_its_choice(browse):
    selection = comparisons.select(three_groups(), em.Gaussian(), range(1, 5))
    seen = browse(selection.to_html())
    assert seen["verdicts"] == [selection_text.sentence(selection)]
    assert seen["rows"] == selection_text.candidates(selection).rows
    assert list(seen["widths"]) == ["The criteria by K", "The data and BIC's choice"]


def test_a_selection_without_a_sound_fit_has_a_page_and_no_figure():
    page = comparisons.select([0, 1, 1], em.Binomial(), [2]).to_html()
    assert "No model has a sound fit" in page
    assert "<img" not in page


def test_one_component_has_no_labels_to_switch():
    page = comparisons.compare([1, 4, 2, 2, 0], em.Poisson(), 1, draws=500).to_html()
    assert "EM result confirmed" in page
    assert "Label switching" not in page


def test_a_family_from_outside_has_the_whole_page(browse):
    example = runpy.run_path(str(Path(em.__file__).parent.parent / "examples" / "weibull.py"))
    report = comparisons.compare(example["lifetimes"](300), example["Weibull"](), 2, draws=500)
    seen = browse(report.to_html())
    assert seen["rows"][: len(report.table)] == tables.estimates(report.table).rows
    assert len(seen["widths"]) == 4
    assert {"95% posterior band", "scale[1]", "shape[2]"} <= set(seen["labels"])
