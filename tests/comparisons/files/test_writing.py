import csv
import os

import pytest

from comparisons.files.writing import check_outputs, write_csv
from em import write_whole
from em.errors import InputError


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["absent/out.json"], "no folder"),
        (["."], "is a folder"),
        (["data.csv"], "the input"),
        (["soft.csv"], "the input"),
        (["hard.csv"], "the input"),
        (["out.json", "sub/../out.json"], "another output"),
    ],
)
def test_bad_outputs_are_refused(tmp_path, outputs, message):
    data = tmp_path / "data.csv"
    data.write_text("x")
    (tmp_path / "sub").mkdir()
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    with pytest.raises(InputError, match=message):
        check_outputs([tmp_path / name for name in outputs], [data])


def test_a_read_only_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # permission bits do not bind the superuser
    with pytest.raises(InputError, match="read-only"):
        check_outputs([tmp_path / "out.json"], [])


def test_checking_writes_nothing(tmp_path):
    check_outputs([tmp_path / "a.json", tmp_path / "b.html"], [tmp_path / "data.csv"])
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_whole(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_two_writers_do_not_mix_and_permissions_are_normal(tmp_path):
    path, plain = tmp_path / "out.txt", tmp_path / "plain.txt"
    plain.touch()
    with write_whole(path) as first, write_whole(path) as second:
        first.write_text("first")
        second.write_text("second")
    assert path.read_text() == "first"
    assert path.stat().st_mode == plain.stat().st_mode


def test_a_link_is_written_through(tmp_path):
    link = tmp_path / "link"
    link.symlink_to(tmp_path / "real")
    with write_whole(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_pipe_is_written_into_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    check_outputs([pipe, pipe], [])
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with write_whole(pipe) as draft:
            draft.write_text("new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, ["=1+1", "色"], [[-1.5, "-2e-3"], ["-a", " @b"], ["+1+1", "a,b"]])
    assert list(csv.reader(path.read_text("utf-8").splitlines())) == [
        ["'=1+1", "色"],
        ["-1.5", "-2e-3"],
        ["'-a", "' @b"],
        ["'+1+1", "a,b"],
    ]
