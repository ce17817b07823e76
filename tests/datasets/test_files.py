"""Reading within limits, and writing without losing anything."""

import os
import stat

import pytest

from partopt import InputError
from partopt.datasets import files, results
from partopt.datasets.files import check_output, read_text, replacing, write_atomic


def test_unreadable_files(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\3\4\x14\0\0\0" + bytes(range(256)))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(257 * 2**20)
    for name, message in (
        ("missing.csv", "cannot be read"),
        (".", "cannot be read"),
        ("a\0b", "not a file name"),
        ("book.xlsx", "not a text file"),
        ("huge.csv", "larger than 256 MB"),
    ):
        with pytest.raises(InputError, match=message):
            read_text(tmp_path / name)


def test_a_late_accent_is_decoded(tmp_path):
    text = "layer,1,2\n" * 50_000 + "entrée,1,2\n"
    for encoding in ("utf-8", "cp1252"):
        (tmp_path / "f").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "f") == text


def test_too_many_values_are_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TOML_VALUES", 2)
    monkeypatch.setattr(results, "MAX_JSON_CONTAINERS", 2)
    (tmp_path / "f").write_text("[[[")
    for reader in (files.read_toml, results.read_json):
        with pytest.raises(InputError, match="more than 2 "):
            reader(tmp_path / "f")


def test_bad_outputs_are_refused_and_leave_nothing(tmp_path):
    model = tmp_path / "model.csv"
    model.write_text("kept")
    (tmp_path / "link.csv").symlink_to(model)
    (tmp_path / "hard.csv").hardlink_to(model)
    os.mkfifo(tmp_path / "pipe")
    before = set(tmp_path.iterdir())
    for name, message in (
        ("model.csv", "is an input"),
        ("link.csv", "is an input"),
        ("hard.csv", "is an input"),
        (".", "is a folder"),
        ("new/", "is a folder"),
        ("pipe", "cannot be replaced"),
        ("missing/plan.json", "cannot be written"),
        ("x" * 300, "cannot be written"),
    ):
        with pytest.raises(InputError, match=message):
            check_output(f"{tmp_path}/{name}", [None, "resnet50", model])
    with pytest.raises(InputError, match="cannot be replaced"):
        write_atomic(tmp_path / "pipe", "text")
    check_output(tmp_path / "plan.json", [model])
    assert (set(tmp_path.iterdir()), model.read_text()) == (before, "kept")


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "plan.json"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "plan.json", tmp_path / "latest.json"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomic(link, "新")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == ("新".encode(), 0o600)
