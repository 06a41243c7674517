"""Our entries among the user's own settings, and what the client makes of those."""

import json

from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.clients import table
from isdlc_cache.clients.base import HookCounts, Setup
from isdlc_cache.diagnose import probe
from tests.support.machine import write
from tests.support.projects import SETTINGS

LOCAL = ".claude/settings.local.json"
NEEDS = HookCounts(start=2, compact=1, brief=1, command=2)
FLAT_HOOK = {"type": "command", "command": "true"}

entries = st.lists(st.sampled_from([{"hooks": [FLAT_HOOK]}, FLAT_HOOK, "x"]), min_size=1)
theirs = st.fixed_dictionaries(
    {"model": st.text()},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["Stop", "Setup", "_x"]), entries, min_size=1),
        "permissions": st.dictionaries(
            st.sampled_from(["allow", "ask", "deny"]), st.lists(st.text(), min_size=1), min_size=1
        ),
    },
)


def registration(project, needs=NEEDS):
    return table.find("claude").registration(Setup(str(project), "project", "sh", needs, needs))


@given(settings=theirs)
def test_adding_is_idempotent_and_removing_undoes_it(project, settings):
    for shared in registration(project).shared:
        added = shared.add(json.dumps(settings).encode())
        assert shared.add(added) == added
        assert json.loads(shared.remove(added, None)) == settings


def test_a_remark_among_the_hooks_is_kept(machine, mini, fake_api):
    write(mini / SETTINGS, {"hooks": {"_comment": "x"}})
    machine.isdlc("init")
    assert json.loads((mini / SETTINGS).read_text())["hooks"]["_comment"] == "x"
    assert {f["level"] for f in machine.report("doctor", "--live")["findings"]} == {"ok"}


def test_a_hook_of_the_wrong_shape_is_named_by_init_and_both_doctors(machine, mini, fake_api):
    write(mini / SETTINGS, {"hooks": {"PreToolUse": [FLAT_HOOK]}})
    assert "will ignore all of" in machine.isdlc("init").stdout
    assert f"{SETTINGS}: `hooks.PreToolUse` must" in machine.isdlc("doctor", status=1).stdout
    (mini / LOCAL).unlink()
    live = machine.report("doctor", "--live", status=1)["live"]
    assert {row["arrived"] for row in live} == {0}


def test_live_names_a_file_that_only_the_client_faults(machine, installed, fake_api):
    path = write(machine.home / SETTINGS, {"cleanupPeriodDays": "5"})
    findings = machine.report("doctor", "--live", status=1)["findings"]
    (rejected,) = [f["message"] for f in findings if f["check"] == "settings"]
    assert f"rejects {path}" in rejected
    assert "cleanupPeriodDays" in rejected


def test_live_accepts_rich_settings_and_runs_nothing_of_theirs(machine, installed, fake_api):
    write(machine.bin / "spy", f"#!/bin/sh\necho >{machine.home}/ran\n").chmod(0o755)
    spy = {"type": "command", "command": "spy"}
    handlers = [spy, spy | {"args": ["x"]}, {"type": "http", "url": f"{fake_api.url}/v1/messages"}]
    rich = {
        "hooks": {event: [{"hooks": handlers}] for event in ("UserPromptSubmit", "Stop")},
        "statusLine": spy,
        "apiKeyHelper": "spy",
        "awsAuthRefresh": "spy",
        "env": {"ANTHROPIC_BASE_URL": fake_api.url},
        "model": "opus[1m]",
        "permissions": {"defaultMode": "acceptEdits", "deny": ["Read(./.env)"]},
        "sandbox": {"enabled": True, "failIfUnavailable": True},
        "enabledPlugins": {"a@b": True},
        "extraKnownMarketplaces": {"b": {"source": {"source": "git", "url": fake_api.url}}},
    }
    write(machine.home / SETTINGS, rich)
    write(installed / LOCAL, rich)
    machine.isdlc("doctor", "--live")
    assert not (machine.home / "ran").exists()
    assert fake_api.requests == []


@given(
    key=st.sampled_from(["url", "command", "futureKey"]),
    host=st.from_regex("[a-z]+", fullmatch=True),
)
def test_no_host_or_secret_survives_the_copy(key, host):
    texts = [f"https://{host}.test/x", f"{host}.test", f"git@{host}.test:a", f"/{host}.test"]
    settings = {key: texts, "env": {"TOKEN.test": "secret.test"}}
    assert ".test" not in json.dumps(probe.sanitize("", settings, "/x"))
