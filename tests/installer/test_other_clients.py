"""Installing for Codex, Gemini CLI and Copilot CLI. No client runs here."""

import json
import re

import pytest

from isdlc_cache.base import frontmatter
from isdlc_cache.cli.main import main
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION

FILES = {
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".github/hooks/isdlc.json",
}
THEIRS = {
    "codex": '{\r\n\t"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}\r\n}',
    "gemini": '{\n    // Mine.\n    "ui": {"theme": "mine"} // Dark.\n}\n',
    "copilot": '{"version": 1, "hooks": {"agentStop": [{"bash": "mine"}]}}',
}
each_client = pytest.mark.parametrize("name", FILES)


@pytest.fixture
def isdlc(capsys):
    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return "".join(capsys.readouterr())

    return run


def errors(report):
    return [f["message"] for f in json.loads(report)["findings"] if f["level"] == "error"]


@each_client
def test_init_names_the_approval_grants_none_and_is_undone_to_the_byte(isdlc, mini, name):
    write(mini / FILES[name], THEIRS[name])
    before = snapshot(mini)
    assert FILES[name] in isdlc("init", "--client", name, "--dry-run")
    assert snapshot(mini) == before
    assert "will ask you to trust this folder" in isdlc("init", "--client", name)
    assert not (mini.parent / "home" / f".{name}").exists()
    assert "mine" in (mini / FILES[name]).read_text()
    assert "Nothing to change" in isdlc("update")
    isdlc("uninstall", "--client", name)
    assert snapshot(mini) == before


@each_client
def test_an_edit_made_after_the_install_outlives_it(isdlc, mini, name):
    write(mini / FILES[name], THEIRS[name])
    isdlc("init", "--client", "claude", "--client", name)
    write(mini / FILES[name], (mini / FILES[name]).read_bytes().replace(b"mine", b"later"))
    isdlc("init", "--hook-runtime", "node")
    assert "session-hooks.sh" not in (mini / FILES[name]).read_text()
    isdlc("uninstall", "--client", name)
    assert (mini / FILES[name]).read_bytes() == THEIRS[name].replace("mine", "later").encode()
    assert not (mini / ".agents").exists()


def test_codexs_entries_do_not_depend_on_the_content(isdlc, mini):
    isdlc("init", "--client", "codex")
    approved = (mini / FILES["codex"]).read_bytes()
    write(mini / CONSTITUTION, "An article.\n" * 8_000)
    isdlc("init", "--delivery", "lean", "--client", "claude")
    assert (mini / FILES["codex"]).read_bytes() == approved


@pytest.mark.parametrize(
    ("name", "content"),
    [("codex", '{"hooks": {},}'), ("gemini", '{"hooks": []  '), ("copilot", '{"hooks": "on"}')],
)
def test_settings_that_do_not_parse_stop_init_before_any_write(isdlc, mini, name, content):
    write(mini / FILES[name], content)
    before = snapshot(mini)
    assert FILES[name] in isdlc("init", "--client", "claude", "--client", name, status=1)
    assert snapshot(mini) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_the_client_cannot_read_is_named_and_saved_as_plain_utf8(isdlc, mini, encoding):
    isdlc("init", "--client", "codex")
    path = mini / FILES["codex"]
    plain = path.read_bytes()
    write(path, plain.decode().encode(encoding))
    assert FILES["codex"] in errors(isdlc("doctor", "--json", status=1))[0]
    isdlc("update")
    assert path.read_bytes() == plain


@pytest.mark.parametrize(
    ("name", "scope"), [("codex", "local"), ("gemini", "user"), ("copilot", "local")]
)
def test_a_personal_scope_is_refused(isdlc, mini, name, scope):
    before = snapshot(mini.parent)
    assert "for Claude Code only" in isdlc("init", "--client", name, "--scope", scope, status=1)
    assert {p for p in snapshot(mini.parent).keys() - before.keys() if "state" not in p} == set()


def test_the_starters_skills_are_whole_and_hold_no_claude_syntax(isdlc, project):
    assert "$discover or $isdlc" in isdlc("init", "--client", "codex")
    assert "Nothing to change" in isdlc("update")
    for name in ("start", "isdlc", "discover"):
        text = (project / f".agents/skills/{name}/SKILL.md").read_text()
        fields, body = frontmatter.parse(text, name)
        assert list(fields) == ["name", "description"]
        assert not re.search(r"\$ARGUMENTS|Bash\(|\{\{", body)
        assert "`isdlc-agent " in body
    assert "workflow next --inline" in (project / ".agents/skills/isdlc/SKILL.md").read_text()


def test_a_frameworks_skill_points_at_its_command_and_the_users_own_stays(isdlc, mini):
    own = write(mini / ".agents/skills/start/SKILL.md", "Mine.\n")
    assert "You have your own" in isdlc("init", "--client", "gemini")
    assert own.read_text() == "Mine.\n"
    thin = (mini / ".agents/skills/isdlc/SKILL.md").read_text()
    assert "Read `.claude/commands/isdlc.md`" in thin
    assert "The framework's own steps." not in thin


def test_a_skill_folder_that_links_to_claude_codes_settles(isdlc, mini):
    (mini / ".agents").mkdir()
    (mini / ".agents/skills").symlink_to("../.claude/skills")
    isdlc("init", "--client", "claude", "--client", "codex")
    assert "allowed-tools" in (mini / ".claude/skills/start/SKILL.md").read_text()
    assert "Nothing to change" in isdlc("update")


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        ("codex", "~/.codex/config.toml", "[features]\nhooks = false\n"),
        ("codex", ".codex/config.toml", "features.hooks = false\n"),
        ("gemini", "~/.gemini/settings.json", '// Off.\n{"hooksConfig": {"enabled": false}}'),
        ("gemini", "~/.gemini/settings.json", '{"hooksConfig": {"disabled": ["isdlc"]}}'),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}'),
    ],
)
def test_doctor_names_a_switch(isdlc, mini, name, path, content):
    isdlc("init", "--client", name)
    assert f"`{name}` is not on PATH" in isdlc("doctor")
    file = write(mini / path.replace("~", "../home"), content).resolve()
    [message] = errors(isdlc("doctor", "--json", status=1))
    assert f"{file} turns them off" in message


@each_client
def test_doctor_finds_a_hook_that_was_changed(isdlc, mini, name):
    isdlc("init", "--client", name)
    path = mini / FILES[name]
    write(path, re.sub(r'("timeout\w*": )5', r"\g<1>1", path.read_text(), count=1))
    assert "changed" in errors(isdlc("doctor", "--json", status=1))[0]


def test_doctor_reads_geminis_trust_as_it_does(machine, isdlc, mini):
    isdlc("init", "--client", "gemini")
    machine.use_shell()
    # This check asks the client for nothing but its version.
    write(machine.bin / "gemini", "#!/bin/sh\necho 0.72.0\n").chmod(0o755)
    rules = mini.parent / "home/.gemini/trustedFolders.json"
    write(rules, {str(mini.parent / "x"): "TRUST_PARENT"})
    write(mini / ".gemini/agents/helper.md", "---\nname: helper\n---\n")
    assert "have not accepted: helper" in isdlc("doctor")
    write(rules, {str(mini): "DO_NOT_TRUST", str(mini.parent): "TRUST_FOLDER"})
    assert "does not trust this folder" in isdlc("doctor", status=1)


def test_a_client_is_promised_only_the_agents_that_it_can_start(isdlc, project):
    write(project / "docs/rules.md", "Rules.")
    write(project / ".claude/agents/reviewer.md", "---\nname: reviewer\n---\n@docs/rules.md")
    said = isdlc("init", "--client", "codex")
    assert "go with each agent" not in said
    assert "Codex cannot start agents that are defined for another client: reviewer" in said
    assert json.loads(isdlc("cache", "status", "--client", "codex", "--json"))["agents"] == []
    assert "init --client gemini" in isdlc("cache", "status", "--client", "gemini")

    write(project / ".codex/agents/reviewer.toml", "name = 'reviewer'")
    [agent] = json.loads(isdlc("cache", "status", "--client", "codex", "--json"))["agents"]
    assert agent["files"] == ["docs/rules.md"]


def test_uninstall_takes_the_goals_lock_and_names_its_state(isdlc, project):
    isdlc("init", "--no-starter")
    isdlc("session", "start", "Ship it")
    said = isdlc("uninstall")
    assert [path.name for path in project.glob(".claude/*")] == ["session-lifecycle.local.md"]
    assert "git no longer ignores" in said
    assert "another checkout" not in said
