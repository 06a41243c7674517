"""What Codex, Gemini CLI and Copilot CLI get, as their own requests show it.

These clients are slow to start, so one run proves several facts.
"""

import json
import re
from html import escape

import pytest

from isdlc_cache.diagnose.driver import Turn
from tests.support import hooks, projects
from tests.support.machine import snapshot, write
from tests.support.other_clients import NAMES, TASK, OtherClient
from tests.support.projects import CACHE, CONSTITUTION, sections

GOAL = "Add an export"
REMINDER = "This goal is still open"
PERSONA = "Ask who benefits."
CLI = "sh .claude/hooks/session-hooks.sh cli"
SUMMARY = "<state_snapshot>A summary.</state_snapshot>"

each_client = pytest.mark.parametrize("name", NAMES)


def init(machine, name, *options):
    machine.git("init")
    machine.isdlc("init", "--client", name, *options)
    return OtherClient(machine, name)


@each_client
def test_april_arrives_whole_once_and_fresh_with_briefs(machine, project, name):
    projects.unpack("april", project)
    # The corpus has none of the scripts that its settings name.
    write(project / projects.SETTINGS, {})
    client = init(machine, name, "--client", "claude")
    client.driver.define_agent(project, "software-developer")
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("cache", "rebuild")
    whole = sections((project / CACHE).read_text())

    requests = client.run(
        "hi", client.script(*client.driver.delegation("software-developer", TASK))
    )
    first, last = requests[0].text, requests[-1].text
    subagent = [request.text for request in requests if client.is_from_subagent(request)][-1]
    assert len(whole) == 6
    assert sections(first) == whole
    assert first.count("# isdlc goal") == 1
    assert "isdlc notice" not in first
    assert subagent.count("[isdlc brief for software-developer") == 1
    assert sections(subagent)["CONSTITUTION"] == whole["CONSTITUTION"]
    assert GOAL not in subagent
    assert sections(last) == whole
    assert "[isdlc brief" not in last
    assert REMINDER not in last

    write(project / CONSTITUTION, "# Constitution\nWrite a < b as `a &lt; b`.\n")
    [resumed] = client.run("again", resume=True)
    found = sections(resumed.text)
    assert found.pop("CONSTITUTION")[-1] == "# Constitution\nWrite a < b as `a &lt; b`."
    assert [found[section].count(whole[section][0]) for section in found] == [1] * 5
    # Gemini CLI resumes with a call as the hook left it.
    assert ("[isdlc brief" in resumed.text) == (name == "gemini")
    assert resumed.text.count("# isdlc goal") == 1


def is_for_summary(request):
    """Tell whether a request asks for a summary, in any client's words."""
    signs = ("CONTEXT CHECKPOINT COMPACTION", "distilling chat history", "<overview>")
    return any(sign in request.text for sign in signs)


@each_client
def test_the_goal_and_workflow_come_back_within_the_reply_that_compacts(machine, name):
    client = init(machine, name)
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("workflow", "start", "quick", GOAL)
    machine.isdlc("config", "set", "session.remind", "never")
    if name == "gemini":
        # It compacts only up to one of the user's prompts.
        client.run("An earlier prompt.")
    # Copilot compacts in the background, while the second command runs.
    steps = [client.shell("true", tokens=990_000), client.shell("sleep 1")]
    script = client.script(*steps, client.shell("true"), client.shell("true"))

    def respond(request):
        return Turn(SUMMARY) if is_for_summary(request) else script(request)

    last = client.run("hi", respond, resume=name == "gemini")[-1].text
    assert "A summary." in last
    assert sections(last) == {}
    assert last.count("# isdlc goal") == 1
    assert last.count("[isdlc workflow,") == 1
    assert last.count("Compaction removed") == 1

    [resumed] = client.run("again", resume=True)
    assert len(sections(resumed.text)["CONSTITUTION"]) == 1
    assert resumed.text.count("# isdlc goal") == 1


@each_client
def test_a_lean_command_brings_its_context_by_node_under_an_awkward_path(machine, name):
    machine.project = project = machine.project / 'it\'s "$HOME" here'
    projects.miniature(project)
    write(project / "AGENTS.md", "Indent by four.\n")
    write(project / "GEMINI.md", "Indent by four.\n")
    write(project / ".cursorrules", "Indent by four.\n")
    client = OtherClient(machine, name)
    machine.git("init")
    machine.isdlc("init", "--client", name, "--delivery", "lean", "--hook-runtime", "node")
    # Gemini CLI finds no hooks from a subfolder.
    folder = project if name == "gemini" else project / "docs"

    typed = "Please $isdlc analyze it" if name == "codex" else "/isdlc analyze it"
    [request] = client.run(typed, cwd=folder)
    assert request.text.count("Test first.") == 1
    assert request.text.count(PERSONA) == 1
    assert "Indent by four." in request.text
    assert "PROJECT_RULES" not in sections(request.text)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gemini", Turn(tool="activate_skill", arguments={"name": "isdlc"})),
        ("copilot", Turn(tool="skill", arguments={"skill": "isdlc"})),
    ],
)
def test_a_skill_that_the_model_invokes_brings_its_context(machine, mini, name, call):
    client = init(machine, name, "--client", "claude", "--delivery", "lean")
    first, second = client.run("hi", client.script(call))
    assert first.text.count("<name>isdlc</name>") == 1
    assert first.text.count("<name>start</name>") == 1
    assert "design gate" not in first.text
    assert second.text.count("design gate") == 1
    assert "Read `.claude/commands/isdlc.md`" in second.text


@each_client
def test_the_model_sets_a_goal_unreminded_and_fetches_a_whole_page(machine, mini, name):
    write(mini / ".claude/agents/persona-long.md", "Спросите, кому это нужно. Then ask.\n" * 900)
    client = init(machine, name, "--delivery", "lean")
    machine.isdlc("config", "set", "session.remind", "always")
    flags = ["--sandbox", "workspace-write"] if name == "codex" else []
    commands = [f"session start '{GOAL}'", "cache show ROUNDTABLE_CONTEXT --page 1"]
    script = client.script(*(client.shell(f"{CLI} {command}") for command in commands))
    last = client.run("hi", script, flags=flags)[-1].text
    assert machine.report("session", "status")["purpose"] == GOAL, last[-2000:]
    assert REMINDER not in last
    assert "[isdlc page 1 of" in last
    assert "truncated" not in last.partition("### Persona")[2]


@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_a_claim_in_the_last_message_spares_the_reminder(machine, mini, name):
    client = init(machine, name)
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("config", "set", "session.remind", "always")
    claim = f"<soul-complete>{GOAL}</soul-complete>"
    # Codex shows the model our tag in this form.
    assert (
        len(client.run("hi", client.script(Turn(escape(claim) if name == "codex" else claim)))) == 1
    )


@each_client
def test_without_an_installation_the_work_goes_on_and_both_are_told(machine, mini, name):
    client = init(machine, name, "--client", "claude")
    client.driver.define_agent(mini, "software-developer")
    record = hooks.record(machine)
    write(record, record.read_text().replace("bootstrap.py", "gone.py"))
    run = client.whole_run(
        "hi", client.script(*client.driver.delegation("software-developer", TASK))
    )
    assert run.requests[0].text.count("# isdlc notice") == 1
    assert any(map(client.is_from_subagent, run.requests))
    # Only in a terminal do the other two show a hook's message.
    assert name != "copilot" or run.said.count("isdlc is not installed") == 1


@each_client
def test_doctor_finds_missing_approval_and_proves_delivery_with_only_our_hooks(machine, mini, name):
    client = init(machine, name)
    machine.isdlc("session", "start", GOAL)
    report = machine.report("doctor", status=1)
    assert [f["check"] for f in report["findings"] if f["level"] == "error"] == ["approval"]

    client.approve()
    path = mini / client.hook_file
    content = json.loads(path.read_text())
    event = next(iter(content["hooks"]))
    theirs = {"type": "command", "command": f"echo >'{mini}/ran'"}
    content["hooks"][event].append({"hooks": [theirs]} if name != "copilot" else theirs)
    write(path, content)
    home, sent = snapshot(machine.home), snapshot(mini / ".isdlc/local/sent")
    report = machine.report("doctor", "--live", "--client", name)
    assert {row["to"] for row in report["live"]} == {"main", "software-developer"}
    assert [row for row in report["live"] if row["arrived"] != row["expected"]] == []
    assert "network namespace" not in json.dumps(report)
    assert ("an agent made for this check" in json.dumps(report)) == (name != "copilot")
    assert not (mini / "ran").exists()
    assert {p for p in snapshot(machine.home).keys() - home.keys() if "isdlc" not in p} == set()
    assert snapshot(mini / ".isdlc/local/sent") == sent


def test_codex_sends_nothing_twice_to_an_inheriting_subagent_or_a_fork(machine, mini):
    client = init(machine, "codex")
    client.driver.define_agent(mini, "software-developer")
    spawn, wait = client.driver.delegation("software-developer", TASK)
    inheriting = spawn._replace(arguments={**spawn.arguments, "fork_turns": "all"})
    run = client.whole_run("hi", client.script(inheriting, wait))
    subagent = next(filter(client.is_from_subagent, run.requests)).text
    assert subagent.count("Test first.") == 1
    assert "[isdlc brief for software-developer" in subagent

    write(mini / CONSTITUTION, "Test always.\n")
    session = re.search(r"session id: (\S+)", run.said)[1]
    [fork] = client.run("again", flags=["fork", session])
    assert fork.text.count("Test always.") == 1
    assert fork.text.count(PERSONA) == 1


def test_doctor_live_fails_where_codex_would_cut_the_start(machine, mini):
    client = init(machine, "codex", "--delivery", "lean")
    write(mini / CONSTITUTION, "".join(f"Article {number}.\n" for number in range(2_000)))
    path = mini / client.hook_file
    write(path, path.read_text().replace('"additionalContextLimit": 0', '"async": false', 1))
    client.approve()
    report = machine.report("doctor", "--live", status=1)
    lacking = {row["section"] for row in report["live"] if row["arrived"] < row["expected"]}
    assert lacking == {"CONSTITUTION"}
    assert any(row["to"].startswith("/") for row in report["live"])


def test_gemini_does_not_loop_on_a_reminder_that_is_always_due(machine, mini):
    client = init(machine, "gemini")
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("config", "set", "session.remind", "always")
    requests = client.run("/start", client.script(Turn("ok"), client.shell("true")))
    assert requests[-1].text.count(REMINDER) == 1

    # On resume it drops a prompt that begins with a slash, and our text with it.
    resumed = client.run("again", resume=True)[0]
    assert resumed.text.count(PERSONA) == 1


def test_copilot_says_so_where_only_claude_code_is_set_up(machine, mini):
    machine.git("init")
    machine.isdlc("init")
    run = OtherClient(machine, "copilot").whole_run("hi")
    assert run.said.count("init --client copilot") == 1
    assert run.requests[0].text.count("# isdlc notice") == 1
    assert not (mini / ".isdlc/local/starts").exists()
