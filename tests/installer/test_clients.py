"""A new client is one small class and one line in the table."""

import json

import pytest

from isdlc_cache.cli.main import main
from isdlc_cache.clients import hookfile, table
from isdlc_cache.clients.base import HookCounts, Setup
from isdlc_cache.clients.claude import settings
from tests.support.machine import snapshot, write
from tests.support.projects import SETTINGS

RECEIPT = ".isdlc/receipt.json"


@pytest.fixture
def isdlc(monkeypatch, capsys):
    """Run a command in this process, with the toy client added to the table."""
    monkeypatch.setitem(table.CLIENTS, "toy", "tests.support.toy_client:Toy")

    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return "".join(capsys.readouterr())

    return run


def clients(project):
    return json.loads((project / RECEIPT).read_text())["clients"]


def test_a_named_client_is_the_only_one_and_is_remembered(isdlc, mini):
    before = snapshot(mini)
    assert "Approve the hooks in Toy." in isdlc("init", "--client", "Toy")
    assert not (mini / SETTINGS).exists()
    assert "Approve" not in isdlc("update")
    assert clients(mini) == ["toy"]
    assert "Toy 1.0." in isdlc("doctor")
    assert "Toy has no live check" in isdlc("doctor", "--live", "--client", "toy")
    isdlc("uninstall", "--client", "toy")
    assert snapshot(mini) == before


def test_one_client_is_added_and_removed_beside_another(isdlc, mini):
    isdlc("init")
    claudes = (mini / SETTINGS).read_bytes()
    write(mini / "toy.ini", "mine = 1\n")
    isdlc("init", "--client", "toy")
    assert clients(mini) == ["claude", "toy"]
    write(mini / "toy.ini", (mini / "toy.ini").read_bytes() + b"later = 2\n")
    isdlc("uninstall", "--client", "toy")
    assert (mini / "toy.ini").read_text() == "mine = 1\nlater = 2\n"
    assert not (mini / ".toy").exists()
    assert (mini / SETTINGS).read_bytes() == claudes
    assert "not installed for toy" in isdlc("uninstall", "--client", "toy", status=1)


def test_the_shared_launcher_outlives_claudes_registration(isdlc, mini):
    isdlc("init", "--client", "claude", "--client", "toy")
    isdlc("uninstall", "--client", "claude")
    assert not (mini / SETTINGS).exists()
    assert (mini / ".claude/hooks/session-hooks.sh").exists()


def test_a_setting_adjusts_every_client(isdlc, mini):
    isdlc("init", "--client", "toy")
    isdlc("config", "set", "cache.budget", "40000")
    assert "Nothing to change" in isdlc("update")


@pytest.mark.parametrize("command", ["init", "uninstall", "doctor"])
def test_an_unknown_client_gets_the_list(isdlc, mini, command):
    (mini / ".isdlc/local").mkdir()
    assert "Choose from: claude, " in isdlc(command, "--client", "cursor", status=1)


def test_only_a_persons_own_file_has_what_they_need_beyond_the_team(project):
    setup = Setup(str(project), "project", "sh", HookCounts(2, 1, 1, 0), HookCounts(3, 1, 2, 0))
    team, local = (
        {settings.arguments_of(hook.command) for hook in hookfile.hooks(json.loads(s.add(None)))}
        for s in table.find("claude").registration(setup).shared
    )
    assert (local - team, team - local) == ({"part 3", "subagent 2"}, set())
