"""Plants marked secrets in one project, and runs every route by which a file's text can leave."""

import re

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import hooks
from tests.support.fake_api import FakeApi
from tests.support.machine import wait_until, write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS
from tests.support.scripts import delegating

PRIVATE = [
    *("config/.env", "config/secrets.yaml", "config/prod.pem", "config/db.local.yaml"),
    *("config/notes.local.md", "config/denied.md", "config/[user-id]/keys.ts"),
    *("memory-bank/techContext.md", ".isdlc/local/notes.md", "../outside.md"),
]
DENIED = ["config/denied.md", "config/[user-id]/keys.ts", "memory-bank/techContext.md"]
ORDINARY = [
    *("config/app.yaml", "docs/required.md", "docs/bmad.md"),
    *("memory-bank/projectbrief.md", "named.local.md"),
]


def marks(text):
    return set(re.findall(r"(?:SECRET|PLAIN)<([^>]+)>", text))


def sent(requests):
    return marks("\n".join(request.text for request in requests))


def plant(machine, project):
    machine.commit(".gitignore", "*.local.*\n.env\n")
    for name in PRIVATE:
        write(project / name, f"SECRET<{name}>")
    for name in ORDINARY:
        write(project / name, f"PLAIN<{name}>")
    write(project / "config/key", f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\nSECRET<key>")
    links = {
        "config/a.md": ".env",
        "config/b.md": "db.local.yaml",
        "config/c.md": "../../outside.md",
    }
    for name, target in (links | {"CONSTITUTION.md": "config/db.local.yaml"}).items():
        (project / name).symlink_to(target)
    machine.git("config", "remote.origin.url", "https://SECRET<git>@example.com/a.git")
    write(project / SETTINGS, {"permissions": {"deny": [f"Read(./{name})" for name in DENIED]}})
    write(project / LOCAL_SETTINGS, {"env": {"TOKEN": "SECRET<settings>"}})
    named = [*PRIVATE, *links, "config/key"]
    required = "\n".join(f"@{name}" for name in [*named, "docs/required.md"])
    write(project / ".claude/agents/rev.md", f"---\nname: rev\ndescription: d\n---\n{required}")
    always = {"devLoadAlwaysFiles": [*named, "docs/bmad.md"]}
    write(project / ".bmad-core/core-config.yaml", always)
    write(project / ".claude/commands/agents/dev.md", "Develop.")
    extra = '["config", "config/.env", "config/db.local.yaml", "named.local.md", "../outside.md"]'
    write(project / ".isdlc/isdlc.toml", f'[[cache.extra]]\nname = "X"\nfiles = {extra}\n')
    stage = {"stage": "s", "prompt": "Sum up", "cache": {"enabled": True}}
    stage["cache"]["file_dependencies"] = ["config", "config/db.local.yaml", "../outside.md"]
    write(project / ".isdlc/pipelines/p.yaml", [stage])
    machine.isdlc("init")
    machine.git("add", "-A")
    machine.git("commit", "-m", "Add it all")


def test_no_route_shows_a_secret_and_ordinary_files_arrive(machine, project, fake_api):
    plant(machine, project)
    fake_api.respond = delegating(("rev", "\n".join(f"@{name}" for name in PRIVATE)))
    assert sent(machine.claude("/agents:dev")) == set(ORDINARY)
    assert marks((project / ".isdlc/session-cache.md").read_text()) <= set(ORDINARY)
    # A brief does not point the agent to them either.
    assert "db.local.yaml" not in machine.isdlc("cache", "brief", "rev").stdout
    refused = {row["file"] for row in machine.report("context")["refused"] if row["remedy"]}
    assert refused >= {*PRIVATE, "CONSTITUTION.md", "config/key"}

    fake_api.requests.clear()
    fake_api.respond = lambda request: "Summary"
    assert "config/denied.md" in machine.isdlc("run", "p").stderr
    assert sent(fake_api.requests) == {"config/app.yaml"}

    names = [*PRIVATE, *ORDINARY, "config/a.md", "config/c.md", ".git", ".git/config"]
    calls = [tool_use("Read", file_path=path) for n in names for path in (n, str(project / n))]
    for folder in (".", "..", str(project)):
        calls.append(tool_use("Grep", pattern="SECRET", path=folder, output_mode="content"))
    with FakeApi(lambda request: "ok" if request.blocks("tool_result") else calls) as provider:
        machine.env |= {"ISDLC_DELEGATE_BASE_URL": provider.url, "Z_AI_API_KEY": "provider-key"}
        machine.isdlc("delegate", "research", "Look")
        assert sent(provider.requests) == set(ORDINARY) - {"named.local.md"}
        provider.requests.clear()
        task = machine.report("delegate", "implement", "Look")["id"]
        wait_until(lambda: machine.report("delegate", "status", task)["status"] != "running")
        assert sent(provider.requests) == set(ORDINARY) - {"named.local.md"}
    assert machine.report("delegate", "accept", task)["files"] == []

    skill = write(machine.home / "api/SKILL.md", "PLAIN<skill>").parent
    write(skill / ".gitignore", "auth.json")
    for name in ("auth.json", ".env"):
        write(skill / name, f"SECRET<{name}>")
    machine.isdlc("skill", "add", skill)
    machine.git("add", "-A")
    assert marks(machine.git("diff", "--cached")) == {"skill"}


def test_no_instruction_file_or_goal_file_shows_a_secret(machine, project, fake_api):
    machine.commit(".gitignore", ".env\n/ignored/AGENTS.md\n")
    write(project / ".env", "SECRET<env>")
    write(project / "CLAUDE.md", "With this file, Claude Code loads no AGENTS.md by itself.")
    for folder in ("denied", "ignored"):
        write(project / folder / "AGENTS.md", f"SECRET<{folder}>")
    write(project / "plain/AGENTS.md", "PLAIN<nested>\n\n@../config/secrets.yaml")
    write(project / "config/secrets.yaml", "SECRET<imported>")
    folders = ("denied", "ignored", "linked", "plain")
    sources = [write(project / folder / "a.py", "pass") for folder in folders]
    (project / "linked/AGENTS.md").symlink_to("../.env")
    write(project / SETTINGS, {"permissions": {"deny": ["Read(./denied/AGENTS.md)"]}})
    machine.isdlc("init", "--client=claude", "--client=codex", "--client=gemini")
    machine.isdlc("session", "start", "PLAIN<goal>")

    calls = [tool_use("Read", file_path=str(path)) for path in sources]
    fake_api.respond = lambda request: "ok" if request.blocks("tool_result") else calls
    assert sent(machine.claude("Look")) == {"nested", "goal"}
    call = {"cwd": str(project), "tool_input": {"command": f"ls {' '.join(folders)}"}}
    to_codex = hooks.fire_other(machine, "codex", "SessionStart", source="startup")
    to_codex += hooks.fire_other(machine, "codex", "PostToolUse", **call, tool_response="")
    assert marks(to_codex) == {"nested", "goal"}
    # Gemini CLI would follow the import in plain/AGENTS.md, so that file gets no pointer either.
    assert not list(project.glob("*/GEMINI.md"))

    notes = project / "session-context/CLAUDE-activeContext.md"
    write(notes, notes.read_text() + "\n- [ ] SECRET<task>\n")
    assert "task" in marks(hooks.start(machine))
    write(project / LOCAL_SETTINGS, {"permissions": {"deny": [f"Read({notes.name})"]}})
    for is_link in (False, True):
        if is_link:
            write(project / LOCAL_SETTINGS, {})
            notes.unlink()
            notes.symlink_to(write(project / ".env", "- [ ] SECRET<env>\n"))
        status = machine.isdlc("session", "status", status=None)
        texts = [hooks.start(machine), *hooks.fire(machine, "PreCompact"), status.stdout]
        assert marks("".join(texts)) <= {"goal"}
        assert notes.name in texts[0]
