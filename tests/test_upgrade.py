"""A project that the first release set up works after an upgrade, with and without `update`."""

import json
import sys

from tests.support.machine import write
from tests.support.projects import sections
from tests.support.releases import ROOT, copy_checkout, make_venv, outside, pip_install
from tests.support.scripts import delegating, request_with

FIRST_RELEASE = "887004e"
STAGE = ("stage", "run", "count", "--", "sh", "-c", 'echo run >>"$HOME/runs"; echo counted')


def assert_everything_works(machine, isdlc):
    machine.fake_api.respond = delegating(("software-developer", "Write the export."))
    requests = machine.claude("hi")
    start = requests[0].text
    assert "Test first." in sections(start)["CONSTITUTION"][0]
    assert "Ship the export" in start
    assert "Quote the cells" in start
    assert "Quote every cell." in request_with(requests, "Write the export.").text
    assert machine.run(isdlc, "config", "get", "cache.budget").stdout == "40000\n"
    assert machine.run(isdlc, *STAGE).stdout == "counted\n"
    assert (machine.home / "runs").read_text() == "run\n"
    shown = machine.run("sh", ".claude/hooks/session-hooks.sh", "cli", "skill", "list").stdout
    assert "csv-rules" in shown
    return json.loads(machine.run(isdlc, "doctor", "--live", "--json").stdout)["findings"]


def test_an_upgrade_in_place_keeps_everything_working(machine, mini, fake_api):
    first = machine.home / "first"
    outside("git", "archive", "--prefix=first/", "-o", f"{first}.tar", FIRST_RELEASE, cwd=ROOT)
    outside(sys.executable, "-m", "tarfile", "--extract", f"{first}.tar", cwd=machine.home)
    venv = make_venv(machine.home / "my venv")
    isdlc = venv / "bin/isdlc"
    pip_install(venv, first)
    # On Python 3.11.2 the first release misreads a field that another follows.
    skill = "---\ndescription: How we write CSV\n# x\nname: csv-rules\n---\nQuote every cell.\n"
    for command in (
        ["init"],
        ["config", "set", "cache.budget", "40000"],
        ["skill", "add", write(machine.home / "s.md", skill), "--agent", "software-developer"],
        STAGE,
    ):
        machine.run(isdlc, *command)
    # For the same reason it opens a goal there, but then fails to read it back.
    machine.run(isdlc, "session", "start", "Ship the export", status=None)
    assert machine.run(isdlc, "--version").stdout == "isdlc 0.1.0\n"

    pip_install(venv, copy_checkout(machine.home / "current"))
    machine.run(isdlc, "session", "task", "add", "Quote the cells")
    findings = assert_everything_works(machine, isdlc)
    assert any("Out of date" in finding["message"] for finding in findings)

    machine.run(isdlc, "update")
    findings = assert_everything_works(machine, isdlc)
    assert {finding["level"] for finding in findings} == {"ok"}
