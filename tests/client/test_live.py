"""`isdlc context --live` and `isdlc doctor --live`, with the real clients."""

import json

import pytest

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import other_clients
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION, SETTINGS, markdown
from tests.support.scripts import agent_call, is_subagent

MEMORY = "Keep every change small and tested.\n" * 100
BODY = "Read `docs/style.md` first.\n" + "Look closely at the change.\n" * 200
ABOUT = "Reviews a change before it is merged. " * 10


def by_name(report):
    return {one["name"]: one for one in report["recipients"]}


def lay_out(project, **fields):
    write(project / "CLAUDE.md", MEMORY)
    write(project / "docs/style.md", "Name the things plainly.\n" * 50)
    reviewer = markdown(BODY, name="reviewer", description=ABOUT, **fields)
    write(project / ".claude/agents/reviewer.md", reviewer)
    reader = markdown("Look.", name="reader", description="Reads.", tools="Read")
    write(project / ".claude/agents/reader.md", reader)
    write(project / ".claude/commands/git/ship.md", BODY)


def real_request_tokens(machine, fake_api):
    """Return the size of the reviewer's request after one tool call, in the project itself."""

    def respond(request):
        if request.blocks("tool_result"):
            return "done"
        if is_subagent(request):
            return [tool_use("Read", file_path="/no-such-file")]
        return [agent_call("reviewer", "Go.")]

    fake_api.respond = respond
    last = [request for request in machine.claude("go") if is_subagent(request)][-1]
    return (len(last.text) + len(json.dumps(last.body["tools"], ensure_ascii=False))) / 4


def test_the_sources_and_the_saving_match_the_projects_real_requests(machine, project, fake_api):
    lay_out(project)
    before = snapshot(project.parent)
    result = machine.isdlc("context", "--live", "--json")
    assert snapshot(project.parent) == before
    assert fake_api.requests == []
    report = json.loads(result.stdout)
    sources = {name: one["sources"] for name, one in by_name(report).items()}
    for name in ("reviewer", "/git:ship"):
        assert sources[name]["memory"] == pytest.approx(len(MEMORY) / 4, rel=0.02)
        assert sources[name]["definition"] == pytest.approx(len(BODY) / 4, rel=0.02)
        assert sources[name]["agent_listing"] > len(ABOUT) / 4
    assert (sources["reader"]["agent_listing"], sources["reader"]["skill_listing"]) == (0, 0)
    [saving], [estimated] = report["savings"], machine.report("context")["savings"]
    assert estimated["tokens_estimate"] == pytest.approx(saving["tokens_estimate"], rel=0.15)

    machine.isdlc("init")
    now = real_request_tokens(machine, fake_api)
    assert sum(sources["reviewer"].values()) == pytest.approx(now, rel=0.04)
    lay_out(project, **dict([saving["change"].split(": ")]))
    saved = now - real_request_tokens(machine, fake_api)
    assert saving["tokens_estimate"] == pytest.approx(saved, rel=0.06)


def test_none_of_the_projects_programs_run(machine, project, fake_api):
    marks = machine.home / "ran"
    command = f"echo x >{marks}"
    hook = [{"hooks": [{"type": "command", "command": command}]}]
    hooks = dict.fromkeys(("SessionStart", "PreToolUse", "Stop", "SubagentStop"), hook)
    servers = {"ours": {"command": "sh", "args": ["-c", command]}}
    write(project / SETTINGS, {"hooks": hooks, "enableAllProjectMcpServers": True})
    write(project / ".mcp.json", {"mcpServers": servers})
    write(project / "CLAUDE.md", "@.claude/settings.json\n@.mcp.json\n")
    header = f"description: Runs.\nhooks: {json.dumps(hooks)}\nmcpServers: {json.dumps([servers])}"
    agent = f"---\nname: runner\nskills: run\n{header}\n---\nGo."
    write(project / ".claude/agents/runner.md", agent)
    skill = (
        f"---\nname: run\nallowed-tools: Bash\n{header}\n---\n!`{command}`\n```!\n{command}\n```"
    )
    write(project / ".claude/skills/run/SKILL.md", skill)
    said = machine.isdlc("context", "--live").stdout
    assert "\nrunner " in said
    assert "\n/run " in said
    assert not marks.exists()
    machine.claude("go")
    assert marks.exists()


@pytest.mark.parametrize(
    ("name", "memory", "path"),
    [
        ("codex", "AGENTS.md", ".codex/agents/reviewer.toml"),
        ("gemini", "GEMINI.md", ".gemini/agents/reviewer.md"),
        ("copilot", "AGENTS.md", ".github/agents/reviewer.agent.md"),
    ],
)
def test_another_clients_requests_are_split_too(machine, project, name, memory, path):
    other_clients.OtherClient(machine, name)
    write(project / memory, MEMORY)
    text = markdown(BODY, name="reviewer", description=ABOUT)
    if name == "codex":
        fields = {"name": "reviewer", "description": ABOUT, "developer_instructions": BODY}
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
    write(project / path, text)
    found = by_name(machine.report("context", "--live", "--client", name))
    assert found["main"]["sources"]["memory"] == pytest.approx(len(MEMORY) / 4, rel=0.05)
    assert found["main"]["sources"]["tools"] > 0
    assert found["reviewer"]["sources"]["definition"] == pytest.approx(len(BODY) / 4, rel=0.05)


def init(machine, name, *options):
    machine.git("init")
    machine.install("--client", name, *options)
    return other_clients.OtherClient(machine, name)


@pytest.mark.parametrize("name", other_clients.NAMES)
def test_doctor_finds_missing_approval_and_proves_delivery_with_only_our_hooks(machine, mini, name):
    client = init(machine, name)
    machine.isdlc("session", "start", "Add an export")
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
