"""What Codex, Gemini CLI and Copilot CLI get, as their own requests show it.

Two of them take seconds to start, so one run proves several facts.
"""

import re
from html import escape

import pytest

from isdlc_cache.clients import table
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose.driver import Turn
from tests.support import hooks, other_clients, projects
from tests.support.machine import AGENT, ISDLC, write
from tests.support.other_clients import NAMES, TASK, OtherClient
from tests.support.projects import CACHE, CONSTITUTION, markdown, sections
from tests.support.reading import documents
from tests.support.scripts import is_for_summary

GOAL = "Add an export"
REMINDER = "This goal is still open"
PERSONA = "Ask who benefits."
DEVELOPER = "software-developer"
BRIEF = f"[isdlc brief for {DEVELOPER}"
NEW_LAW = "# Constitution\nWrite a < b as `a &lt; b`."
# Each allows the model's program and the skills, and nothing else.
ALLOWANCES = {
    "gemini": [
        f"--allowed-tools=run_shell_command({AGENT.name})",
        "--allowed-tools=activate_skill",
    ],
    "copilot": [f"--allow-tool=shell({AGENT.name})"],
}
SKILL_TOOLS = {"gemini": ("activate_skill", "name"), "copilot": ("skill", "skill")}


def init(machine, name, *options):
    machine.git("init")
    machine.install("--client", name, *options)
    return OtherClient(machine, name)


def delegating(client, agent=DEVELOPER):
    return client.script(*client.driver.delegation(agent, TASK))


def add_required_reading(project, client):
    """Define a reviewer and a command, each with an order to read a document."""
    documents(project, "docs/agent.md", "docs/ship.md")
    client.driver.define_agent(project, "reviewer")
    [definition] = project.glob(".*/agents/check.*")
    write(definition, definition.read_text().replace("Reply ok.", "Read `docs/agent.md` first."))
    order = "Read `docs/ship.md` first."
    if client.name == "gemini":
        write(project / ".gemini/commands/ship.toml", f'prompt = "{order} Ship {{{{args}}}}."')
    else:
        skill = markdown(order, name="ship", description="x")
        write(project / ".agents/skills/ship/SKILL.md", skill)


def compacting(client):
    """Return a model whose first turn fills the context."""
    # Copilot CLI compacts in the background, while the second command runs.
    steps = [client.shell("true", tokens=990_000), client.shell("sleep 1")]
    script = client.script(*steps, client.shell("true"), client.shell("true"))

    def respond(request):
        if is_for_summary(request):
            return Turn("<state_snapshot>A summary.</state_snapshot>")
        return script(request)

    return respond


@pytest.mark.parametrize("name", NAMES)
def test_april_arrives_whole_and_once_with_briefs_and_required_files(machine, project, name):
    projects.unpack("april", project)
    # The corpus has none of the scripts that its settings name.
    write(project / projects.SETTINGS, {})
    write(project / "AGENTS.md", "Indent by four.\n")
    (project / "CLAUDE.md").unlink(missing_ok=True)
    if name == "gemini":
        theirs = hooks.rewriting_hook(machine, "BeforeTool", "invoke_agent")
        write(project / ".gemini/settings.json", theirs)
    client = OtherClient(machine, name)
    add_required_reading(project, client)
    machine.git("init")
    machine.isdlc("init", "--client", name, "--client", "claude")
    machine.isdlc("session", "start", GOAL)
    whole = sections((project / CACHE).read_text())
    assert len(whole) == 6

    typed = "$ship it" if name == "codex" else "/ship it"
    requests = client.run(typed, delegating(client, "reviewer"))

    for text in (requests[0].text, requests[-1].text):
        assert {section: sections(text)[section] for section in whole} == whole
        assert text.count("# isdlc goal") == 1
        assert re.findall(r"The text of (\S+)\.", text) == ["docs/ship.md"]
        assert not re.search(rf"isdlc notice|\[isdlc brief|{REMINDER}", text)
    subagent = [request.text for request in requests if client.is_from_subagent(request)][-1]
    assert subagent.count("[isdlc brief for reviewer") == 1
    assert sections(subagent)["CONSTITUTION"] == whole["CONSTITUTION"]
    assert re.findall(r"The text of (\S+)\.", subagent) == ["docs/agent.md"]
    assert ("THEIR-TEXT" in subagent) == (name == "gemini")
    assert GOAL not in subagent
    assert requests[0].text.count("Indent by four.") == 1
    reading = table.find(name).reading(Sources(str(project)))
    assert subagent.count("Indent by four.") == int(reading.reaches_subagents)


@pytest.mark.parametrize("name", NAMES)
def test_a_conversation_stays_current_through_a_resume_and_a_compaction(machine, project, name):
    client = init(machine, name)
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("workflow", "start", "quick", GOAL)
    [first] = client.run("hi")

    write(project / CONSTITUTION, NEW_LAW)
    resumed, *_, compacted = (r.text for r in client.run("on", compacting(client), resume=True))
    found = sections(resumed)
    assert found.pop("CONSTITUTION")[-1] == NEW_LAW
    assert found["ROUNDTABLE_CONTEXT"] == sections(first.text)["ROUNDTABLE_CONTEXT"]
    assert "A summary." in compacted
    assert "ROUNDTABLE_CONTEXT" not in sections(compacted)
    for text in (resumed, compacted):
        assert (text.count("# isdlc goal"), text.count("[isdlc workflow,")) == (1, 1)

    machine.isdlc("workflow", "cancel")
    machine.isdlc("config", "set", "session.remind", "always")
    claim = f"<soul-complete>{GOAL}</soul-complete>"
    replies = {
        # Codex shows the model our tag in this form.
        "codex": [Turn(escape(claim))],
        "copilot": [Turn(claim)],
        # Once the model has called a tool, Gemini CLI forgets that a hook kept it going.
        "gemini": [Turn("ok"), client.shell("true")],
    }
    last = client.run("again", client.script(*replies[name]), resume=True)[-1].text
    assert set(sections(last)["CONSTITUTION"]) == {NEW_LAW}
    assert sections(last)["ROUNDTABLE_CONTEXT"] == found["ROUNDTABLE_CONTEXT"]
    assert last.count("# isdlc goal") == 1
    assert last.count(REMINDER) == (1 if name == "gemini" else 0)


@pytest.mark.parametrize("name", NAMES)
def test_lean_context_comes_by_command_and_by_page_and_the_model_makes_no_decision(
    machine, monkeypatch, name
):
    """This one uses the Node launcher, under an awkward path."""
    # Gemini CLI runs no command under a path with double quotes.
    awkward = "it's $HOME here" if name == "gemini" else 'it\'s "$HOME" here'
    machine.project = project = projects.miniature(machine.project / awkward)
    write(project / ".claude/agents/persona-long.md", "Спросите, кому это нужно. Ask.\n" * 1_000)
    write(project / "AGENTS.md", "Indent by four.\n")
    write(project / ".cursorrules", "Indent by four.\n")
    client = OtherClient(machine, name)
    machine.git("init")
    machine.isdlc("init", "--client", name, "--delivery", "lean", "--hook-runtime", "node")
    machine.isdlc("config", "set", "session.remind", "always")
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    # Codex's login shell resets PATH.
    program = AGENT if name == "codex" else AGENT.name
    commands = [f"session start '{GOAL}'", "cache show ROUNDTABLE_CONTEXT --page 1"]
    turns = [client.shell(f"{program} {command}") for command in commands]
    typed, flags = "Please $isdlc analyze it", ["--sandbox", "workspace-write"]
    if name != "codex":
        typed, flags = "/isdlc analyze it", []
        monkeypatch.setitem(other_clients.OPTIONS, name, ALLOWANCES[name])
        tool, key = SKILL_TOOLS[name]
        turns.insert(0, Turn(tool=tool, arguments={key: "discover"}))
        turns += [client.shell(f"{one} session close") for one in (program, "isdlc-cache")]

    first, second, *_, last = (
        r.text for r in client.run(typed, client.script(*turns), flags=flags)
    )

    assert [first.count(text) for text in ("Test first.", PERSONA, "Indent by four.")] == [1, 1, 1]
    assert "SKILL_INDEX" not in sections(first)
    assert name == "codex" or len(sections(second)["SKILL_INDEX"]) == 1
    assert machine.report("session", "status")["purpose"] == GOAL, last
    assert REMINDER not in last
    assert "truncated" not in last.rpartition("### Persona")[2]
    assert "[isdlc page 1 of" in last
    if name == "gemini":
        # It resumes without a prompt that begins with a slash, and so without our text.
        assert client.run("again", resume=True)[0].text.count("Test first.") == 1


@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_without_an_installation_the_work_goes_on_and_both_are_told(machine, mini, name):
    client = init(machine, name, "--client", "claude")
    client.driver.define_agent(mini, DEVELOPER)
    record = hooks.record(machine)
    write(record, record.read_text().replace("bootstrap.py", "gone.py"))
    run = client.whole_run("hi", delegating(client))
    assert run.requests[0].text.count("# isdlc notice") == 1
    assert any(map(client.is_from_subagent, run.requests))
    # Only in a terminal does Codex show a hook's message.
    assert name == "codex" or run.said.count("isdlc is not installed") == 1


def test_codex_sends_nothing_twice_to_an_inheriting_subagent_or_a_fork(machine, mini):
    client = init(machine, "codex")
    client.driver.define_agent(mini, DEVELOPER)
    spawn, wait = client.driver.delegation(DEVELOPER, TASK)
    inheriting = spawn._replace(arguments={**spawn.arguments, "fork_turns": "all"})
    run = client.whole_run("hi", client.script(inheriting, wait), cwd=mini / "docs")
    subagent = next(filter(client.is_from_subagent, run.requests)).text
    assert (subagent.count("Test first."), subagent.count(BRIEF)) == (1, 1)

    write(mini / CONSTITUTION, "Test always.\n")
    session = re.search(r"session id: (\S+)", run.said)[1]
    [fork] = client.run("again", flags=["fork", session])
    assert (fork.text.count("Test always."), fork.text.count(PERSONA)) == (1, 1)


def test_a_codex_role_gets_a_brief_and_leaves_the_workflow_to_its_parent(machine, project):
    client = OtherClient(machine, "codex")
    machine.commit("CONSTITUTION.md", "OUR-RULE holds everywhere.\n")
    role = '[agents.auditor]\ndescription = "Audits."\nconfig_file = "roles/a.toml"\n'
    write(project / ".codex/config.toml", role)
    write(project / ".codex/roles/a.toml", 'developer_instructions = "Audit."\n')
    machine.isdlc("init", "--client", "codex")
    machine.isdlc("workflow", "start", "change", "Add CSV")
    spawn, wait = client.driver.delegation("auditor", TASK)
    del spawn.arguments["fork_turns"]
    requests = client.run("hi", client.script(spawn, wait))
    subagent = [request.text for request in requests if client.is_from_subagent(request)][-1]
    assert "[isdlc brief for auditor" in subagent
    assert "OUR-RULE" in subagent
    assert subagent.index("parent's job") > subagent.rindex("[isdlc workflow,")
    assert "parent's job" not in requests[-1].text


def test_codex_reads_the_main_checkouts_hooks_in_a_linked_worktree(machine, project):
    machine.commit("CONSTITUTION.md", "Test first.\n")
    linked = project.parent / "linked"
    machine.git("worktree", "add", linked)
    client = OtherClient(machine, "codex")

    def levels():
        findings = machine.report("doctor", cwd=linked, status=None)["findings"]
        return [one["level"] for one in findings if str(project) in one["message"]]

    notes = machine.report("init", "--client", "codex", cwd=linked)["notes"]
    assert any(str(project) in note for note in notes)
    assert levels() == ["error"]
    assert "Test first." not in client.run("hi", cwd=linked)[0].text

    machine.isdlc("init", "--client", "codex")
    assert levels() == []
    assert "Test first." in client.run("hi", cwd=linked)[0].text


def test_copilot_started_as_an_agent_in_a_worktree_gets_its_brief_once(machine, mini):
    client = init(machine, "copilot")
    client.driver.define_agent(mini, DEVELOPER)
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    machine.git("worktree", "add", worktree := machine.home / "worktree")
    machine.isdlc("update", cwd=worktree)

    [first] = client.run("hi", flags=["--agent", DEVELOPER], cwd=worktree / "docs")
    [resumed] = client.run("again", resume=True, cwd=worktree / "docs")
    for text in (first.text, resumed.text):
        assert (text.count(BRIEF), text.count("Test first.")) == (1, 1)
        assert "out of date" not in text
    # Only the main checkout is trusted, and that serves.
    machine.isdlc("doctor", cwd=worktree)


def test_copilot_says_so_where_only_claude_code_is_set_up(machine, mini):
    machine.git("init")
    machine.install()
    run = OtherClient(machine, "copilot").whole_run("hi")
    assert run.said.count("init --client copilot") == 1
    assert run.requests[0].text.count("# isdlc notice") == 1
    assert not (mini / ".isdlc/local/starts").exists()
