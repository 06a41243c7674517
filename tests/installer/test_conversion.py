import json

import pytest

from isdlc_cache import config
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, EXTERNAL_MANIFEST, SETTINGS

TEXT = "Привет, мир\r\n"
GOAL = "session-context/CLAUDE-soul-purpose.md"


@pytest.mark.quick
def test_every_kind_of_file_is_backed_up_and_converted(machine, installed):
    extra = '# Мой\n[[cache.extra]]\nname = "NOTES"\nfiles = ["notes.txt"]\n'
    texts = dict.fromkeys([CONSTITUTION, GOAL, ".isdlc/prompts/a.md"], TEXT) | {
        "notes.txt": "Привет, заметки\r\n",
        ".isdlc/isdlc.toml": extra,
        ".isdlc/pipelines/a.yaml": "# Мой\n",
        EXTERNAL_MANIFEST: '{"note": "Мой", "skills": []}',
        config.user_file(): "# Мой\n",
    }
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


@pytest.mark.parametrize(
    ("client", "path"), [("claude", SETTINGS), ("gemini", ".gemini/settings.json")]
)
def test_it_clears_the_way_for_init(machine, mini, client, path):
    write(mini / path, '{"note": "café"}'.encode("utf-32"))
    assert "--from-encoding" in machine.isdlc("init", "--client", client, status=1).stderr
    machine.isdlc("update", "--from-encoding", "utf-32")
    machine.isdlc("init", "--client", client)
    assert json.loads((mini / path).read_text())["note"] == "café"


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        (b"caf\xe9", "klingon", "unknown encoding"),
        (b"caf\xe9", "base64", "unknown encoding"),
        (b"caf\xe9", "ascii", "not valid ascii"),
        (b"caf\xe9", "utf-16", "which is not utf-16"),
        (b"\x93quoted\x94", "latin-1", "control characters"),
        ("naïve ".encode() + b"caf\xe9", "cp1252", "mostly UTF-8"),
        ("café".encode("utf-32"), "cp1252", "which is not cp1252"),
    ],
)
def test_an_encoding_that_does_not_fit_changes_nothing(machine, mini, data, encoding, cause):
    write(mini / CONSTITUTION, data)
    before = snapshot(mini)
    assert cause in machine.isdlc("update", "--from-encoding", encoding, status=1).stderr
    assert snapshot(mini) == before


def test_a_linked_file_outside_is_left(machine, mini):
    outside = write(machine.home / "outside.md", b"caf\xe9")
    (mini / CONSTITUTION).unlink()
    (mini / CONSTITUTION).symlink_to(outside)
    machine.isdlc("update", "--from-encoding", "cp1252", status=1)
    assert outside.read_bytes() == b"caf\xe9"
