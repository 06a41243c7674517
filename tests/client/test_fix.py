"""A built-in `fix` through the real client, from the command to the pull request."""

import re

from isdlc_cache.diagnose.claude import agent_call, tool_use
from tests.client.test_workflow import last_result, talk
from tests.support.machine import ISDLC, write
from tests.support.scripts import in_turn, is_subagent
from tests.support.workflows import commit, on_github

THOUGHT = "The author is sure that this is right."
ADVANCE = "isdlc-agent workflow advance"


def fix(machine, fake_api, add_test, add_fix):
    """Run a model that is given the two edits, and return the pull request."""

    def shell(command):
        return [tool_use("Bash", command=command)]

    def delegate(request):
        prompt = re.search(r"(?s)```\n(.*)\n```", last_result(request))[1]
        return [agent_call(request, "general-purpose", prompt)]

    def submit(request):
        return shell(
            re.search(r"(?ms)^\S+ workflow submit .*^END_OF_BODY", last_result(request))[0]
        )

    def review(request):
        path = re.search(r"Write:\n- (\S+)", request.text)[1]
        signature = re.search(r"put the line `(.+?)`", request.text)[1]
        report = f"No findings.\n\n{signature}\nVerdict: pass\n"
        return [tool_use("Write", file_path=str(machine.project / path), content=report)]

    author = in_turn(
        shell("isdlc-agent workflow start fix 'Mend it' --name mend"),
        *map(shell, (add_test, ADVANCE, f"{add_fix} # {THOUGHT}", ADVANCE)),
        delegate,
        shell("git add --all && git commit --quiet -m Mend"),
        shell(ADVANCE),
        submit,
    )
    reviewer = in_turn(review)
    fake_api.respond = lambda request: (reviewer if is_subagent(request) else author)(request)
    trust = {str(machine.project): {"hasTrustDialogAccepted": True}}
    write(machine.home / ".claude.json", {"projects": trust})
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    with on_github(machine) as hub:
        talk(machine, "/isdlc fix Mend it")
    (request,) = hub.created
    return request


def test_a_fix_is_proved_and_then_reviewed_in_a_fresh_context(machine, project, fake_api):
    machine.git("init")
    write(project / "tests.sh", "true\n")
    machine.isdlc("init", "--no-starter")
    machine.isdlc("config", "set", "workflow.test_command", "sh tests.sh")
    commit(machine)

    request = fix(machine, fake_api, "echo 'cat app.py' >tests.sh", "echo mended >app.py")

    assert not request["draft"]
    for evidence in ("with changes to tests.sh", "`sh tests.sh` exited 0", "a subagent"):
        assert evidence in request["body"]
    assert not any(THOUGHT in seen.text for seen in fake_api.requests if is_subagent(seen))
