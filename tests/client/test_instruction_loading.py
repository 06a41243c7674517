"""Compares what we say that each client loads with what the real one sends, on generated trees.

A failure after a client's version is raised means that its table, and maybe a remedy, must change.
"""

import json
import os
import random
import re

import pytest

from isdlc_cache.base import isolation
from isdlc_cache.clients import arrivals, ignored_definitions, table
from isdlc_cache.context import instruction_files
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose import probe, sandbox
from tests.support.machine import CLIENT, write
from tests.support.other_clients import CACHES, OtherClient

SEED = int(os.environ.get("ISDLC_TEST_SEED", "1"))
NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
FOLDERS = ("pkg", "pkg/in", "a b", "ü", "app/[id]", "-x", ".hidden", "lib", "lib/x/y", "z")
IMPORTS = (
    *("@{}", "See @{} first.", "- @{}", "> @{}", "1. Read\n   @{}", "@./{}", "# @{}", "(@{})"),
    *("Rules:@{}", '"@{}"', '@"{}"', "    @{}", "<!-- @{} -->", "<a>\n@{}\n</a>", "<b> @{} </b>"),
    *("@{}.", "@{}, too", "**@{}**", "*See @{} now*", "` @{} `", "```\n@{}\n```", "~~~\n@{}\n~~~"),
    *("| a |\n|---|\n| @{} |", "[See @{} now](x)", "@{}#top", "<!--\n\n@{}\n\n-->"),
)
RULES = {
    ".claude/rules/always.md": "",
    ".claude/rules/deep/scoped.md": '---\npaths: ["pkg/**"]\n---\n',
    ".github/copilot-instructions.md": "",
    ".github/instructions/all.instructions.md": '---\napplyTo: "**"\n---\n',
    ".github/instructions/bare.instructions.md": "",
    ".github/instructions/scoped.instructions.md": '---\napplyTo: "pkg/**"\n---\n',
    ".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\n",
    ".cursorrules": "",
}
WHOLE = "---\nname: NAME\ndescription: ABOUT\n---\nWork.\n"
HEADERS = {
    "whole": WHOLE,
    "crlf": WHOLE.replace("\n", "\r\n"),
    "bom": f"\ufeff{WHOLE}",
    "blank": f"\n{WHOLE}",
    "heading": f"# Title\n{WHOLE}",
    "nameless": WHOLE.replace("name: NAME\n", ""),
    "silent": WHOLE.replace("description:", "about:"),
    "capitals": WHOLE.replace("name", "Name").replace("desc", "Desc"),
    "colon": WHOLE.replace("ABOUT", "ABOUT. Use when: asked"),
    "headless": "Work.\n",
}


class Tree:
    def __init__(self, project, seed):
        self.project = project
        self.random = random.Random(seed)
        self.marks = {}

    def add(self, path, head="", filler=0):
        mark = self.marks[path] = f"mark{len(self.marks)}of{self.random.getrandbits(40)}"
        lines = "".join(f"{mark} has the line {number}.\n" for number in range(filler))
        text = f"{head}\n\n{mark} begins.\n{lines}{mark} ends.\n".lstrip("\n")
        if self.random.random() < 0.3:
            text = "\ufeff" + text.replace("\n", "\r\n")
        write(self.project / path, text)

    def add_importer(self, path):
        """Write a file with an import in each spelling, and a chain of six."""
        lines = [f"This is the top of {path}."]
        for number, spelling in enumerate(self.random.sample(IMPORTS, len(IMPORTS))):
            self.add(f"docs/{path[0]}{number}.md")
            lines.append(spelling.format(f"docs/{path[0]}{number}.md") + "\n\nAnd then.")
        for hop in range(6):
            self.add(f"docs/{path[0]}hop{hop}.md", f"@{path[0]}hop{hop + 1}.md")
        self.add(path, "\n\n".join([*lines, f"@docs/{path[0]}hop0.md"]))

    def add_nested(self):
        for folder in FOLDERS:
            first, *others = (f"{folder}/{name}" for name in self.random.sample(NAMES, 3))
            self.add(first, self.random.choice(["", "@more.md"]))
            self.add(f"{folder}/more.md")
            for other in others:
                self.add_beside(first, other, self.random.choice([*["none"] * 3, *SECOND_FILES]))

    def add_beside(self, first, other, how):
        if how == "own":
            self.add(other)
        elif how == "import":
            write(self.project / other, f"@{os.path.basename(first)}\n")
        elif how == "link":
            (self.project / other).symlink_to(os.path.basename(first))
        elif how == "copy":
            write(self.project / other, (self.project / first).read_bytes())


SECOND_FILES = ("own", "import", "link", "copy")


def different_roots(tree, home):
    for name in NAMES:
        tree.add_importer(name)
    for path, header in RULES.items():
        tree.add(path, header)
    tree.add("big/GEMINI.md", filler=2_000)
    excluded = ["**/lib/**/CLAUDE.md", "**/always.md"]
    write(tree.project / ".claude/settings.json", {"claudeMdExcludes": excluded})
    write(tree.project / ".codex/config.toml", "project_doc_max_bytes = 100\n")


def only_agents(tree, home):
    tree.add("AGENTS.md", filler=1_200)


def under_a_parent(tree, home):
    tree.add("AGENTS.md")
    write(tree.project.parent / "CLAUDE.md", "A parent's file.\n")


def copies_and_settings(tree, home):
    tree.add("AGENTS.md")
    tree.add_beside("AGENTS.md", "CLAUDE.md", "copy")
    write(tree.project / ".gemini/settings.json", {"context": {"fileName": ["AGENTS.md"]}})
    options = {"options": {"instructionFiles": "claude-md-and-agents-md"}}
    write(home / ".claude/settings.json", {"pluginConfigs": {"agents-md@builtin": options}})


def in_a_subfolder(tree, home):
    tree.add("AGENTS.md")
    tree.add_beside("AGENTS.md", "CLAUDE.md", "import")
    tree.add_beside("AGENTS.md", "GEMINI.md", "import")
    tree.add(".claude/rules/always.md")
    return "pkg"


def run(machine, name, monkeypatch, folders=(), started_in=""):
    if name == "claude":
        (machine.bin / name).symlink_to(CLIENT)
    else:
        OtherClient(machine, name)
    plain = isolation.environment
    monkeypatch.setattr(isolation, "environment", lambda home: plain(home) | CACHES)
    box = sandbox.Sandbox(table.find(name), str(machine.project), machine.home / "unused")
    box.home, box.project = machine.home, machine.project
    turns = [box.driver.read(write(box.project / one / "a.txt", "A file.")) for one in folders]
    model = box.driver.script(turns, "No subagent has this task.")
    box.started_in = started_in
    return isolation.run(lambda: box.run("hi", model)).requests


def add_definitions(project, client):
    """Write an agent and a skill with each header, and return the name of each by its path."""
    names = {}
    for label, header in HEADERS.items():
        names[f"{client.skill_folders[0]}/skill-{label}-x/SKILL.md"] = f"skill-{label}-x", header
        if client.agent_extension == ".md":
            names[f"{client.agent_folders[0]}/agent-{label}-x.md"] = f"agent-{label}-x", header
    names[f"{client.skill_folders[0]}/skill-loose-x.md"] = "skill-loose-x", WHOLE
    names[f"{client.skill_folders[0]}/skill-lower-x/skill.md"] = "skill-lower-x", WHOLE
    for path, (name, header) in names.items():
        write(project / path, header.replace("NAME", name).replace("ABOUT", f"About {name}"))
    return {path: name for path, (name, _) in names.items()}


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *((name, different_roots) for name in table.CLIENTS),
        *((name, in_a_subfolder) for name in table.CLIENTS),
        *((name, copies_and_settings) for name in ("claude", "copilot")),
        *((name, only_agents) for name in ("claude", "codex")),
        ("claude", under_a_parent),
    ],
)
def test_each_file_arrives_as_the_table_says(machine, project, monkeypatch, name, shape):
    machine.git("init")
    client, tree = table.find(name), Tree(project, f"{SEED} {shape.__name__}")
    tree.add_nested()
    started_in = shape(tree, machine.home) or ""
    defined = add_definitions(project, client) if shape is different_roots else {}
    sources = Sources(str(project))
    found = instruction_files.find(sources)
    rows = arrivals.arrivals(sources, client, found, started_in)
    ignored = {one.path for one in ignored_definitions.ignored(sources, client)}

    folders = [folder for folder in found.folders if folder.startswith(started_in)]
    requests = run(machine, name, monkeypatch, folders, started_in)

    for path in client.reading(sources, (), started_in).loaded:
        assert path not in tree.marks or f"{tree.marks[path]} ends" in requests[0].text, path
    observed = probe.observe(found.files, requests)
    assert {row.file.path: row.arrives for row in rows} == observed
    # Gemini CLI's prompt also has a list of the project's files.
    listings = re.sub(
        r"(?s)<session_context>.*?</session_context>", "", json.dumps(requests[0].body)
    )
    assert ignored == {path for path, listed in defined.items() if listed not in listings}


def test_the_live_checks_confirm_the_table_and_what_the_install_adds(machine, project, fake_api):
    machine.git("init")
    OtherClient(machine, "codex")
    tree = Tree(project, SEED)
    for path in ("AGENTS.md", "pay/AGENTS.md"):
        tree.add(path)
    tree.add_beside("AGENTS.md", "CLAUDE.md", "link")

    def measured():
        rows = machine.report("context", "--live", "--client", "claude")["instructions"]
        return {row["file"]: row["measured"] for row in rows}

    assert measured() == {"AGENTS.md": "start", "pay/AGENTS.md": "never"}
    machine.isdlc("init", "--client", "claude", "--client", "codex")
    assert measured() == {"AGENTS.md": "start", "pay/AGENTS.md": "touch"}
    findings = machine.report("doctor", "--live", "--client", "codex", status=None)["findings"]
    live = [one for one in findings if one["check"] == "live"]
    assert {one["level"] for one in live} == {"ok"}
    assert any("2 of 2" in one["message"] for one in live)
