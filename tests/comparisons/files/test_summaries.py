import re
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest

from em.errors import InputError

X = np.random.default_rng(3).normal(np.repeat([40, 70], 18), 6).round(1)
ROWS = [f"p{i},{value}" for i, value in enumerate(X)]
TOTAL, MEAN, SD = f"{X.sum():.1f}", f"{X.mean():.2f}", f"{X.std(ddof=1):.2f}"


def text(rows):
    return "\n".join(["name,x", *rows]) + "\n"


def in_groups(label, statistic, size=12, first=False):
    rows = []
    for start in range(0, len(X), size):
        group, summary = ROWS[start : start + size], f"{label},{statistic(X[start : start + size]):.1f}"
        rows += [summary, *group] if first else [*group, summary]
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, f"Total,{TOTAL}"],
        [*ROWS, f"Yhteensä,{TOTAL}"],
        [*ROWS, f",{TOTAL}"],
        [*ROWS, f"Total,{X.sum() + 0.2:.1f}"],
        [f"Grand total,{TOTAL}", *ROWS],
        [*ROWS, f"Average,{MEAN}"],
        [*ROWS, f"Promedio,{MEAN}"],
        [*ROWS, f"Mean (SD),{MEAN} ({SD})"],
        [f"Mean,{MEAN}", f"SD,{SD}", *ROWS],
        [*ROWS, "", f"Mean,{X.mean():.1f}", f"Std. Dev.,{X.std():.1f}"],
    ],
)
def test_a_summary_is_skipped_with_a_note_unless_kept(read, rows):
    table, lines = read(text(rows)), [n for n, row in enumerate(rows, 2) if row and row not in ROWS]
    assert table.columns["x"].tolist() == X.tolist()
    assert all(f" {n} (" in " ".join(table.notes) for n in lines)
    assert "of other rows" in table.notes[-1]
    assert len(read(text(rows), keep=set(lines)).positions) == len(X) + len(lines)


@pytest.mark.parametrize(
    "rows",
    [
        [f"Yhteensä,{TOTAL}", *ROWS],
        [*ROWS, f"Keskiarvo,{MEAN}"],
        [*ROWS, f"Keskiarvo,{MEAN}", f"Hajonta,{SD}"],
        [*ROWS, "", f"Mediaani,{np.median(X):.2f}"],
        [*ROWS, f"Max,{X.max()}"],
        [*ROWS, f"Mean,{X.mean():.0f}"],
        [*ROWS, f"Total,{X.sum() - 50:.1f}"],
        [*ROWS, "", "Mean,47.3"],
        [*ROWS, f"Mean A,{X[:18].mean():.1f}", f"Mean B,{X[18:].mean():.1f}"],
        [*ROWS[:9], f"Sum,{TOTAL}", *ROWS[9:]],
        [*in_groups("Subtotal", np.sum), f"Total,{TOTAL}"],
        in_groups("North total", np.sum, size=3),
        in_groups("Subtotal", np.sum, first=True),
        in_groups("Mean", np.mean),
        in_groups("Välisumma", np.sum),
        in_groups("", np.sum, size=4),
        in_groups("Keskiarvo", np.mean),
        [row.replace("?", f"g{i}") for i, row in enumerate(in_groups("?", np.sum, first=True))],
        [row.replace("?", f"g{i}") for i, row in enumerate(in_groups("?", np.sum, size=2))],
        [*ROWS[:17], f"World,{TOTAL}", *ROWS[17:]],
        [*in_groups("", np.sum), f",{TOTAL}"],
    ],
)
def test_a_doubtful_row_is_asked_about_and_either_answer_settles_it(read, rows):
    with pytest.raises(InputError, match=r"line \d+ .* may be") as asked:
        read(text(rows))
    lines = set(map(int, re.search(r"--skip ([\d,]+) .* --keep \1 ", str(asked.value))[1].split(",")))
    assert read(text(rows), skip=lines).columns["x"].tolist() == X.tolist()
    assert len(read(text(rows), keep=lines).positions) == sum(map(bool, rows))


@pytest.mark.parametrize("label", ["SD", "Total", "Mean", "Max", "N"])
@pytest.mark.parametrize("at", [0, 17, len(X) - 1])
@pytest.mark.parametrize("below", [[], [f"Total sum,{TOTAL}"], [f"Average,{MEAN}", f"Std Dev,{SD}"]])
def test_a_label_alone_makes_no_summary(read, label, at, below):
    rows = [f"{label},{X[at]}" if i == at else row for i, row in enumerate(ROWS)]
    assert read(text(rows + below)).columns["x"].tolist() == X.tolist()


@pytest.mark.parametrize("label", ["p99", "SD"])
@pytest.mark.parametrize("value", [X.min(), X.max(), np.median(X).round(1), X.mean().round(1)])
def test_an_ordinary_row_that_matches_by_chance_is_data(read, label, value):
    assert read(text([*ROWS, f"{label},{value}"])).columns["x"].tolist() == [*X, value]


@pytest.mark.parametrize(
    "rows", [["a,1"] * 8 + ["a,8"], ["poor,3", "good,5", "fine,4", "average,4"], ["a,1", "b,3", "c,2", "Max,3"]]
)
def test_small_whole_numbers_are_never_dropped_unasked(read, rows):
    with pytest.raises(InputError, match=f"--keep {len(rows) + 1}"):
        read(text(rows))


def test_a_short_sum_is_skipped_only_if_labelled_as_one(read):
    assert len(read(text(["a,10", "b,20", "Total,30"])).positions) == 2
    assert len(read(text(["a,10", "b,20", "SD,30"])).positions) == 3


def test_a_rating_called_average_is_a_level(read):
    rng = np.random.default_rng(0)
    rows = [
        f"{rating},{n}" for rating, n in zip(["poor", "average", "good", "best"] * 20, rng.poisson(3, 80), strict=True)
    ]
    assert len(read(text(rows)).positions) == 80


@pytest.mark.parametrize("last", ["CV,0.32", f"Mean of some,{X.mean() - 0.1:.1f}"])
def test_a_row_below_a_summary_is_asked_about(read, last):
    rows = [*ROWS, f"Mean,{MEAN}", last]
    with pytest.raises(InputError, match=r"line 39 .*--skip 39 "):
        read(text(rows))
    assert read(text(rows), skip={39}).columns["x"].tolist() == X.tolist()


def test_a_count_and_extremes_beside_a_mean_are_asked_about(read):
    rows = [*ROWS, f"n,{len(X)}", f"mean,{MEAN}", f"median,{np.median(X):.2f}", f"min,{X.min()}", f"max,{X.max()}"]
    with pytest.raises(InputError, match="--skip 38,41,42 "):
        read(text(rows))
    assert read(text(rows), skip={38, 41, 42}).columns["x"].tolist() == X.tolist()


def test_quartiles_among_row_numbers_are_asked_about(read):
    frame = pd.DataFrame({"x": X})
    described = pd.concat([frame, frame.describe()]).to_csv()
    with pytest.raises(InputError, match="--skip 38,39,40,41,42,43,44,45 "):
        read(described)
    assert read(described, skip=set(range(38, 46))).columns["x"].tolist() == X.tolist()


def test_unlabelled_rows_of_several_columns(read):
    x = np.random.default_rng(0).normal(50, 9, (30, 3)).round(1)
    lines = ["a,b,c", *(",".join(map(str, row)) for row in np.vstack([x, x.mean(0), x.std(0)]).round(1))]
    with pytest.raises(InputError, match=r"line 32.*mean.*--skip 32,33"):
        read("\n".join(lines))


@pytest.mark.parametrize("seed", range(100))
def test_clean_samples_are_read_whole(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([5, 12, 40, 200]), rng.integers(1, 4)
    x = [rng.normal(3, 2, shape).round(2), rng.poisson(2, shape), rng.integers(1, 6, shape), rng.lognormal(0, 2, shape)]
    names = [["".join(rng.choice(list(ascii_lowercase), 6)) for _ in range(shape[0])], rng.choice(["u", "v"], shape[0])]
    rows = [",".join([name, *map(str, row)]) for name, row in zip(names[seed % 2], x[seed // 2 % 4], strict=True)]
    assert len(read("\n".join([",".join("nxyz"[: shape[1] + 1]), *rows])).positions) == shape[0]
