import io
import random
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import em
from comparisons.files.reading import ReadOptions, read_table
from em.errors import InputError

XY = {"x": [1.5, -2.25, 3.0], "y": [10.0, 20.0, 35.0]}
BARE = {"column_1": XY["x"], "column_2": XY["y"]}
X = {"x": XY["x"]}
ROWS = "1.5,10\n-2.25,20\n3,35\n"
DITTO = 'x,s\n1,a\n2,"\n3,a\n4,"\n'
RAGGED = "x y\n1 2\n 5\n300 4\n"
SURVEY = "a,b\nSmoke?,Run?\n" + "yes,no\nno,yes\n" * 4
DECIMALS = [40.5 + i for i in range(8)]
SERIES = "0\n" + "".join(f"{x}\n" for x in DECIMALS)
YEARS = "town,1990\n" + "".join(f"a,{x}\n" for x in DECIMALS)
UNMEASURED = "s,x\ns0,lost\ns1,1.5\ns2,3\ns3,4\n"
ANSWERS = {"a": ["yes", "no"] * 4, "b": ["no", "yes"] * 4}


def values(table):
    return {name: [None if v != v else v for v in column.tolist()] for name, column in table.columns.items()}


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("x,y\n" + ROWS, XY, None),
        ("x,y\r\n1.5,10\r-2.25,20\n3,35", XY, None),
        (' x , "y"\n1.5 , "10"\n−2.25, ２０\n3e0, 35\n\n\n', XY, None),
        ("x,y,\n1.5,10,\n-2.25,20,\n3,35,\n,,\n", XY, None),
        ("x,y\n1.5,10,\n-2.25,20,\n3,35,\n", XY, None),
        ("x\ty\n1.5\t10\n-2.25\t20\n3\t35\n", XY, None),
        ("x|y\n1.5|10\n-2.25|20\n3|35\n", XY, None),
        ("x;y\n1,5;10\n-2,25;20\n3;35\n", XY, "decimal marks"),
        ("1,5;10\n-2,25;20\n3;35\n", BARE, "No header"),
        ("1,5\t10\n-2,25\t20\n3\t35\n", BARE, "decimal marks"),
        ('x,y\n"1,5",10\n"-2,25",20\n3,35\n', XY, "decimal marks"),
        ("    x   y\n  1.5  10\n-2.25  20\n    3  35\n", XY, "Spaces"),
        ("x y\n1,5 10\n-2,25 20\n3 35\n", XY, "decimal marks"),
        ("# x y\n1.5 10\n-2.25 20\n3 35\n", XY, "Spaces"),
        ("# x,y\n" + ROWS, XY, None),
        ("sep=;\nx;y\n1.5;10\n-2.25;20\n3;35\n", XY, "sep="),
        ("My study\n\nx,y\n" + ROWS, XY, "line 1 ('My study')"),
        ("My study,\nx,y\n" + ROWS, XY, "My study"),
        ("Rows,3\nBy,me\n\nx,y\n" + ROWS, XY, "Rows, 3"),
        ('# a,"quote\nx,y\n1.5,10\n# pause\n-2.25,20\n3,35\n', XY, "pause"),
        ("Size,Age\nx,y\n" + ROWS, XY, "Size, Age"),
        ("x,y\ncm,(years)\n" + ROWS, XY, "cm, (years)"),
        ("x,y\n1.5,10\n\n-2.25,20\n,\n3,35\n", XY, "blank: lines 3, 5"),
        ("x,y\n1.5,10\nx,y\n-2.25,20\n3,35\n", XY, "line 3"),
        ("x,y\n" + ROWS + "Total,65\n\nSource: me\n", XY, "Total, 65"),
        ("x,y\n1.5,10\n(2.25),20\n3,35\n", XY, "negative"),
        ("x,y\n$1.50,10%\n-$2.25,20%\n$3,35%\n", XY, "percent"),
        (ROWS, BARE, "No header"),
        ("x,y\n-,-\n" + ROWS, XY, "units: line 2"),
        ("x,y\nmg/dL,kPa\n" + ROWS, XY, "units: line 2"),
        ("x|y\n---:|:--\n1.5|10\n-2.25|20\n3|35\n", XY, "units: line 2"),
        ("s,x\nann,ND\nbob,1\ncy,2\n", {"s": ["ann", "bob", "cy"], "x": ["ND", 1, 2]}, None),
        ("s,t\n0|0,0|1\n0|1,0|1\n", {"s": ["0|0", "0|1"], "t": ["0|1", "0|1"]}, "header"),
        ("x|y\n1,5|10\n-2,25|20\n3,0|35\n", XY, "decimal marks"),
        ("q\n1.1\n1.10\n", {"q": [1.1, 1.1]}, "one value or level"),
        ("a b c\n1.5  2 3\n10.25 20 30\n", {"a": [1.5, 10.25], "b": [2, 20], "c": [3, 30]}, "Spaces"),
        ("x y\nr1 1.5  2\nr100 2  3\n", {"row_names": ["r1", "r100"], "x": [1.5, 2], "y": [2, 3]}, "row names"),
        (
            "body mass  wing len\n      1.5        10\n                 20\n        3        35\n",
            {"body mass": [1.5, None, 3], "wing len": XY["y"]},
            "Spaces",
        ),
        (
            "who     x    y\nAl Lee  1.5  10\nBo 2         20\nCecil   3    35\n",
            {"who": ["Al Lee", "Bo 2", "Cecil"], "x": [1.5, None, 3], "y": XY["y"]},
            "Spaces",
        ),
        ("My study\n# s t x\na b 1.5\nb a 2\n", {"s": ["a", "b"], "t": ["b", "a"], "x": [1.5, 2]}, "title"),
        ("NA\n1.5\n2\n", {"column_1": [None, 1.5, 2]}, "line 1 is data"),
        (
            "   x   y   z\n 1.5  10   1\n      20   2\n   3       3\n   4  35\n",
            {"x": [1.5, None, 3, 4], "y": [10, 20, None, 35], "z": [1, 2, 3, None]},
            "Spaces",
        ),
        (
            "who  x    y\nann  1.5  10\nbob       20\ncy   3    35\ndi   4    41\n",
            {"who": ["ann", "bob", "cy", "di"], "x": [1.5, None, 3, 4], "y": [10, 20, 35, 41]},
            "Spaces",
        ),
        ("x y\n1.5 10\n22222\n3 35\n", {"x": [1.5, 22222, 3], "y": [10, None, 35]}, "line 3"),
        ("Study, 2024\nBy me, today\nx;y\n1,5;10\n-2,25;20\n3,0;35\n", XY, "Study"),
        ("x,tags\n1,a;b\n2,c;d\n3,a;b\n", {"x": [1, 2, 3], "tags": ["a;b", "c;d", "a;b"]}, None),
        ('"x\n(cm)",y\n' + ROWS, {"x\n(cm)": XY["x"], "y": XY["y"]}, None),
        ('x,s\n1,"High St\nLeeds, UK"\n2,b\n', {"x": [1, 2], "s": ["High St\nLeeds, UK", "b"]}, None),
        (
            "a,b\n" + "y,n\nn,n\n" * 6 + "a,b\ny,n\n",
            {"a": ["y", "n"] * 6 + ["y"], "b": ["n"] * 13},
            "repeated header: line 14",
        ),
        ("x\n1.5\n-2.25\n3\n", X, None),
        ("x\n1,5\n-2,25\n3\n", X, "decimal marks"),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}, "decimal marks"),
        ("1,5\n-2,25\n3\n", {"column_1": XY["x"]}, "decimal marks"),
        ("Report 2024\nx\n1.5\n-2.25\n3\n", X, "Report 2024"),
        ("weight, kg\n1.5\n2.5\n", {"weight, kg": [1.5, 2.5]}, None),
        ("wait time\n1\n2\n", {"wait time": [1, 2]}, None),
        ("a,b\n1,5\n2,25\n", {"a": [1, 2], "b": [5, 25]}, None),
        ("s n\n5 100\n7 100\n", {"s": [5, 7], "n": [100, 100]}, "Spaces"),
        ("x\n1 234\n987\n2 500\n", {"x": [1234, 987, 2500]}, "thousands"),
        ('x,y\n"1,234",1.5\n987,2\n', {"x": [1234, 987], "y": [1.5, 2]}, "thousands"),
        ("x;y\n1.234;1,5\n987;1.002,5\n", {"x": [1234, 987], "y": [1.5, 1002.5]}, "thousands"),
        ("x;y\n3,600;79\n1,800;54\n", {"x": [3.6, 1.8], "y": [79, 54]}, "decimal marks"),
        ("x\n3.600\n1.800\n", {"x": [3.6, 1.8]}, None),
        ("x,y\n1.5,2\n3\n4.5,5\n", {"x": [1.5, 3, 4.5], "y": [2, None, 5]}, "line 3"),
        ("x,x\n1,2\n3,4\n", {"x": [1, 3], "x_2": [2, 4]}, "repeats"),
        ('"","x"\n"1",1.5\n"2",2.5\n', {"row_names": [1, 2], "x": [1.5, 2.5]}, None),
        ('"x"\n"a" 1.5\n"b" 2.5\n', {"row_names": ["a", "b"], "x": [1.5, 2.5]}, "row names"),
        (",0,1\n0,5,6\n1,7,8\n", {"row_names": [0, 1], "0": [5, 7], "1": [6, 8]}, "header"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", {"0": [1.5, 3.5], "1": [2.5, 4.5]}, "header"),
        ("town,2019,2020\na,1,5\nb,2,7\n", {"town": ["a", "b"], "2019": [1, 2], "2020": [5, 7]}, "header"),
        ("10mg,20mg\n1.5,2\n3,4\n", {"10mg": [1.5, 3], "20mg": [2, 4]}, "header"),
        ("#,x\n1,5.5\n2,6.5\n", {"#": [1, 2], "x": [5.5, 6.5]}, None),
        ("x\nNA\n1\nnone\ninf\n.\n2\n", {"x": [None, 1, None, np.inf, None, 2]}, None),
        ("x\nabout 5\n1\n2\n3\noops\n", {"x": ["about 5", 1, 2, 3, "oops"]}, None),
        ("x,y\noops,1\n2,3\n4,5\n6,7\n", {"x": ["oops", 2, 4, 6], "y": [1, 3, 5, 7]}, None),
        ("pain\nNone\nmild\nNA\n-\nNone\n", {"pain": ["None", "mild", None, "-", "None"]}, "header"),
        ("red\nblue\nRed\n", {"column_1": ["red", "blue", "Red"]}, "No header"),
        ("Draws\n\ncolour\nred\nblue\nred\n", {"colour": ["red", "blue", "red"]}, "Draws"),
        ("eyes\nlight blue\ndark brown\n", {"eyes": ["light blue", "dark brown"]}, "header"),
        ("a,b\nTRUE,yes\nFALSE,no\n", {"a": ["TRUE", "FALSE"], "b": ["yes", "no"]}, "header"),
        ("skill,n\ngood,5\npoor,3\naverage,4\n", {"skill": ["good", "poor", "average"], "n": [5, 3, 4]}, None),
    ],
)
def test_text_as_people_save_it(read, text, expected, note):
    table = read(text)
    assert values(table) == expected
    assert list(table.columns) == list(expected)
    assert note in " ".join(table.notes) if note else table.notes == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc_jp"])
def test_japanese_words(read, encoding):
    assert values(read(("色\n" + "赤\n青\n" * 20).encode(encoding))) == {"色": ["赤", "青"] * 20}


@pytest.mark.parametrize("first", ["# measured in 2023", "# coding: latin-1", "°", "€€€", "|", "[1]"])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("größe", e) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")] + [("t °C", "utf-8"), ("①", "utf-8")],
)
def test_what_the_text_says_does_not_decide_its_encoding(read, first, word, encoding):
    assert values(read(f"{first}\n{word}\n1.5\n2.5\n".encode(encoding))) == {word: [1.5, 2.5]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_western_words(read, encoding):
    table = read("größe,año €\n1.5,café\n2.5,thé\n".encode(encoding))
    assert values(table) == {"größe": [1.5, 2.5], "año €": ["café", "thé"]}
    assert any("cp1252" in note for note in table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("x\n1,234\n2,500\n", r"line 2.*'1,234'.*--decimal", {"decimal": "."}, {"x": [1234, 2500]}),
        ("x\n1,234\n2,500\n", r"line 2.*'1,234'.*--decimal", {"decimal": ","}, {"x": [1.234, 2.5]}),
        ("x\n908\n2.772\n", r"line 3.*'2.772'.*--decimal", {"decimal": ","}, {"x": [908, 2772]}),
        ("1,5\n2,25\n", r"line 1.*'1,5'.*--decimal", {"decimal": ","}, {"column_1": [1.5, 2.25]}),
        ("1,5\n2,25\n", "--delimiter", {"delimiter": ","}, {"column_1": [1, 2], "column_2": [5, 25]}),
        ("x\n1\n2\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, {"x": [1, 2]}),
        ("My draws\nc\n" + "a\nb\n" * 3, "line 2.*'c'.*--header 2", {"header": 2}, {"c": ["a", "b"] * 3}),
        ("x;n\n1.275;1\n1.400;5\n", "line 2.*'1.275'.*--decimal", {"decimal": "."}, {"x": [1.275, 1.4], "n": [1, 5]}),
        ("x;n\n1.275;1\n1.400;5\n", "line 2.*'1.275'.*--decimal", {"decimal": ","}, {"x": [1275, 1400], "n": [1, 5]}),
        (DITTO, "line 3.*down to 5.*--quotes text", {"quotes": "text"}, {"x": [1, 2, 3, 4], "s": ["a", '"'] * 2}),
        (DITTO, "line 3.*--quotes enclose", {"quotes": "enclose"}, {"x": [1, 2], "s": ["a", "3,a\n4,"]}),
        (
            'x\ts\n1\t"odd\n2\t2" long\n',
            "line 2.*--quotes",
            {"quotes": "text"},
            {"x": [1, 2], "s": ['"odd', '2" long']},
        ),
        ('x,s\n1,a\n2,"b\n3,a\n', "line 3.*--quotes text", {"quotes": "text"}, {"x": [1, 2, 3], "s": ["a", '"b', "a"]}),
        (RAGGED, "line 3.*--skip 3", {"skip": {3}}, {"x": [1, 300], "y": [2, 4]}),
        (RAGGED, "line 3.*--keep 3", {"keep": {3}}, {"x": [1, 5, 300], "y": [2, None, 4]}),
        (SURVEY, "line 2.*Smoke.*--skip 2", {"skip": {2}}, ANSWERS),
        (SURVEY, "--keep 2", {"keep": {2}}, {"a": ["Smoke?", *ANSWERS["a"]], "b": ["Run?", *ANSWERS["b"]]}),
        (SURVEY, "--header 2", {"header": 2}, {"Smoke?": ANSWERS["a"], "Run?": ANSWERS["b"]}),
        (SURVEY.replace("Smoke?,Run?\n", "") + "50%,60%\n", "line 10.*--skip 10", {"skip": {10}}, ANSWERS),
        ("My draws\nc\n" + "a\nb\n" * 3, "line 2.*--keep 2", {"header": 1}, {"My draws": ["c"] + ["a", "b"] * 3}),
        (SERIES, "line 1.*--header 1", {"header": 1}, {"0": DECIMALS}),
        (SERIES, "line 1.*--keep 1", {"keep": {1}}, {"column_1": [0, *DECIMALS]}),
        (YEARS, "line 1.*--header 1", {"header": 1}, {"town": ["a"] * 8, "1990": DECIMALS}),
        (
            UNMEASURED,
            "line 2.*--header 1 --skip 2",
            {"header": 1, "skip": {2}},
            {"s": ["s1", "s2", "s3"], "x": [1.5, 3, 4]},
        ),
        ("s,x\na,1\n# 2,5\nb,3\n", "line 3.*--skip 3", {"skip": {3}}, {"s": ["a", "b"], "x": [1, 3]}),
        ("s,x\na,1\nNote: b,3\n", "line 3.*--keep 3", {"keep": {3}}, {"s": ["a", "Note: b"], "x": [1, 3]}),
        ("s,x\na,1\nnot sure,\n", "line 3.*--keep 3", {"keep": {3}}, {"s": ["a", "not sure"], "x": [1, None]}),
        ("mass, kg\n1,5\n2,25\n", "line 2.*--decimal", {"decimal": ","}, {"mass, kg": [1.5, 2.25]}),
        ("red\n", "--header 0", {"header": 0}, {"column_1": ["red"]}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        values(read(content))
    assert values(read(content, **options)) == expected


@pytest.mark.parametrize("other", ["01.2023", "11.2023", "2023.11", "08.30"])
@pytest.mark.parametrize("last", ["960", "1.960"])
def test_a_date_or_a_time_does_not_show_the_decimal_mark(read, other, last):
    text = f"when;x\n{other};1.275\n{other};{last}\n"
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        read(text).columns["x"]
    assert read(text, decimal=",").columns["x"].tolist() == [1275, int(last.replace(".", ""))]


def test_every_line_is_data_or_has_its_reason(read):
    table = read("Title\n# note\nx,y\ncm,kg\n1.5,10\n\nx,y\n9,9\n-2.25,20\n3,35\nTotal,65\nSource: me\n", skip={8})
    assert table.positions.tolist() == [5, 9, 10]
    assert set(table.notes) == {
        "Skipped as a title: line 1 ('Title').",
        "Skipped as a comment: line 2 ('# note').",
        "Skipped as units: line 4 ('cm, kg').",
        "Skipped as blank: line 6.",
        "Skipped as a repeated header: line 7 ('x, y').",
        "Skipped as --skip asks: line 8 ('9, 9').",
        "Skipped as the total of other rows: line 11 ('Total, 65').",
        "Skipped as a remark: line 12 ('Source: me').",
    }


def test_keep_brings_back_a_comment_or_a_remark(read):
    table = read("s,x\na,1\n# 2,5\nb,3\nNew York\n", keep={3, 5})
    assert values(table) == {"s": ["a", "# 2", "b", "New York"], "x": [1, 5, 3, None]}


def test_header_option(read):
    assert values(read("junk\n7,8\n1,2\n3,4\n", header=2)) == {"7": [1, 3], "8": [2, 4]}


def test_an_ambiguous_column_is_refused_only_when_used(read):
    table = read('n,x\n1,"1,234"\n2,"2,500"\n')
    assert "x" in table.columns
    assert table.columns["n"].tolist() == [1, 2]


def test_place_counts_the_lines_of_the_file(read):
    table = read('Title\n\nx,note\n1,"two\nlines"\n\n2,b\n')
    assert [table.place(0), table.place(1)] == ["line 4", "line 7"]


def test_an_unlabelled_total_is_skipped_but_an_outlier_is_kept(read):
    rows = "x\n" + "".join(f"{n}\n" for n in range(1, 11))
    assert read(rows + "55\n").columns["x"].tolist() == list(range(1, 11))
    assert read(rows + "56\n").columns["x"][-1] == 56


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (" \n\n", {}, "empty"),
        ("x,y\n", {}, "no data"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x02", {}, "not .*text"),
        (b"PK\x03\x04junk", {}, "workbook"),
        (b"PAR1\x15junk", {}, "Parquet"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", {}, "line 3.*3 fields"),
        ('x,y\n1,a\n2,"b\n3,c\n', {}, "line 3.*quotation"),
        ("x\n50%\n0.5\n", {}, "line 3.*units"),
        ("x\n1\n", {"encoding": "martian"}, "--encoding"),
        ("x\n1\n", {"decimal": ";"}, "--decimal"),
        ("x\n1\n", {"delimiter": "::"}, "--delimiter"),
        ("x\n1\n", {"header": 9}, "--header"),
        ("x\n1\n", {"sheet": "a"}, "--sheet"),
    ],
)
def test_bad_input(read, content, options, message):
    with pytest.raises(InputError, match=message):
        values(read(content, **options))


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_missing_file_or_a_folder(tmp_path, name):
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / name)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"x,y\n{ROWS}".encode())))
    assert values(read_table("-")) == XY


@pytest.mark.parametrize(
    ("odd", "inserted"),
    [(None, None), ("", None), (",,", None), ("# pause", None), ("NA,1,a", None), ("oops,1,a", "oops"), ("7", 7)],
)
@pytest.mark.parametrize("european", [False, True])
def test_a_long_file_reads_like_a_short_one(read, odd, inserted, european):
    x = np.random.default_rng(0).normal(size=21_000).round(4).tolist()
    lines = ["Title", "x,n,word", *(f"{v},{i % 7},{'ab'[i % 2]}" for i, v in enumerate(x))]
    if odd is not None:
        lines.insert(5002, odd)
        x[5000:5000] = [inserted] if inserted or odd.startswith("NA") else []
    text = "\n".join(lines) + "\n"
    table = read(text.translate(str.maketrans(",.", ";,")) if european else text)
    assert values(table)["x"] == x
    assert table.columns["word"][-1] == "b"
    assert table.place(len(x) - 1) == f"line {len(lines)}"


@pytest.mark.parametrize("footer", ["55000", "\nTotal: 55000"])
def test_a_long_file_loses_its_total(read, footer):
    table = read("x\n" + "2\n3\n" * 11_000 + footer + "\n")
    assert table.columns["x"].tolist() == [2, 3] * 11_000
    assert "55000" in table.notes[-1]


def test_a_long_file_loses_its_padding_and_its_repeated_header(read):
    rows = " a ; 1,5 \n b ; NA \n" * 6_000
    assert values(read("s;x\n" + rows * 2)) == {"s": ["a", "b"] * 12_000, "x": [1.5, None] * 12_000}
    assert values(read(("s;x\n" + rows) * 2)) == values(read("s;x\n" + rows * 2))


def test_a_long_file_gets_the_same_questions_and_answers(read):
    lines = ["s;x", *["a;960", "b;12"] * 11_000]
    lines[5000], lines[6000], lines[6002] = "a;1.275", '";960', '";960'
    with pytest.raises(InputError, match=r"line 6001.*--quotes"):
        read("\n".join(lines))
    with pytest.raises(InputError, match=r"line 5001.*--decimal"):
        read("\n".join(lines), quotes="text").columns["x"]
    table = read("\n".join(lines), quotes="text", skip={2, 5001})
    assert (len(table.positions), set(table.columns["x"])) == (21_998, {12, 960})


@pytest.mark.parametrize("rows", [3, 30_000])
def test_clean_text_does_not_import_pandas(tmp_path, rows):
    path = tmp_path / "data.csv"
    path.write_text("x,y\n" + "1.5,2\n" * rows)
    script = (
        "import sys; from comparisons.files.reading import read_table; "
        "print(read_table(sys.argv[1]).columns['x'].sum(), 'pandas' in sys.modules, 'pyarrow' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert result.stdout.split() == [str(1.5 * rows), "False", str(rows > 3)]


def test_any_text_gives_a_table_or_an_input_error(read):
    pieces = ["1", "2.5", "234", "a", "NA", "Total", "#", "# ", '"', "-", " ", ",", ",", ";", "\t", "\n", "\n", "\n"]
    rng = random.Random(0)
    for _ in range(1000):
        try:
            table = read("".join(rng.choices(pieces, k=rng.randint(1, 25))))
            lengths = {len(column) for column in table.columns.values()}
        except InputError:
            continue
        assert lengths == {len(table.positions)}


def test_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "data.xlsx"
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], ["x", "ok", "n"], [1.234, True, 908], [None, False, "7"], [908, True, 2.772]]:
        sheet.append([None, *row])
    book.save(path)
    table = read_table(path)
    assert values(table) == {"x": [1.234, None, 908], "ok": ["TRUE", "FALSE", "TRUE"], "n": [908, 7, 2.772]}
    assert table.place(0) == "row 4"
    assert "'Data'" in table.notes[0]
    assert values(read_table(path, ReadOptions(sheet="2"))) == values(table)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(path, ReadOptions(sheet="Dat"))


def test_merged_cells_count_in_every_row_that_they_span(tmp_path):
    frame = pd.DataFrame({"a": list("ppqq"), "b": list("uvuv"), "n": [10, 17, 24, 12]})
    frame.set_index(["a", "b"]).to_excel(tmp_path / "data.xlsx")
    assert values(read_table(tmp_path / "data.xlsx")) == frame.to_dict("list")


def test_a_row_merged_across_the_table_is_a_heading(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [2020], [1.5, 10], [-2.25, 20], [2021], [3, 35]]:
        book.active.append(row)
    for cells in ("A2:B2", "A5:B5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "data.xlsx")
    table = read_table(tmp_path / "data.xlsx")
    assert values(table) == XY
    assert "a heading: rows 2 ('2020'), 5" in table.notes[1]


def test_unnamed_levels_of_an_index_are_not_fitted(read):
    frame = pd.concat([pd.DataFrame(XY), pd.DataFrame(XY) + 1], keys=["p", "q"])
    assert em.fit(read(frame.to_csv()).columns, em.Gaussian(), 1).model.family.columns == ("x", "y")


def test_an_ods_file_with_blanks_warns_of_merged_cells(tmp_path):
    def cell(text):
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    rows = "".join(f"<table:table-row>{cell(a)}{cell(b)}</table:table-row>" for a, b in ["gx", "a1", " 2"])
    with zipfile.ZipFile(tmp_path / "data.ods", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("content.xml", f'<office:body><table:table table:name="S">{rows}</table:table></office:body>')
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
    table = read_table(tmp_path / "data.ods")
    assert values(table) == {"g": ["a", None], "x": [1, 2]}
    assert "merged" in table.notes[1]


@pytest.mark.parametrize("index", [["animal"], ["animal", "visit"]])
def test_an_index_in_parquet_is_fitted_only_if_asked_for(tmp_path, index):
    frame = pd.DataFrame({"animal": [70, 3, 912, 55], "visit": [1, 2, 1, 3], "x": [1.5, 2, 4, 9]})
    frame[[*index, "x"]].set_index(index).to_parquet(tmp_path / "data.parquet")
    columns = read_table(tmp_path / "data.parquet").columns
    assert em.fit(columns, em.Gaussian(), 1).usage.left_out == dict.fromkeys(index, "the index")
    assert em.fit(columns, em.Gaussian(), 1, columns=["animal"]).parameters["means"].item() == pytest.approx(260)


@pytest.mark.filterwarnings("ignore:.*(escape sequence|deprecated|Reading `.npy`)")
@pytest.mark.parametrize("kind", ["npy", "parquet", "xlsx"])
def test_a_damaged_file_gives_a_table_or_an_input_error(read, kind):
    frame, stream = pd.DataFrame(XY | {"word": ["a", "b", "a"]}), io.BytesIO()
    if kind == "npy":
        np.save(stream, frame[["x", "y"]].to_numpy())
    else:
        (frame.to_parquet if kind == "parquet" else frame.to_excel)(stream)
    whole, rng, refused = stream.getvalue(), random.Random(0), 0
    for _ in range(200):
        at = rng.randrange(len(whole))
        try:
            values(read(whole[:at] + rng.randbytes(2) + whole[at + 2 :]))
        except InputError:
            refused += 1
        with pytest.raises(InputError):
            read(whole[: max(at, 8)])
    assert refused > 20


def test_parquet(tmp_path):
    columns = {"x": [1.5, None, 3], "ok": [True, False, True], "c": pd.Categorical(["赤", None, "青"])}
    pd.DataFrame(columns, index=[5, 9, 6]).to_parquet(tmp_path / "data.parquet")
    assert values(read_table(tmp_path / "data.parquet")) == {
        "x": [1.5, None, 3],
        "ok": ["TRUE", "FALSE", "TRUE"],
        "c": ["赤", None, "青"],
        "row_names": [5, 9, 6],
    }


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([1, 2]), {"column_1": [1, 2]}),
        (np.array([XY["x"], XY["y"]]).T, BARE),
        (np.array([(1.5, "red")], dtype=[("x", float), ("c", "U3")]), {"x": [1.5], "c": ["red"]}),
    ],
)
def test_npy(tmp_path, array, expected):
    np.save(tmp_path / "data.npy", array)
    assert values(read_table(tmp_path / "data.npy")) == expected


@pytest.mark.parametrize(("array", "message"), [(np.array([{}]), "pickled"), (np.ones((2, 2, 2)), "shape")])
def test_npy_that_is_no_table(tmp_path, array, message):
    np.save(tmp_path / "data.npy", array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "data.npy")
