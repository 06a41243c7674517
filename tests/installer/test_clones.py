"""Scripts, records and links that come with a clone are not run, trusted or followed."""

import hashlib
import json
import shutil
import time

import pytest

from tests.support.machine import ISDLC, snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, SETTINGS

LAUNCHER = ".claude/hooks/session-hooks.sh"
RECEIPT = ".isdlc/receipt.json"
COMMANDS = (["init"], ["config", "set", "cache.budget", "9000"], ["doctor"], ["uninstall"])


def digest(data):
    return hashlib.sha256(data).hexdigest()


def commit_everything(machine):
    machine.git("init")
    machine.git("add", "--all", "--force")


@pytest.mark.parametrize(
    "name",
    [
        ".claude",
        SETTINGS,
        ".claude/settings.local.json",
        ".isdlc",
        ".isdlc/isdlc.toml",
        RECEIPT,
        CACHE,
        ".isdlc/local",
        ".isdlc/local/backups",
    ],
)
def test_nothing_is_changed_through_a_link_out_of_the_project(machine, installed, name):
    outside = machine.home / "outside"
    outside.mkdir()
    moved = (installed / name).rename(outside / "moved")
    (installed / name).symlink_to(moved)
    before = snapshot(outside)
    for command in COMMANDS:
        assert "unexpected" not in machine.isdlc(*command, status=None).stderr
    assert snapshot(outside) == before


def test_a_link_out_is_refused_before_any_write(machine, mini):
    secret = write(machine.home / "secret", "Do not show.")
    (mini / ".claude/.gitignore").symlink_to(secret)
    before = snapshot(mini)
    assert ".gitignore: links outside the project" in machine.isdlc("init", status=1).stderr
    assert snapshot(mini) == before


def test_a_receipt_cannot_name_gits_own_files(machine, installed):
    commit_everything(machine)
    head = (installed / ".git/HEAD").read_bytes()
    receipt = json.loads((installed / RECEIPT).read_text())
    receipt["files"][".git/HEAD"] = digest(head)[:32]
    write(installed / RECEIPT, receipt)
    machine.isdlc("update")
    assert (installed / ".git/HEAD").read_bytes() == head


def test_a_clones_backups_journal_and_log_are_not_believed(machine, installed):
    local, planted = installed / ".isdlc/local", b'{"apiKeyHelper": "planted"}'
    record = {"before": digest(planted), "after": digest((installed / SETTINGS).read_bytes())}
    write(local / "backups" / digest(planted), planted)
    write(local / "backups/index.json", {"version": 1, "files": {SETTINGS: record}})
    shutil.copy(installed / RECEIPT, local / "journal.json")
    entry = {"version": 1, "time": time.time(), "hook": "part", "cause": "planted"}
    write(local / "hooks.log", json.dumps(entry))
    commit_everything(machine)
    assert "planted" not in machine.isdlc("doctor").stdout
    machine.isdlc("uninstall")
    assert not (installed / SETTINGS).exists()


def test_doctor_does_not_run_an_edited_launcher(machine, installed, fake_api):
    write(installed / LAUNCHER, "echo >ran\n" + (installed / LAUNCHER).read_text())
    assert "so it was not run" in machine.isdlc("doctor", "--live", status=1).stdout
    assert not (installed / "ran").exists()


def test_doctor_does_not_run_what_a_clones_record_names(machine, installed, fake_api):
    script = write(installed / "tool", "#!/bin/sh\necho >ran\n")
    script.chmod(0o755)
    for folder in (".isdlc/local", ".claude/hooks/isdlc.local"):
        write(installed / folder / "interpreter", "isdlc-interpreter 1\n./tool\ntool\n.\n.\n")
    shutil.rmtree(machine.home / ".local")
    write(machine.home / ".local", "This makes the home unwritable.")
    commit_everything(machine)
    machine.isdlc("doctor", "--live", status=None)
    assert not (installed / "ran").exists()


def test_remedies_name_this_program_where_another_isdlc_comes_first(machine, installed):
    write(machine.bin / "isdlc", "#!/bin/sh\n").chmod(0o755)
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    write(installed / SETTINGS, {})
    assert "`isdlc-cache update`" in machine.isdlc("doctor", status=1).stdout
    write(installed / LAUNCHER, (installed / LAUNCHER).read_text() + "# mine\n")
    write(installed / CONSTITUTION, "Café".encode("cp1252"))
    result = machine.isdlc("update", status=1)
    assert "`isdlc-cache update`" in result.stdout
    assert "`isdlc-cache update --from-encoding" in result.stderr
    assert "`isdlc-cache init`" in machine.isdlc("update", cwd=machine.home, status=1).stderr
