"""A new client needs only its adapter and a line in the table to get briefs for its own agents."""

import io
import json
import sys
import time

from isdlc_cache.cli.main import main
from isdlc_cache.clients import table
from isdlc_hooks import runner
from tests.support.machine import write
from tests.support.projects import markdown


def test_an_agent_in_the_new_clients_own_folder_gets_its_brief(project, monkeypatch):
    monkeypatch.setitem(table.CLIENTS, "toy", "tests.support.toy_client:Toy")
    write(project / "docs/style.md", "Indent by four.")
    definition = markdown("@docs/style.md", name="tidier", description="Tidies.")
    write(project / ".toy/helpers/tidier.md", definition)
    assert main(["init", "--client", "toy", "--no-starter"]) == 0

    def run(hook, **fields):
        given = json.dumps({"chat": "1", "folder": str(project), **fields}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        return runner.answer(["--client", "toy", hook], time.monotonic())

    brief = run("helper", helper="tidier")
    assert "[isdlc brief for tidier]" in brief
    assert "Indent by four." in brief
    assert "Indent by four." not in run("hello")
    assert run("helper", helper="stranger") == ""
