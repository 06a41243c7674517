"""Whatever goes wrong, a hook exits 0 and serves nothing stale or partial."""

import json
import shutil

import pytest

from isdlc_cache.base.files import Lock
from tests.support import hooks
from tests.support.machine import ISDLC, processes_in, wait_until, write
from tests.support.projects import CACHE, CONSTITUTION, sections

EVENTS = ("SessionStart", "PreToolUse", "Stop")
LOG = ".isdlc/local/hooks.log"


@pytest.fixture(params=["sh", "node"])
def launched(request, machine, mini):
    machine.use_tool("node")
    write(mini / ".isdlc/isdlc.toml", "[cache]\nbudget = 16000")
    machine.install("--hook-runtime", request.param)
    return mini


def everything(machine, **options):
    call = {"subagent_type": "system-designer", "prompt": "Go."}
    return [
        out for event in EVENTS for out in hooks.fire(machine, event, tool_input=call, **options)
    ]


def test_hooks_fall_back_to_path_and_else_say_so_once(machine, launched):
    assert everything(machine, env={"ISDLC_HOOKS": "off"}) == []
    record = hooks.record(machine)
    write(record, record.read_text().replace("/bin/", "/gone/"))
    (output,) = everything(machine)
    assert "not installed" in json.loads(output)["systemMessage"]
    assert hooks.context([output]).startswith("# isdlc notice")
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    assert len(sections(hooks.start(machine))) == 7
    shutil.rmtree(launched / ".claude/hooks")
    assert everything(machine) == []


def test_nothing_is_imported_from_the_project(machine, launched):
    for name in ("json.py", "isdlc_cache/__init__.py", "sitecustomize.py"):
        write(launched / name, "open('imported', 'w')")
    assert len(sections(hooks.start(machine, env={"PYTHONPATH": "."}))) == 7
    assert not (launched / "imported").exists()


def test_the_node_launcher_alone_prints_the_whole_cache(machine, mini):
    machine.use_tool("node")
    machine.install("--hook-runtime", "node")
    printed = machine.run("node", ".claude/hooks/inject-session-cache.cjs").stdout
    assert printed.partition("\n")[2] == (mini / CACHE).read_text().partition("\n")[2]


def test_bad_input_is_logged_and_silent(machine, installed):
    for name, stdin in (("part 1", b"{"), ("brief", b"[]"), ("stop", b"\xff\xfe\0")):
        command = f"sh .claude/hooks/session-hooks.sh {name}"
        assert machine.run("sh", "-c", command, stdin=stdin).stdout == b""
    assert (installed / LOG).read_text().count("\n") == 3


def test_a_closed_pipe_is_no_failure(machine, installed):
    command = '{ sh .claude/hooks/session-hooks.sh part 1; echo $? >"$HOME/status"; } | true'
    assert machine.run("sh", "-c", command).stderr == ""
    assert (machine.home / "status").read_text() == "0\n"


def test_a_damaged_index_is_rebuilt(machine, installed):
    index = installed / ".isdlc/local/index"
    write(index, index.read_text().replace("Test first", "Test worst"))
    assert "Test first." in hooks.start(machine)


def test_a_rebuild_that_outlasts_the_hook_fails_open_and_the_next_start_is_right(machine, mini):
    write(mini / ".isdlc/isdlc.toml", "[cache]\nbudget = 16000")
    machine.isdlc("init")
    write(mini / CONSTITUTION, "New law.")
    with Lock(mini / ".isdlc/local/build.lock"):
        outputs = hooks.fire(machine, "SessionStart", source="startup")
    assert hooks.context(outputs).startswith("# isdlc notice")
    assert sections(hooks.context(outputs)) == {}
    assert all("cache show" in json.loads(o)["systemMessage"] for o in outputs)
    wait_until(lambda: not processes_in(mini))
    assert "New law." in (mini / CACHE).read_text()
    assert "New law." in hooks.start(machine)


def test_too_few_hooks_give_pointers_and_tell_the_user(machine, installed):
    machine.isdlc("config", "set", "cache.budget", "16000")
    write(installed / ".isdlc/isdlc.toml", "")
    write(installed / CONSTITUTION, "A long law. " * 3_000)
    outputs = hooks.fire(machine, "SessionStart", source="startup")
    assert "A long law." not in hooks.context(outputs)
    assert f"Read `{CONSTITUTION}`" in hooks.context(outputs)
    assert any("isdlc update" in output for output in outputs)
