import json

import pytest

from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, SETTINGS

TEXT = "Привет, мир\r\n"


@pytest.mark.quick
def test_the_files_that_the_build_names_are_backed_up_and_converted(machine, installed):
    write(installed / ".isdlc/isdlc.toml", '[[cache.extra]]\nname = "NOTES"\nfiles = ["a.txt"]\n')
    texts = {CONSTITUTION: TEXT, "a.txt": "Привет, заметки\r\n"}
    for path, text in texts.items():
        write(installed / path, text.encode("cp1251"))
    unrelated = write(installed / "docs/other.md", TEXT.encode("cp1251"))
    before = snapshot(installed)
    assert "+Привет" in machine.isdlc("update", "--from-encoding", "cp1251", "--dry-run").stdout
    assert snapshot(installed) == before

    machine.isdlc("update", "--from-encoding", "Windows-1251")
    assert {path: (installed / path).read_bytes().decode() for path in texts} == texts
    backups = set(snapshot(installed / ".isdlc/local/unconverted").values())
    assert backups == {text.encode("cp1251") for text in texts.values()}
    assert unrelated.read_bytes() == TEXT.encode("cp1251")
    assert (installed / CACHE).read_text().count("Привет") == 2


def test_a_named_file_is_converted_once_and_clears_the_way_for_init(machine, mini):
    write(mini / SETTINGS, '{"note": "café"}'.encode("utf-32"))
    assert "--from-encoding" in machine.isdlc("init", status=1).stderr
    for _ in range(2):
        machine.isdlc("update", "--from-encoding", "utf-32", SETTINGS)
    machine.isdlc("init")
    assert json.loads((mini / SETTINGS).read_bytes())["note"] == "café"


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"caf\xe9", "klingon"),
        (b"caf\xe9", "base64"),
        (b"caf\xe9", "ascii"),
        ("café".encode("utf-32"), "cp1252"),
    ],
)
def test_an_encoding_that_does_not_fit_changes_nothing(machine, mini, data, encoding):
    write(mini / CONSTITUTION, data)
    before = snapshot(mini)
    assert encoding in machine.isdlc("update", "--from-encoding", encoding, status=1).stderr
    assert snapshot(mini) == before


def test_a_linked_file_outside_is_left(machine, mini):
    outside = write(machine.home / "outside.md", b"caf\xe9")
    (mini / CONSTITUTION).unlink()
    (mini / CONSTITUTION).symlink_to(outside)
    assert machine.report("update", "--from-encoding", "cp1252")["changes"] == []
    assert outside.read_bytes() == b"caf\xe9"
